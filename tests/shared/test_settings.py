import pytest

from sleepward_shared.errors import SleepwardError
from sleepward_shared.settings import load_settings


@pytest.fixture
def settings_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SLEEPWARD_HOME", str(tmp_path))
    return tmp_path / "settings.env"


@pytest.mark.parametrize("name", ["SLEEPWARD_ALERT_RULE", "OXIMETRY_MODEL", "SLEEPWARD_HOME"])
def test_a_name_that_would_have_no_effect_is_refused(settings_file, name):
    settings_file.write_text(f"{name}=x\n")

    with pytest.raises(SleepwardError, match=f"sets {name},"):
        load_settings()


def test_a_file_saved_by_notepad_is_read(settings_file):
    settings_file.write_bytes("\ufeff# Ours\r\nSLEEPWARD_LAB_NAME=Schlaflabor Süd\r\n".encode())

    assert load_settings().lab_name == "Schlaflabor Süd"
