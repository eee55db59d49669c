"""Runs what containers would run, as plain processes on loopback. No image is built or started."""

import re
import socket
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from sleepward.stack.processes import Child, stop_together, wait_until_ready
from sleepward.stack.programs import find_programs
from sleepward_shared.settings import Settings
from tests.support.stack import Stack

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent
IMAGE_ENVIRONMENT = dict(
    pair.split("=") for pair in re.search(r"^ENV (.*)", (ROOT / "deploy/Dockerfile").read_text(), re.M)[1].split()
)


class Host:
    """Stands in for `LocalStack`, so that `Stack` can drive it."""

    def __init__(self, home):
        self.home = home
        self.programs = find_programs(Settings().cache)
        self.java = [self.programs.java, "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        self.java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", self.programs.kafka_jars / "*"]
        self.children, self.urls, self.environments = {}, {}, {}
        for name in ("archive", "logs"):
            (home / name).mkdir()

    @property
    def settings(self):
        named = self.environments["severity"].items()
        return Settings.model_validate({key.removeprefix("SLEEPWARD_").lower(): text for key, text in named if text})

    def folder(self, name):
        (path := self.home / "containers" / name).mkdir(parents=True, exist_ok=True)
        return path

    def start(self, name, command, environment, is_ready):
        child = Child(name, command, self.folder(name), self.home / "logs" / f"{name}.log", is_ready, environment)
        self.children[name], self.environments[name] = child, environment
        child.start()

    def start_service(self, name, arguments, environment, port, *, mounts_archive):
        """Each has its own empty home, as in its own container."""
        home = self.folder(name)
        if mounts_archive:
            (home / "archive").symlink_to(self.home / "archive")
        self.urls[name] = f"http://127.0.0.1:{port}"
        here = {"SLEEPWARD_HOME": str(home), "SLEEPWARD_HTTP_HOST": "127.0.0.1"}
        command = [sys.executable, "-P", "-m", "sleepward", *(each.replace("8750", str(port)) for each in arguments)]
        self.start(name, command, IMAGE_ENVIRONMENT | environment | here, partial(answers, f"{self.urls[name]}/health"))

    def wait_until_ready(self):
        wait_until_ready(list(self.children.values()), timeout_s=240)

    def revive(self):
        """Nothing here should die, so nothing is started again."""
        for child in self.children.values():
            if child.process and not child.is_running:
                raise child.failure("died")

    @contextmanager
    def stopping(self):
        try:
            yield
        finally:
            stop_together([child for name, child in self.children.items() if name not in ("kafka", "redis")])
            stop_together(list(self.children.values()))

    @contextmanager
    def driven(self):
        stack = Stack(self)
        stack.environment = self.environments["ingest"]
        with stack.http, stack.anonymous, stack.redis:
            yield stack


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.HTTPError:
        return False


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
