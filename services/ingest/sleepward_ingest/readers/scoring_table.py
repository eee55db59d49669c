"""Reads a hypnogram or a list of events from a CSV file or a spreadsheet."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

from sleepward_ingest.readers.oximeter_clock import split_stamp
from sleepward_ingest.readers.source import Annotation, Origin, Source
from sleepward_ingest.readers.stage_names import SCORING_EPOCH_S, STAGES, stage_name
from sleepward_ingest.readers.thousands import without_thousands_marks
from sleepward_shared.errors import SleepwardError
from sleepward_shared.tables import Row, parse_number, read_table, words

_MAX_ROWS = 200_000
_DAY_S = 86400
_SPREADSHEET_DAY_0 = date(1899, 12, 30)
_NAMES = {
    "stage": "stage, stages, sleepstage, sleepstages, hypnogram, hypno, stadium, schlafstadium",
    "text": "event, events, eventname, eventconcept, description, annotation, annotations, label, text, scoredevent",
    "start": "onset, start, starttime, onsettime, recordingonset, elapsed, elapsedtime,"
    " time, clocktime, timestamp, datetime, zeit",
    "end": "end, endtime, stop, stoptime",
    "duration": "duration, length, dauer",
    "epoch": "epoch, epochs, epochnumber, epochno, epoche",
    "date": "date, datum",
    "position": "position, bodyposition",
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names.split(", ")}
_SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    "ms": 0.001,
}
_FORMAT_WORDS = {"hh", "mm", "ss", "h", "in"}
# A comment or a closing line, but not a spreadsheet's error such as #REF!.
_FOOTER = re.compile(
    r"#(?![A-Z/0]+[!?]?$)|(total|sum|exported|generated|printed|created|page|end of|notes?)\b", re.IGNORECASE
)


def names_a_scoring_column(cell: str) -> bool:
    return _field(cell) in ("stage", "text")


def read_scoring_table(path: Path, content: bytes) -> Source:
    """The content may also be a bare list of stages, one to a line."""
    if is_list_of_stages(content):
        content = b"stage\n" + content.removeprefix(b"\xef\xbb\xbf")
    table = read_table(content, _field, "a stage or event column", _MAX_ROWS)
    columns = _columns(table.header)
    header, rows = _with_units(table.header, _data_rows(table.rows, columns))
    rows = without_thousands_marks(
        rows, [columns[name] for name in ("start", "end", "duration", "epoch") if name in columns]
    )
    starts_s, origin, dates = _starts(rows, columns, header)
    lengths_s = [_length_s(row, columns, header) if "start" in columns else SCORING_EPOCH_S for row in rows]
    timed = list(zip(rows, starts_s, lengths_s, strict=True))
    annotations, notes = [], list[str]()
    if "text" in columns:
        annotations = [Annotation(start_s, length_s, row.cells[columns["text"]]) for row, start_s, length_s in timed]
        # An event's row says in which stage and position it began, which is no hypnogram, unless rows are epochs.
        if sum(abs(b - a) == SCORING_EPOCH_S for a, b in pairwise(starts_s)) < 0.9 * max(1, len(rows) - 1):
            timed = [each for each, mark in zip(timed, annotations, strict=True) if stage_name(mark.text or "?")]
        else:
            timed = [(row, start_s, SCORING_EPOCH_S) for row, start_s, _ in timed]
    if "stage" in columns:
        texts, notes = _stage_texts([row for row, _, _ in timed], columns["stage"])
        annotations += [
            Annotation(start_s, length_s, text) for (_, start_s, length_s), text in zip(timed, texts, strict=True)
        ]
    if "position" in columns:
        annotations += [
            Annotation(start_s, 0, f"Position {row.cells[columns['position']]}") for row, start_s, _ in timed
        ]
    source = Source(path, None, (), (), tuple(annotations), notes=tuple(notes))
    return replace(source, origin=origin, possible_dates=dates)


def is_list_of_stages(content: bytes) -> bool:
    top = content[:200].decode("utf-8-sig", errors="replace").split("\n")[:-1]
    return len(top) > 2 and all(stage_name(line.strip().strip('"')) for line in top[:10])


def _field(name: str) -> str | None:
    parts = words(name)
    return _FIELDS.get(
        "".join(p for n, p in enumerate(parts) if n == 0 or p not in {*_SECONDS_PER_UNIT, *_FORMAT_WORDS})
    )


def _columns(header: Sequence[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for number, name in enumerate(header):
        if field := _field(name):
            if field in ("stage", "text") and field in columns:
                raise SleepwardError(f"The columns {header[columns[field]]!r} and {name!r} say the same. Keep one.")
            # A time from the recording's start is surer than a clock's.
            if field not in columns or "onset" in words(name):
                columns[field] = number
    if not {"stage", "text"} & columns.keys():
        raise SleepwardError("It has no column named SpO2, stage or event.")
    if "text" in columns and not {"start", "epoch"} & columns.keys():
        raise SleepwardError("Its events have no times. Name a column onset, in seconds, or time.")
    return columns


def _data_rows(rows: Sequence[Row], columns: dict[str, int]) -> list[Row]:
    kept = [row for row in rows if any(row.cells) and not _FOOTER.match(next(filter(None, row.cells)))]
    if not kept:
        raise SleepwardError("It has no rows under its header.")
    if not {"start", "epoch"} & columns.keys() and kept[-1].number - kept[0].number >= len(kept):
        raise SleepwardError(
            "Its stages have no times, and an empty row could be a missing epoch. Add an epoch column."
        )
    return kept


def _with_units(header: list[str], rows: list[Row]) -> tuple[list[str], list[Row]]:
    """A row of units under the header becomes part of it."""
    if len(rows) > 1 and all(set(words(cell)) <= {*_SECONDS_PER_UNIT, *_FORMAT_WORDS} for cell in rows[0].cells):
        is_stage = any(cell.strip("-") and stage_name(cell) for cell in rows[0].cells)
        if not is_stage and len(header) > 1:
            return [f"{name} {unit}".strip(" -") for name, unit in zip(header, rows[0].cells, strict=True)], rows[1:]
    return header, rows


def _starts(
    rows: Sequence[Row], columns: dict[str, int], header: Sequence[str]
) -> tuple[list[float], Origin, frozenset[date]]:
    if "start" not in columns:
        epochs = [_number(row, columns["epoch"], header) for row in rows] if "epoch" in columns else range(len(rows))
        first_epoch = 0 if 0 in epochs else 1
        return [(epoch - first_epoch) * SCORING_EPOCH_S for epoch in epochs], Origin.RECORDING_START, frozenset()
    column = columns["start"]
    if ":" not in rows[0].cells[column]:
        return [_number(row, column, header) for row in rows], Origin.RECORDING_START, frozenset()

    times_s = [_time_of_day_s(row, column, header) for row in rows]
    written_date = rows[0].cells[columns["date"]] if "date" in columns else split_stamp(rows[0].cells[column])[1]
    header_words = set(words(header[column]))
    is_clock = written_date or "clock" in header_words or "m" in rows[0].cells[column].lower()
    if not is_clock and (times_s[0] == 0 or "elapsed" in header_words):
        return times_s, Origin.RECORDING_START, frozenset()
    # Rows need not be in order, so each time is put on the day that brings it closest to the one before.
    for number in range(1, len(times_s)):
        times_s[number] -= _DAY_S * round((times_s[number] - times_s[number - 1]) / _DAY_S)
    return times_s, Origin.MIDNIGHT if is_clock else Origin.EITHER, _possible_dates(written_date, rows[0].number)


def _length_s(row: Row, columns: dict[str, int], header: Sequence[str]) -> float:
    """0 where the file does not say."""
    length_s = 0.0
    if "duration" in columns and (cell := row.cells[columns["duration"]]):
        length_s = (_time_of_day_s if ":" in cell else _number)(row, columns["duration"], header)
    elif "end" in columns and (cell := row.cells[columns["end"]]):
        read = _time_of_day_s if ":" in cell else _number
        length_s = read(row, columns["end"], header) - read(row, columns["start"], header)
        length_s %= _DAY_S if ":" in cell else math.inf
    if not 0 <= length_s < math.inf:
        raise SleepwardError(f"Row {row.number} ends before it starts.")
    return length_s


def _number(row: Row, column: int, header: Sequence[str]) -> float:
    cell = row.cells[column]
    if (value := parse_number(cell.removesuffix("s").strip())) is None:
        raise SleepwardError(f"Row {row.number}, {header[column]}: {cell[:20]!r} is not a number.")
    return value * next((_SECONDS_PER_UNIT[w] for w in words(header[column])[1:] if w in _SECONDS_PER_UNIT), 1.0)


def _time_of_day_s(row: Row, column: int, header: Sequence[str]) -> float:
    time_s, _ = split_stamp(row.cells[column])
    if math.isnan(time_s):
        raise SleepwardError(
            f"Row {row.number}, {header[column]}: {row.cells[column][:30]!r} is not a time with seconds."
        )
    return time_s


def _possible_dates(text: str, row_number: int) -> frozenset[date]:
    from dateutil import parser

    if not text:
        return frozenset()
    try:
        if re.fullmatch(r"\d{5}", text):
            return frozenset([_SPREADSHEET_DAY_0 + timedelta(days=int(text))])
        orders = (False,) if re.match(r"\d{4}", text) else (False, True)
        return frozenset(parser.parse(text, dayfirst=day_first).date() for day_first in orders)
    except (ValueError, OverflowError) as error:
        raise SleepwardError(f"The date in row {row_number} cannot be read.") from error


def _stage_texts(rows: Sequence[Row], column: int) -> tuple[list[str], list[str]]:
    names = []
    for row in rows:
        if (name := stage_name((cell := row.cells[column]) or "?")) is None:
            known = "W, N1, N2, N3, R, or ? for an epoch that was not scored"
            raise SleepwardError(f"Row {row.number}: {cell[:20]!r} is not a sleep stage. Write {known}.")
        names.append(name)
    notes = []
    if {"4", "5"} & set(names) and not {"r", "rem"} & set(names):
        rem = "5" if "5" in names else "4"
        notes.append(f"The hypnogram numbers its stages. 0 was read as wake, 1 to 3 as N1 to N3, and {rem} as REM.")
        names = ["r" if name == rem else name for name in names]
    return [f"Sleep stage {STAGES.get(name) or '?'}" for name in names], notes
