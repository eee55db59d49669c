import pytest

from sleepward_ingest.simulator.edf import write_night
from sleepward_ingest.simulator.scenario import Scenario
from tests.support.own_lab import own_lab  # noqa: F401


@pytest.fixture(scope="session")
def staged_night(tmp_path_factory):
    path = tmp_path_factory.mktemp("handoff") / "staged.edf"
    write_night(path, Scenario(duration_s=2700, seed=3, events_per_h=35, af_burden=0.2, scored_stages=True))
    return path
