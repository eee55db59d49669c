"""Writes the .env file that docker-compose.yml takes its secrets from. It never replaces one."""

import secrets
import sys
from pathlib import Path

NAMES = ("SLEEPWARD_API_TOKEN", "SLEEPWARD_KAFKA_PASSWORD", "SLEEPWARD_REDIS_PASSWORD")

path = Path(".env")
if path.exists():
    sys.exit(".env exists already, and is left as it is.")
path.touch(mode=0o600)
path.write_text("".join(f"{name}={secrets.token_hex(24)}\n" for name in NAMES))
print("Wrote .env with new secrets.")
