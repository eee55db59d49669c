"""One reader for each file format."""

from pathlib import Path

from sleepward_ingest.readers.edf import read_edf
from sleepward_ingest.readers.source import Source
from sleepward_shared.errors import SleepwardError


def read_source(path: Path) -> Source:
    if not path.exists():
        raise SleepwardError(f"{path} does not exist.")
    if not path.is_file():
        raise SleepwardError(f"{path} is not a file. Name the recording's files themselves.")
    if path.stat().st_size == 0:
        raise SleepwardError(f"{path} is empty.")
    return read_edf(path)
