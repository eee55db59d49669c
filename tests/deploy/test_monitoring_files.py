"""The alert rules and dashboards, as files."""

import json
import re
import subprocess
from importlib.metadata import version

import pytest
import yaml

from tests.deploy.host import ROOT

pytestmark = pytest.mark.slow

PROMETHEUS = ROOT / "deploy/prometheus"


def test_promtool_accepts_the_configuration_and_passes_the_rules_tests():
    subprocess.run(["promtool", "check", "config", "--syntax-only", "compose.yml"], cwd=PROMETHEUS, check=True)
    subprocess.run(["promtool", "test", "rules", "rules.test.yml"], cwd=PROMETHEUS, check=True)


def test_every_alert_is_tested_both_ways_and_has_a_runbook_entry():
    groups = yaml.safe_load((PROMETHEUS / "rules.yml").read_text())["groups"]
    alerts = {rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule}
    tests = yaml.safe_load((PROMETHEUS / "rules.test.yml").read_text())["tests"]
    cases = {(case["alertname"], "exp_alerts" in case) for test in tests for case in test["alert_rule_test"]}

    assert cases == {(alert, fires) for alert in alerts for fires in (True, False)}
    assert set(re.findall(r"^## (Sleepward\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M)) == alerts


def test_the_dashboards_are_what_the_sdk_of_the_images_release_builds():
    from deploy.grafana.build import FOLDER, dashboard_files

    image = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["grafana"]["image"]
    assert version("grafana-foundation-sdk").partition("!")[2].split(".")[:2] == image.partition(":")[2].split(".")[:2]
    assert {path: path.read_text() for path in FOLDER.iterdir()} == dashboard_files(), "python -m deploy.grafana.build"


@pytest.mark.parametrize("name", ["ward", "bed", "pipeline"])
def test_panels_fit_the_grid_and_never_show_a_past_value_as_the_present(name):
    panels = json.loads((ROOT / f"deploy/grafana/dashboards/{name}.json").read_text())["panels"]
    for panel in panels:
        assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24
        assert all(target["instant"] == (panel["type"] != "timeseries") for target in panel["targets"])
