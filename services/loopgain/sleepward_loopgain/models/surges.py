"""The surge of drive that an arousal brings, which is not chemical and differs from one arousal to the next.

Each of a surge's first breaths gets a mean of its own, and their errors may be large and correlated. Where no arousals
were scored, every reopening of the airway may hide one.
"""

from dataclasses import dataclass

import numpy as np

from sleepward_loopgain.arrays import Flags, Floats, Indices, cover, lagged

SURGE_BREATHS = 4
_PLACES = np.arange(SURGE_BREATHS)
_PRIOR_SD = np.array([0.3, 0.3, 0.15, 0.08])
_PRIOR_COVARIANCE = np.outer(_PRIOR_SD, _PRIOR_SD) * 0.8 ** np.abs(_PLACES[:, None] - _PLACES)
_PRIOR_SURGES = 0.5
_PRIOR_NOISE_SD = 0.06


@dataclass(frozen=True)
class Surges:
    breath: Indices  # A row for each surge, and a column for each of its first breaths.
    present: Flags  # Whether that breath, and those before it in the surge, can be fitted.
    covariance: Floats  # In units of an ordinary breath's variance.

    @classmethod
    def at(cls, onset: Flags, usable: Flags, earlier: "Surges | None") -> "Surges":
        breath = np.flatnonzero(onset)[:, None] + _PLACES
        inside = breath < np.append(breath[1:, 0], len(onset))[:, None]
        breath = np.minimum(breath, len(onset) - 1)
        covariance = earlier.covariance if earlier else np.eye(SURGE_BREATHS) + _PRIOR_COVARIANCE / _PRIOR_NOISE_SD**2
        return cls(breath, np.logical_and.accumulate(inside & usable[breath], axis=1), covariance)

    def marks(self, count: int) -> Floats:
        onset = cover(self.breath[:, 0], self.breath[:, 0] + 1, count).astype(np.float64)
        return np.array([lagged(onset, place) for place in range(SURGE_BREATHS)])

    def touched(self, count: int) -> Flags:
        return cover(self.breath[:, 0], self.breath[:, -1] + 1, count)

    def weight(self, count: int) -> Floats:
        weight = np.where(self.touched(count), 0.0, 1.0)
        weight[self.breath[self.present]] = 1 / np.diag(self.covariance)[np.nonzero(self.present)[1]]
        return weight

    def decorrelate(self, table: Floats, used: Indices) -> None:
        """In place, for a table with a column for each of the `used` breaths."""
        sd = np.sqrt(np.diag(self.covariance))
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariance / np.outer(sd, sd)))
        columns = np.searchsorted(used, self.breath).clip(0, len(used) - 1)
        table[:, columns[self.present]] = (table[:, columns] @ whitening.T)[:, self.present]

    def learned_from(self, residual: Floats, noise_sd: float) -> "Surges":
        errors = residual[self.breath] * self.present
        root_counts = np.sqrt(self.present.sum(axis=0) + _PRIOR_SURGES)
        covariance = (errors.T @ errors + _PRIOR_SURGES * _PRIOR_COVARIANCE) / np.outer(root_counts, root_counts)
        covariance /= noise_sd**2
        return Surges(self.breath, self.present, covariance + np.diag(np.maximum(1 - np.diag(covariance), 0.3)))
