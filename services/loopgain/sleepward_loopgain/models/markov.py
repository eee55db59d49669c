"""Forward-backward inference for a Markov chain of modes."""

from dataclasses import dataclass

import numpy as np

from sleepward_loopgain.arrays import Floats


@dataclass(frozen=True)
class Posterior:
    modes: Floats  # A row for each step: the probability of each mode.
    switches: Floats  # The expected count of each transition.
    log_likelihood: float


def infer_modes(log_evidence: Floats, transition: Floats) -> Posterior:
    """All modes are equally likely before the first step. Every transition must be possible."""
    peak = log_evidence.max(axis=1, keepdims=True)
    evidence = np.exp(log_evidence - peak)
    steps = transition * evidence[:, None, :]
    uniform = np.full((1, len(transition)), 1 / len(transition))
    forward = _normalised(_running_products(steps).sum(axis=1))
    backward = np.vstack([_running_products(steps[:0:-1].transpose(0, 2, 1)).sum(axis=1)[::-1], uniform])
    before = np.vstack([uniform, forward[:-1]])
    pairs = before[:, :, None] * steps * backward[:, None, :]
    pairs /= pairs.sum(axis=(1, 2), keepdims=True)
    log_likelihood = np.log((before @ transition * evidence).sum(axis=1)).sum() + peak.sum()
    return Posterior(pairs.sum(axis=1), pairs[1:].sum(axis=0), float(log_likelihood))


def sticky_transition(switches: Floats, stay_prior: float) -> Floats:
    return _normalised(switches + 0.1 + stay_prior * np.eye(len(switches)))


def _normalised(rows: Floats) -> Floats:
    shares: Floats = rows / rows.sum(axis=1, keepdims=True)
    return shares


def _running_products(matrices: Floats) -> Floats:
    """Up to scale. Doubling the span in each round takes a dozen array operations in place of one for each step."""
    products, span = matrices.copy(), 1
    while span < len(products):
        joined = products[:-span] @ products[span:]
        products[span:] = joined / np.einsum("tij->t", joined)[:, None, None]
        span *= 2
    return products
