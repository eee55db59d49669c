"""For tests of what spans all studies: a lab that no other module has used, and nights that pass for real."""

import pytest

from sleepward_ingest.readers.edf import SIMULATOR_EQUIPMENT_CODE
from tests.support import lab

own_lab = pytest.fixture(scope="module")(lab.lab.__wrapped__)


def without_simulated_mark(night, path):
    mark = SIMULATOR_EQUIPMENT_CODE.encode()
    path.write_bytes(night.read_bytes().replace(mark, b"X".ljust(len(mark)), 1))
    return path
