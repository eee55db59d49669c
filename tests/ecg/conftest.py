import pytest

from sleepward_ecg.analyser import analyser_of
from sleepward_ecg.model import EcgModel


@pytest.fixture(scope="session")
def model():
    return EcgModel()


@pytest.fixture(scope="session")
def analyser(model):
    return analyser_of(model)
