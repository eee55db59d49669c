"""Non-linear measures of how variable and how regular a signal is. Each needs some valid samples."""

import math

import numpy as np

from sleepward_oximetry.trace.series import Series


def central_tendency(samples: Series, radius: float) -> float:
    """The fraction of the second-order difference plot that lies strictly within `radius` of its origin."""
    differences = np.diff(samples)
    distances = np.hypot(differences[:-1], differences[1:])
    return float((distances < radius).sum() / max(1, np.isfinite(distances).sum()))


def shannon_entropy_bits(samples: Series) -> float:
    _, counts = np.unique(samples[np.isfinite(samples)], return_counts=True)
    shares = counts / counts.sum()
    return float((shares * np.log2(1 / shares)).sum())


def lempel_ziv_complexity(samples: Series) -> float:
    """Of the signal as below its median or not, scaled so that a random sequence is near 1."""
    values = samples[np.isfinite(samples)]
    symbols = (values < np.median(values)).tobytes()
    return count_phrases(symbols) * math.log2(len(symbols)) / len(symbols)


def count_phrases(symbols: bytes) -> int:
    """Lempel and Ziv's 1976 parsing: each phrase is the shortest that cannot be copied from an earlier start."""
    phrases = start = 0
    while start < len(symbols):
        length = source = 0
        while start + length < len(symbols):
            if source == start or symbols[source + length] != symbols[start + length]:
                source = symbols.find(symbols[start : start + length + 1], source, start + length)
                if source < 0:
                    break
            length += 1
        phrases, start = phrases + 1, start + length + 1
    return phrases
