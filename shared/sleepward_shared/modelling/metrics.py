"""Figures of merit, and their table. A figure that the data cannot give is None."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Figures = dict[str, float | None]
_CALIBRATION_BINS = 10


def mean_of(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None


def auc(truth: Flags, scores: Floats) -> float | None:
    if truth.all() or not truth.any():
        return None
    negatives = np.sort(scores[~truth])
    beaten = np.searchsorted(negatives, scores[truth], "left") + np.searchsorted(negatives, scores[truth], "right")
    return float(beaten.mean() / (2 * len(negatives)))


def icc(reference: Floats, estimates: Floats) -> float | None:
    """Absolute agreement of single measures, ICC(2,1)."""
    count = len(reference)
    if count < 3 or not np.ptp(reference):
        return None
    between_people = np.var(reference + estimates, ddof=1) / 2
    between_methods = count * np.mean(reference - estimates) ** 2 / 2
    error = np.var(reference - estimates, ddof=1) / 2
    return float((between_people - error) / (between_people + error + 2 * (between_methods - error) / count))


def calibration_bins(truth: Flags, probabilities: Floats) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """The mean probability, the observed share and the count, for each occupied tenth of the scale."""
    bins = np.minimum((probabilities * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    _, members, counts = np.unique(bins, return_inverse=True, return_counts=True)
    return np.bincount(members, probabilities) / counts, np.bincount(members, truth) / counts, counts


def calibration_error(truth: Flags, probabilities: Floats) -> float:
    predicted, observed, counts = calibration_bins(truth, probabilities)
    return float(np.average(np.abs(predicted - observed), weights=counts))


def markdown_table(columns: Mapping[str, Figures], labels: Mapping[str, str]) -> str:
    """A row for each labelled figure that some column has, padded so that it reads in a terminal too."""
    rows = [["", *columns]]
    for key, label in labels.items():
        values = [figures.get(key) for figures in columns.values()]
        if any(value is not None for value in values):
            rows.append([label, *map(_cell, values)])
    widths = [max(3, *map(len, cells)) for cells in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _cell(value: float | None) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, int) else f"{value:.3f}" if abs(value) <= 1 else f"{value:.1f}"
