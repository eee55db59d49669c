"""Array types, and the running statistics that several steps share. NaN is a missing value throughout."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Response = NDArray[np.complex128]


def cover(starts: Indices, ends: Indices, length: int) -> Flags:
    """Whether each position lies in one of the ranges."""
    opened, closed = (np.bincount(edges.clip(0, length), minlength=length + 1) for edges in (starts, ends))
    depth: Indices = np.cumsum(opened - closed)
    return depth[:length] > 0


def range_sums(values: Floats | Flags, starts: Indices, ends: Indices) -> Floats:
    totals: Floats = np.concatenate([[0.0], np.cumsum(values)])
    sums: Floats = totals[ends.clip(0, len(values))] - totals[starts.clip(0, len(values))]
    return sums


def range_means(values: Floats | Flags, starts: Indices, ends: Indices) -> Floats:
    counts = range_sums(np.isfinite(values), starts, ends)
    return range_sums(np.where(np.isfinite(values), values, 0), starts, ends) / np.where(counts > 0, counts, np.nan)


def running_mean(values: Floats | Flags, width: int) -> Floats:
    known, reach = np.isfinite(values), width // 2

    def sums(terms: Floats | Flags) -> Floats:
        totals: Floats = np.cumsum(np.pad(terms, (reach + 1, reach)), dtype=np.float64)
        return totals[2 * reach + 1 :] - totals[: len(values)]

    counts = sums(known)
    return sums(np.where(known, values, 0)) / np.where(counts > 0, counts, np.nan)


def sorted_windows(values: Floats, width: int, step: int) -> Floats:
    """A row for every `step` values: the `width` values around it in rising order, with the missing ones last."""
    padded = np.pad(values, (width // 2, width - width // 2 - 1), constant_values=np.nan)
    return np.sort(sliding_window_view(padded, width)[::step], axis=1)


def row_quantiles(rows: Floats, quantile: float, skipping: Indices | int = 0) -> Floats:
    """Of each sorted row's known values, less the `skipping` lowest."""
    known = np.isfinite(rows).sum(axis=1)
    position = np.round(skipping + quantile * (known - skipping - 1)).astype(np.intp)
    return np.take_along_axis(rows, position.clip(0, rows.shape[1] - 1)[:, None], axis=1)[:, 0]


def spread_rows(per_row: Floats, step: int, length: int) -> Floats:
    """Back from one value for each window to one for each position, bridging the missing ones."""
    known = np.flatnonzero(np.isfinite(per_row))
    return np.interp(np.arange(length), known * step, per_row[known]) if len(known) else np.full(length, np.nan)


def running_median(values: Floats, width: int, step: int) -> Floats:
    return spread_rows(row_quantiles(sorted_windows(values, width, step), 0.5), step, len(values))


def lagged(values: Floats, by: int, fill: float = 0.0) -> Floats:
    """Each position gets the value `by` positions before it; a negative lag looks ahead."""
    shifted = np.full_like(values, fill)
    if abs(by) < len(values):
        shifted[max(by, 0) : len(values) + min(by, 0)] = values[max(-by, 0) : len(values) - max(by, 0)]
    return shifted


def robust_sd(residuals: Floats) -> float:
    return 1.4826 * float(np.median(np.abs(residuals)))
