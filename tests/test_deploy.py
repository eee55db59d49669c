"""The Compose file, as Compose itself resolves it. No container is started."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from sleepward.services import SERVICE_NAMES
from sleepward_shared.settings import Settings

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_compose_runs_the_five_services_with_generated_secrets_and_loopback_ports(tmp_path):
    subprocess.run([sys.executable, ROOT / "deploy/write_env.py"], cwd=tmp_path, check=True)
    compose = [Path(sys.executable).with_name("docker-compose"), "--env-file", tmp_path / ".env"]
    resolved = subprocess.run([*compose, "config", "--format", "json"], cwd=ROOT, capture_output=True, check=True)
    services = json.loads(resolved.stdout)["services"]

    assert set(services) == {*SERVICE_NAMES, "kafka", "redis"}
    for name in SERVICE_NAMES:
        assert services[name]["command"][:2] == ["serve", name]
        environment = services[name]["environment"]
        assert {key.removeprefix("SLEEPWARD_").lower() for key in environment} <= set(Settings.model_fields)
        assert environment["SLEEPWARD_KAFKA_PASSWORD"] in str(services["kafka"]["environment"])
        assert f":{services['redis']['environment']['REDISCLI_AUTH']}@" in environment["SLEEPWARD_REDIS_URL"]
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"] * 2
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
