"""The real stack, started as `sleepward up` starts it, and ways to drive it."""

import itertools
import json
import os
import subprocess
import sys
import time

import httpx
import msgspec
import pytest
from redis import Redis

from sleepward.embedded import analyze
from sleepward.stack.local import LocalStack
from sleepward_ingest.simulator import Scenario, write_night
from sleepward_shared.settings import Settings
from tests.support.users import People

_study_numbers = itertools.count(1)


def start_command(*arguments, environment=None, **options):
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "sleepward", *map(str, arguments)],
        env={**os.environ, **(environment or {})},
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )


def run_command(*arguments, **options):
    with start_command(*arguments, **options) as process:
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def assert_refused(result, cause):
    assert result.returncode == 1
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ")
    assert cause in line


def analyzed(paths, intake=None, **options):
    """The embedded shell's report, as JSON gives it."""
    return json.loads(msgspec.json.encode(analyze(paths, intake, **options)))


class Stack(People):
    def __init__(self, local):
        self.local = local
        self.settings = local.settings
        self.url = local.urls["severity"]
        self.token = self.settings.require("api_token")
        self.authorization = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=self.authorization, timeout=60, trust_env=False)
        self.anonymous = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.redis = Redis.from_url(self.settings.require("redis_url"))
        # Only the home is passed on, so that commands find the stack as they do for a user.
        self.environment = {"SLEEPWARD_HOME": str(local.home)}

    def run(self, *arguments, **environment):
        return run_command(*arguments, environment={**self.environment, **environment})

    def until(self, condition, timeout_s=180):
        """Polls, and meanwhile restarts whatever has died, as `up` does."""
        deadline_s = time.monotonic() + timeout_s
        while time.monotonic() < deadline_s:
            self.local.revive()
            try:
                if result := condition():
                    return result
            except httpx.HTTPError:
                pass
            time.sleep(0.1)
        logs = "".join(f"\n== {log.name}\n{log.read_text()[-2000:]}" for log in (self.local.home / "logs").iterdir())
        pytest.fail(f"The stack did not get there in {timeout_s} s.{logs}")

    def until_healthy(self):
        self.until(lambda: all(child.is_running and child.is_ready() for child in self.local.children.values()))

    def progress(self, study):
        return self.http.get(f"/api/studies/{study}").raise_for_status().json()

    def report(self, study):
        return self.http.get(f"/api/studies/{study}/report").raise_for_status().json()

    def settled_report(self, study):
        self.until(lambda: self.progress(study)["state"] in ("final", "failed"))
        return self.report(study)


@pytest.fixture(scope="session")
def stack(tmp_path_factory, private_home):
    """A missing server is installed, and a failure to start it fails the test: nothing here skips."""
    home = tmp_path_factory.mktemp("stack")
    # The drop folder is not there yet, as when a share is mounted late.
    (home / "settings.env").write_text(f"SLEEPWARD_WATCH_DIR={home / 'beds'}")
    with LocalStack(Settings(home=home), port=0) as local:
        running = Stack(local)
        with running.http, running.anonymous, running.redis:
            yield running


@pytest.fixture
def study():
    return f"study-{next(_study_numbers)}"


@pytest.fixture(scope="session")
def short_night(tmp_path_factory):
    """A simulated night, long enough for every section and not a whole number of epochs."""
    path = tmp_path_factory.mktemp("night") / "night.edf"
    write_night(path, Scenario(duration_s=2 * 3600 + 607, seed=5, events_per_h=30, af_burden=0.2))
    return path


@pytest.fixture(scope="session")
def short_night_report(short_night, private_home):
    return analyzed(short_night)
