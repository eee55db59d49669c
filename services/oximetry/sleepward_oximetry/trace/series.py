"""Operations on a signal of one value a second, with NaN where there is none."""

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]
Flags = NDArray[np.bool_]
SECONDS_PER_HOUR = 3600


def from_readings(readings: NDArray[np.uint8]) -> Series:
    return np.where(readings > 0, readings, np.nan)


def only(series: Series, kept: Flags) -> Series:
    return np.where(kept, series, np.nan)


def valid_seconds(series: Series) -> int:
    return int(np.isfinite(series).sum())


def rolling(extreme: np.ufunc, series: Series, before_s: int, after_s: int) -> Series:
    """`np.fmin` or `np.fmax` over a window around each second, by doubling the window's width."""
    values = np.pad(series, (before_s, after_s), constant_values=np.nan)
    width, wanted = 1, before_s + after_s + 1
    while width < wanted and len(values):
        shift = min(width, wanted - width)
        values = extreme(values[:-shift], values[shift:])
        width += shift
    return values


def count_around(flags: Flags, reach_s: int) -> NDArray[np.int64]:
    """How many flags are set within `reach_s` of each second."""
    running = np.cumsum(np.pad(flags, (reach_s + 1, reach_s)))
    return running[2 * reach_s + 1 :] - running[: len(flags)]
