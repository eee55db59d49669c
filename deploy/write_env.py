"""Adds what docker-compose.yml needs to the .env file. It never changes a value that is there."""

import re
import secrets
from pathlib import Path

SECRETS = ("API_TOKEN", "KAFKA_PASSWORD", "REDIS_PASSWORD", "METRICS_TOKEN", "GRAFANA_PASSWORD", "GRAFANA_KEY")

wanted = {f"SLEEPWARD_{name}": secrets.token_hex(24) for name in SECRETS} | {"COMPOSE_PROFILES": "monitoring"}
path = Path(".env")
path.touch(mode=0o600)
text = path.read_text()
present = re.findall(r"^\s*(?:export\s+)?(\w+)\s*[=:]", text, re.MULTILINE)
missing = [name for name in wanted if name not in present]
with path.open("a") as file:
    if missing and text and not text.endswith("\n"):
        file.write("\n")
    file.writelines(f"{name}={wanted[name]}\n" for name in missing)
print(f"Added to .env: {', '.join(missing)}." if missing else ".env is complete, and is left as it is.")
