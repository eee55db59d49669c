"""A cohort's switching autoregression: inference, and fitting by maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sleepward_loopgain.arrays import Floats
from sleepward_loopgain.models.markov import Posterior, infer_modes, sticky_transition
from sleepward_loopgain.phenotypes.dynamics import Dynamics, equations

_EM_STEPS = 20
_STARTS = 3
_STAY_PRIOR = 20
_RIDGE = 1e-3


@dataclass(frozen=True)
class Modes:
    errors: Floats  # By mode, equation and term: the weights that turn a breath's terms into its prediction error.
    log_variances: Floats  # By mode and equation.
    transition: Floats

    def infer(self, night: Dynamics) -> Posterior:
        precision = np.einsum("me,mei,mej->mij", np.exp(-self.log_variances), self.errors, self.errors)
        squares = np.tensordot(night.grams, precision, ((1, 2), (1, 2)))
        breaths = night.grams[:, 0, :1]
        return infer_modes(-0.5 * (squares + breaths * self.log_variances.sum(axis=1)), self.transition)

    def occupancy(self, night: Dynamics) -> Floats:
        """The share of the night in each mode."""
        shares: Floats = self.infer(night).modes.mean(axis=0)
        return shares


def fit_modes(nights: Sequence[Dynamics], count: int, rng: np.random.Generator) -> Modes:
    """The likeliest of a few runs of expectation-maximisation, each started from its own random nights."""
    fits = []
    for _ in range(_STARTS):
        chosen = rng.choice(len(nights), count, replace=len(nights) < count)
        modes = _maximise(np.array([nights[n].grams.sum(axis=0) for n in chosen]), np.ones((count, count)), nights[0])
        for _ in range(_EM_STEPS):
            posteriors = [modes.infer(night) for night in nights]
            grams = np.sum(
                [np.tensordot(p.modes.T, n.grams, 1) for p, n in zip(posteriors, nights, strict=True)], axis=0
            )
            modes = _maximise(grams, np.sum([p.switches for p in posteriors], axis=0), nights[0])
        fits.append((sum(p.log_likelihood for p in posteriors), modes))
    return max(fits, key=lambda fit: fit[0])[1]


def _maximise(grams: Floats, switches: Floats, example: Dynamics) -> Modes:
    """Least squares for each mode, from its weighted sums of products."""
    targets, free = equations(with_co2=example.has_co2)
    grams = grams + _RIDGE * np.eye(grams.shape[1])
    errors = np.tile(targets, (len(grams), 1, 1))
    for equation, terms in enumerate(free):
        products = (grams[:, terms] @ targets[equation])[:, :, None]
        errors[:, equation, terms] = -np.linalg.solve(grams[:, terms][:, :, terms], products)[:, :, 0]
    variances = np.einsum("mei,mij,mej->me", errors, grams, errors) / grams[:, 0, :1]
    return Modes(errors, np.log(variances), sticky_transition(switches, _STAY_PRIOR))
