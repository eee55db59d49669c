"""The Compose file, as Compose itself resolves it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from sleepward.services import SERVICE_NAMES
from sleepward_shared.settings import Settings
from tests.deploy.compose import resolve, write_env

pytestmark = pytest.mark.slow

FIRST_ENV = "SLEEPWARD_API_TOKEN=token-of-the-first-release\nSLEEPWARD_KAFKA_PASSWORD=k\nSLEEPWARD_REDIS_PASSWORD=r"


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    write_env(folder := tmp_path_factory.mktemp("compose"))
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    return resolve(folder)


def test_every_container_is_pinned_checked_unprivileged_and_on_loopback(services):
    assert set(services) == {*SERVICE_NAMES, "kafka", "redis", "prometheus", "grafana"}
    for name, service in services.items():
        assert service["healthcheck"]["test"]
        assert service["cap_drop"] == ["ALL"]
        if name not in SERVICE_NAMES:
            assert re.search(r":v?\d+\.\d+\.\d+$", service["image"])
            assert service["user"] not in ("0", "root")
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert sorted(published) == [(name, "127.0.0.1") for name in ("grafana", "ingest", "severity")]


def test_every_setting_and_mounted_file_exists(services):
    for service in services.values():
        named = [key for key in service["environment"] if key.startswith("SLEEPWARD_")]
        assert {key.removeprefix("SLEEPWARD_").lower() for key in named} <= set(Settings.model_fields)
        assert all(Path(each["source"]).exists() for each in service.get("volumes", []) if each["type"] == "bind")


def test_monitoring_holds_no_secret_that_opens_a_study(services):
    token = services["severity"]["environment"]["SLEEPWARD_API_TOKEN"]
    assert token not in str([services["prometheus"], services["grafana"]])
    assert len(services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"]) >= 32


def test_an_env_of_the_first_release_runs_as_it_is_and_is_only_added_to(tmp_path):
    (env := tmp_path / ".env").write_text(FIRST_ENV)
    before = resolve(tmp_path)
    assert set(before) == {*SERVICE_NAMES, "kafka", "redis"}
    kept = {(volume["source"], volume["target"]) for each in before.values() for volume in each.get("volumes", [])}
    assert kept == {("archive", "/data/archive"), ("kafka", "/var/lib/kafka/data"), ("redis", "/data")}

    write_env(tmp_path)
    completed = env.read_text()
    write_env(tmp_path)

    assert completed.startswith(f"{FIRST_ENV}\n")
    assert env.read_text() == completed
    after = resolve(tmp_path)
    assert set(after) - set(before) == {"prometheus", "grafana"}
    assert (after["kafka"], after["redis"]) == (before["kafka"], before["redis"])


def test_grafana_refuses_to_start_without_a_password(tmp_path):
    (tmp_path / ".env").write_text(FIRST_ENV)
    grafana = resolve(tmp_path, "--profile", "monitoring")["grafana"]
    command = [part.replace("/run.sh", "true") for part in grafana["entrypoint"]]

    def start(**environment):
        return subprocess.run(command, env=os.environ | grafana["environment"] | environment, capture_output=True)

    assert start().returncode != 0
    assert b"run python3 deploy/write_env.py" in start().stderr
    assert start(GF_SECURITY_ADMIN_PASSWORD="chosen").returncode == 0
