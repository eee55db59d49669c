"""Finds when each row of an oximeter export was taken."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from sleepward_shared.errors import SleepwardError
from sleepward_shared.tables import Table, parse_number, words

_HOUR_S, _DAY_S = 3600, 86400
_SECONDS_PER_UNIT = {
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "milliseconds"], 0.001),
    **dict.fromkeys(["min", "minutes"], 60.0),
}
_CLOCK_NAMES = ["time", "datetime", "dateandtime", "timestamp", "timehhmmss", "zeit", "uhrzeit", "heure", "hora"]
_DATE_NAMES = ["date", "datum", "fecha"]
_COUNTER_NAMES = {
    name + unit: seconds
    for name in ("timestamp", "time", "t", "elapsed", "elapsedtime", "")
    for unit, seconds in _SECONDS_PER_UNIT.items()
    if name or len(unit) > 2
    if name + unit != "min"
}
TIME_NAMES = {*_CLOCK_NAMES, *_DATE_NAMES, *_COUNTER_NAMES}
_TIME_OF_DAY = re.compile(
    r"(?:(?<=\d)T)?(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)\s*(?:([ap])\.?\s?m\b\.?)?\s*(?:Z|UTC|[+-]\d\d:?\d\d)?", re.I
)
_UNIX_MILLISECONDS_FROM = 1e11
_FOOTER_ROWS = 10
_CLOCKS_CHANGE_BY_S = 4 * _HOUR_S

Seconds = NDArray[np.float64]


@dataclass(frozen=True)
class Clock:
    rows: NDArray[np.int64]  # Indices into the table's rows, in order of time.
    times_s: Seconds
    started_at: datetime | None = None
    notes: tuple[str, ...] = ()
    possible_starts: tuple[datetime, ...] = ()


def read_clock(table: Table, has_reading: NDArray[np.bool_], step_s: float | None) -> Clock:
    if step_s is not None and not 0 < step_s < _HOUR_S:
        raise SleepwardError("The step must be a positive number of seconds.")
    names = ["".join(words(name)) for name in table.header]
    counter, wall = _counter(table, names, has_reading), _wall_clock(table, names, has_reading)
    if counter and wall:
        return replace(counter, started_at=wall.started_at, possible_starts=wall.possible_starts)
    if clock := counter or wall:
        return clock
    if step_s is None:
        raise SleepwardError("It has no times with seconds. Give the seconds between its rows with --step.")
    rows = np.arange(len(table.rows))
    note = f"The file has no times. Its rows were taken as {step_s:g} s apart."
    return Clock(rows, np.multiply(rows, step_s, dtype=np.float64), notes=(note,))


def _counter(table: Table, names: list[str], has_reading: NDArray[np.bool_]) -> Clock | None:
    """From a column of elapsed or Unix time."""
    for column, name in enumerate(names):
        if name in _COUNTER_NAMES:
            counts = np.array([parse_number(row.cells[column]) for row in table.rows], np.float64)
            if _is_filled(counts):
                unit_s = 0.001 if np.nanmax(counts) > _UNIX_MILLISECONDS_FROM else _COUNTER_NAMES[name]
                rows = _timed_rows(table, counts, has_reading)
                return _in_order(table, rows, counts[rows] * unit_s, local=False)
    return None


def _wall_clock(table: Table, names: list[str], has_reading: NDArray[np.bool_]) -> Clock | None:
    columns = [column for column, name in enumerate(names) if name in (*_CLOCK_NAMES, *_DATE_NAMES)]
    # Where one column holds Unix time, it is no part of the date.
    stamps = [" ".join(row.cells[c] for c in columns if not row.cells[c].isdigit()) for row in table.rows]
    parsed = [split_stamp(stamp) for stamp in stamps]
    of_day_s = np.array([seconds for seconds, _ in parsed])
    if not _is_filled(of_day_s):
        return None
    rows = _timed_rows(table, of_day_s, has_reading)
    of_day_s, dates = of_day_s[rows], [parsed[row][1] for row in rows]
    if all(dates):
        days, first_days = _days(dates, [table.rows[row].number for row in rows])
    else:
        days, first_days = np.cumsum(-np.rint(np.diff(of_day_s, prepend=of_day_s[0]) / _DAY_S)), []
    clock = _in_order(table, rows, days * _DAY_S + of_day_s, local=True)
    starts = tuple(day + timedelta(seconds=float(clock.times_s[0])) for day in first_days)
    return replace(clock, started_at=starts[0] if len(starts) == 1 else None, possible_starts=starts)


def split_stamp(stamp: str) -> tuple[float, str]:
    """The seconds since midnight, and the text that is left for the date."""
    match = _TIME_OF_DAY.search(stamp[:80])
    if match is None:
        return np.nan, ""
    hour = int(match[1]) % 12 + 12 * (match[4].lower() == "p") if match[4] else int(match[1])
    seconds = hour * _HOUR_S + int(match[2]) * 60 + float(match[3].replace(",", "."))
    return seconds, f"{stamp[: match.start()]} {stamp[match.end() :]}".strip(" ,")


def _days(dates: list[str], row_numbers: list[int]) -> tuple[Seconds, list[datetime]]:
    """Days since the earliest date, and that date: two where day and month could be either way round."""
    import pandas as pd

    distinct = list(dict.fromkeys(dates))
    if len(distinct) > 100:
        raise SleepwardError("It holds over 100 different dates, which is not one night.")
    year_first = re.match(r"\d{4}", distinct[0])
    readings = []
    for day_first in (False,) if year_first else (False, True):
        days = pd.to_datetime(distinct, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
        if days.hasnans:
            raise SleepwardError(
                f"The date in row {row_numbers[dates.index(distinct[days.isna().argmax()])]} cannot be read."
            )
        readings.append(days.tz_localize(None))
    # A night that crosses midnight shows which number is the day.
    shortest = min(days.max() - days.min() for days in readings)
    readings = [days for days in readings if days.max() - days.min() == shortest]
    first_days = {days.min() for days in readings}
    offsets = dict(zip(distinct, (readings[0] - readings[0].min()).days, strict=True))
    return np.array([offsets[date] for date in dates], np.float64), sorted(day.to_pydatetime() for day in first_days)


def _is_filled(times: Seconds) -> bool:
    return bool(np.isfinite(times).sum() > len(times) / 4)


def _timed_rows(table: Table, times: Seconds, has_reading: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Leaves out empty rows and footers."""
    timed = np.flatnonzero(np.isfinite(times))
    untimed = np.flatnonzero(np.isnan(times) & has_reading)
    if len(untimed) > _FOOTER_ROWS or (untimed < timed[-1]).any():
        raise SleepwardError(f"The time in row {table.rows[untimed[0]].number} cannot be read.")
    return timed


def _in_order(table: Table, rows: NDArray[np.int64], times_s: Seconds, *, local: bool) -> Clock:
    """Oldest first, and with the hour that summer time skips or repeats on a `local` clock taken out."""
    if np.sign(np.diff(times_s)).sum() < 0:
        rows, times_s = rows[::-1], times_s[::-1]
    intervals_s = np.diff(times_s)
    usual_s = np.median(intervals_s) if len(intervals_s) else 0
    at_a_small_hour = (times_s[1:] % _HOUR_S < usual_s) & (times_s[1:] % _DAY_S < _CLOCKS_CHANGE_BY_S + usual_s)
    changes = local & at_a_small_hour & (np.abs(np.abs(intervals_s - usual_s) - _HOUR_S) < 1)
    intervals_s[changes] = usual_s
    if len(back := np.flatnonzero(intervals_s < 0)):
        raise SleepwardError(f"The time goes backwards at row {table.rows[rows[back[0] + 1]].number}.")
    notes = ("The oximeter's clock changed by an hour. The readings were taken as continuous.",) * bool(changes.any())
    return Clock(rows, times_s[0] + np.cumsum(np.insert(intervals_s, 0, 0)), notes=notes)
