"""Trains a phenotype model on a lab's labelled nights, and cross-validates it by person."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from sleepward_loopgain.phenotypes.cohort import FOLDS, require_enough_people
from sleepward_loopgain.phenotypes.dynamics import Dynamics
from sleepward_loopgain.phenotypes.model import Card, Classifier, PhenotypeModel, Population
from sleepward_loopgain.phenotypes.modes import fit_modes
from sleepward_loopgain.phenotypes.network import fit_classifiers
from sleepward_shared.modelling.folds import folds_by_person, held_out


@dataclass(frozen=True)
class LabelledNight:
    dynamics: Dynamics
    label: str
    person: str


def fit(nights: Sequence[LabelledNight], labels: Sequence[str], modes: int, seed: int) -> tuple[Classifier, Classifier]:
    """By maximum likelihood, and by outcome."""
    dynamics = [night.dynamics for night in nights]
    start = fit_modes(dynamics, modes, np.random.default_rng(seed))
    return fit_classifiers(start, dynamics, np.array([labels.index(night.label) for night in nights]), len(labels))


def count_right(classifier: Classifier, nights: Sequence[LabelledNight], labels: Sequence[str]) -> int:
    return sum(labels[int(classifier.probabilities(night.dynamics).argmax())] == night.label for night in nights)


def train(nights: Sequence[LabelledNight], *, name: str, modes: int, seed: int, simulated: bool) -> PhenotypeModel:
    given, people = [night.label for night in nights], [night.person for night in nights]
    require_enough_people(given, people)
    labels = sorted(set(given))
    right = np.zeros(2)
    for tested in held_out(folds_by_person(np.array(people), np.array(given), FOLDS, seed)):
        classifiers = fit(list(compress(nights, ~tested)), labels, modes, seed)
        right += [count_right(classifier, list(compress(nights, tested)), labels) for classifier in classifiers]
    by_likelihood, by_outcome = (right / len(nights)).round(3).tolist()
    _, final = fit(nights, labels, modes, seed)
    return PhenotypeModel(
        format="sleepward-phenotypes",
        version=1,
        name=name,
        card=Card(
            nights=len(nights),
            people=len(set(people)),
            folds=FOLDS,
            accuracy=by_outcome,
            maximum_likelihood_accuracy=by_likelihood,
            commonest_label_share=round(max(map(given.count, labels)) / len(nights), 3),
            simulated=simulated,
        ),
        labels=tuple(labels),
        populations=tuple(sorted({Population.of(night.dynamics) for night in nights})),
        uses_co2=nights[0].dynamics.has_co2,
        errors=final.modes.errors.tolist(),
        log_variances=final.modes.log_variances.tolist(),
        transition=final.modes.transition.tolist(),
        weights=final.weights.tolist(),
    )


def card_text(model: PhenotypeModel, command: str) -> str:
    card = model.card
    groups = "; ".join(
        f"{'children' if p.is_child else 'adults'}, {'on therapy' if p.on_therapy else 'untreated'}, "
        f"{'pressure or flow sensor' if p.proportional else 'thermistor or belts'}"
        for p in model.populations
    )
    return f"""# {model.name}

- **Data:** {card.nights} nights of {card.people} people{", some or all simulated" * card.simulated}, with the labels \
{", ".join(model.labels)}.
- **Population:** {groups}. Other nights get no prediction.
- **Method:** a switching autoregression of ventilation{" and end-tidal CO2" * model.uses_co2} with \
{len(model.transition)} modes, fitted by maximum likelihood and then trained by outcome under a softmax classifier.
- **Held-out accuracy,** in {card.folds} folds by person: {card.accuracy:.2f}. With the modes left at maximum \
likelihood: {card.maximum_likelihood_accuracy:.2f}. Always answering the commonest label: \
{card.commonest_label_share:.2f}.
- **Command:** `{command}`
"""
