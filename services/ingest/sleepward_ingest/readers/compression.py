"""Opens a file that may be gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from sleepward_shared.errors import SleepwardError


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def inner_suffix(path: Path) -> str:
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()


@contextmanager
def open_unpacked(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SleepwardError(f"{path} is not a whole gzip file.") from error
