"""The surge of drive that an arousal brings, which is not chemical and differs from one arousal to the next.

Each of a surge's first breaths gets a mean of its own, and their errors may be large and correlated. Free means any
later would swallow the undershoot, so there a surge only fades, as far as the surges' differences in size show it to.
Where no arousals were scored, every reopening of the airway may hide one.
"""

from dataclasses import dataclass

import numpy as np

from sleepward_loopgain.arrays import Flags, Floats, Indices, cover, lagged

_BREATHS = 8
_FREE_BREATHS = 4
_PRIOR_SD = np.array([0.3, 0.3, 0.15, 0.08])
_PRIOR_COVARIANCE = np.outer(_PRIOR_SD, _PRIOR_SD) * 0.8 ** np.abs(np.arange(4)[:, None] - np.arange(4))
_PRIOR_SURGES = 0.5
_PRIOR_NOISE_SD = 0.06


@dataclass(frozen=True)
class Surges:
    breath: Indices  # A row for each surge, and a column for each of its breaths.
    present: Flags  # Whether that breath, and those before it in the surge, can be fitted.
    free_covariance: Floats  # In units of an ordinary breath's variance.
    fading: Floats  # For each later breath, what is left of the last free breath's surge.

    @classmethod
    def at(cls, onset: Flags, usable: Flags, earlier: "Surges | None") -> "Surges":
        breath = np.flatnonzero(onset)[:, None] + np.arange(_BREATHS)
        inside = breath < np.append(breath[1:, 0], len(onset))[:, None]
        breath = np.minimum(breath, len(onset) - 1)
        present = np.logical_and.accumulate(inside & usable[breath], axis=1)
        if earlier:
            return cls(breath, present, earlier.free_covariance, earlier.fading)
        covariance = np.eye(_FREE_BREATHS) + _PRIOR_COVARIANCE / _PRIOR_NOISE_SD**2
        return cls(breath, present, covariance, np.zeros(_BREATHS - _FREE_BREATHS))

    @property
    def _loadings(self) -> Floats:
        """How much of each free breath's surge is in each breath."""
        loadings = np.eye(_BREATHS, _FREE_BREATHS)
        loadings[_FREE_BREATHS:, -1] = self.fading
        return loadings

    @property
    def _covariance(self) -> Floats:
        own_noise = np.diag(np.arange(_BREATHS) >= _FREE_BREATHS)
        covariance: Floats = self._loadings @ self.free_covariance @ self._loadings.T + own_noise
        return covariance

    @property
    def lingering(self) -> float:
        """The share of a surge that is left in its third breath, as far as the surges' differences in size show."""
        first, _, third, _ = np.sqrt(np.maximum(np.diag(self.free_covariance) - 1, 0)).tolist()
        return float(third / max(first, 1))

    def marks(self, count: int) -> Floats:
        onset = cover(self.breath[:, 0], self.breath[:, 0] + 1, count).astype(np.float64)
        marks: Floats = self._loadings.T @ np.array([lagged(onset, place) for place in range(_BREATHS)])
        return marks

    def touched(self, count: int) -> Flags:
        return cover(self.breath[:, 0], self.breath[:, -1] + 1, count)

    def weight(self, count: int) -> Floats:
        weight = np.where(self.touched(count), 0.0, 1.0)
        weight[self.breath[self.present]] = 1 / np.diag(self._covariance)[np.nonzero(self.present)[1]]
        return weight

    def decorrelate(self, table: Floats, used: Indices) -> None:
        """In place, for a table with a column for each of the `used` breaths."""
        sd = np.sqrt(np.diag(self._covariance))
        whitening = np.linalg.inv(np.linalg.cholesky(self._covariance / np.outer(sd, sd)))
        columns = np.searchsorted(used, self.breath).clip(0, len(used) - 1)
        table[:, columns[self.present]] = (table[:, columns] @ whitening.T)[:, self.present]

    def learned_from(self, residual: Floats, noise_sd: float) -> "Surges":
        errors = residual[self.breath] * self.present / noise_sd
        free, later = errors[:, :_FREE_BREATHS], errors[:, _FREE_BREATHS:]
        root_counts = np.sqrt(self.present[:, :_FREE_BREATHS].sum(axis=0) + _PRIOR_SURGES)
        covariance = free.T @ free + _PRIOR_SURGES * _PRIOR_COVARIANCE / noise_sd**2
        covariance /= np.outer(root_counts, root_counts)
        covariance += np.diag(np.maximum(1 - np.diag(covariance), 0.3))
        fading = free[:, -1] @ later / (free[:, -1] ** 2 @ self.present[:, _FREE_BREATHS:] + 1e-9)
        return Surges(self.breath, self.present, covariance, fading.clip(0, 1))
