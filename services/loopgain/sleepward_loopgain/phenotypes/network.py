"""The switching model's inference unrolled as a network under a classifier (after Nemati, Lehman and Adams 2013)."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from sleepward_loopgain.arrays import Indices
from sleepward_loopgain.phenotypes.dynamics import Dynamics, equations
from sleepward_loopgain.phenotypes.model import Classifier
from sleepward_loopgain.phenotypes.modes import Modes

_STEPS = 150
_CLASSIFIER_RATE = 0.3
_DYNAMICS_RATE = 0.01
_WEIGHT_PENALTY = 0.02  # For each night, as in a Gaussian prior with a standard deviation of five.
_ANCHOR_PENALTY = 0.5  # Keeps a small cohort from pulling the modes far from the likely ones.


class SwitchingNetwork(torch.nn.Module):
    def __init__(self, start: Modes, labels: int) -> None:
        super().__init__()
        self._start = torch.tensor(start.errors)
        self._free = torch.tensor(equations(with_co2=start.errors.shape[1] == 2)[1])
        self.change = torch.nn.Parameter(torch.zeros_like(self._start))
        self.log_variances = torch.nn.Parameter(torch.tensor(start.log_variances))
        self.transition_logits = torch.nn.Parameter(torch.tensor(start.transition).log())
        self.weights = torch.nn.Parameter(torch.zeros(len(start.errors), labels, dtype=torch.float64))

    @property
    def errors(self) -> torch.Tensor:
        return self._start + self.change * self._free

    def forward(self, grams: torch.Tensor) -> torch.Tensor:
        """Each night's share in each mode. `grams` runs by block, then night, and is zero past a night's end."""
        precision = torch.einsum("me,mei,mej->mij", torch.exp(-self.log_variances), self.errors, self.errors)
        breaths = grams[:, :, 0, :1]
        squares = grams.flatten(2) @ precision.flatten(1).T
        evidence = torch.softmax(-0.5 * (squares + breaths * self.log_variances.sum(dim=1)), dim=2).unbind()
        transition = self.transition_logits.softmax(dim=1)

        filtered, later = [torch.ones_like(evidence[0])], [torch.ones_like(evidence[0])]
        for block in evidence:
            filtered.append(_normalised(filtered[-1] @ transition * block))
        for block in evidence[:0:-1]:
            later.append(_normalised((later[-1] * block) @ transition.T))
        smoothed = _normalised(torch.stack(filtered[1:]) * torch.stack(later[::-1]))
        return _normalised((smoothed * (breaths > 0)).sum(dim=0))

    def export(self) -> Classifier:
        parts = (self.errors, self.log_variances, self.transition_logits.softmax(dim=1), self.weights)
        errors, log_variances, transition, weights = (part.detach().numpy().copy() for part in parts)
        return Classifier(Modes(errors, log_variances, transition), weights)


def stack_nights(nights: Sequence[Dynamics]) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence([torch.tensor(night.grams) for night in nights])


def fit_classifiers(
    start: Modes, nights: Sequence[Dynamics], labels: Indices, count: int
) -> tuple[Classifier, Classifier]:
    """A classifier on the modes as they are, and one whose errors were carried back into the modes."""
    grams, targets = stack_nights(nights), torch.tensor(labels)
    # Modes that differ much in their noise leave no doubt about any block, and so no gradient. They get a second start.
    levelled = replace(start, log_variances=start.log_variances * 0 + start.log_variances.mean(axis=0))
    networks = [SwitchingNetwork(modes, count) for modes in (start, levelled)]
    for network in networks:
        _descend(network, grams, targets, through_modes=False)
    by_likelihood = networks[0].export()
    return by_likelihood, min(networks, key=lambda each: _descend(each, grams, targets, through_modes=True)).export()


def _descend(network: SwitchingNetwork, grams: torch.Tensor, targets: torch.Tensor, *, through_modes: bool) -> float:
    """Trains in place, and gives the last loss."""
    optimiser = torch.optim.Adam(
        [
            {"params": [network.weights], "lr": _CLASSIFIER_RATE},
            {"params": [network.change, network.log_variances, network.transition_logits], "lr": _DYNAMICS_RATE},
        ]
    )
    fixed = network(grams).detach()
    for _ in range(_STEPS):
        occupancy = network(grams) if through_modes else fixed
        loss = torch.nn.functional.cross_entropy(occupancy @ network.weights, targets, reduction="sum")
        loss = loss + _WEIGHT_PENALTY * network.weights.square().sum() + _ANCHOR_PENALTY * network.change.square().sum()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    return loss.item()


def _normalised(shares: torch.Tensor) -> torch.Tensor:
    return shares / shares.sum(dim=-1, keepdim=True)
