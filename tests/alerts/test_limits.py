import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from sleepward_severity.alerts.rules.limits import Limits, load_limits
from sleepward_shared.errors import SleepwardError


def test_what_the_file_leaves_out_keeps_the_default_of_its_own_age(tmp_path):
    (tmp_path / "rules.toml").write_text("[infant]\napnoea_s = 15")
    limits = load_limits(tmp_path / "rules.toml")
    assert limits.at_age(0.2) == msgspec.structs.replace(Limits().infant, apnoea_s=15)
    assert [limits.at_age(age) for age in (1, 17.9, 18, None)] == [Limits().child] * 2 + [Limits().adult] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot be read"),
        ("[adult", "are not TOML"),
        ("[adults]\napnoea_s = 60", "unknown field `adults`"),
        ("[adult]\napnea_s = 60", "unknown field `apnea_s` - at `adult`"),
        ("[adult]\ndeep_spo2_below = 0.8", "at `adult.deep_spo2_below`"),
        ("[child]\npause_s = nan", "at `child.pause_s`"),
        ("[child]\nrate_below_bpm = 190", "rate_below_bpm must be less than rate_above_bpm"),
        ("adult = 3", "at `adult`"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    if text:
        (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(SleepwardError, match=re.escape(cause)):
        load_limits(tmp_path / "rules.toml")


def test_the_manual_lists_every_setting_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text()
    assert tomllib.loads(manual.split("```toml")[1].split("```")[0]) == msgspec.to_builtins(Limits())
