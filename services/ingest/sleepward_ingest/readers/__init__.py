"""One reader for each file format."""

from pathlib import Path

from sleepward_ingest.readers.edf import read_edf
from sleepward_ingest.readers.oximeter_csv import OXIMETER_SUFFIXES, read_oximeter_csv
from sleepward_ingest.readers.source import Source
from sleepward_shared.errors import SleepwardError


def read_source(path: Path, step_s: float | None = None) -> Source:
    """`step_s` is the time between the rows of an oximeter export that has no times."""
    if not path.exists():
        raise SleepwardError(f"{path} does not exist.")
    if not path.is_file():
        raise SleepwardError(f"{path} is not a file. Name the recording's files themselves.")
    if path.stat().st_size == 0:
        raise SleepwardError(f"{path} is empty.")
    if path.name.lower().endswith(OXIMETER_SUFFIXES):
        return read_oximeter_csv(path, step_s)
    return read_edf(path)
