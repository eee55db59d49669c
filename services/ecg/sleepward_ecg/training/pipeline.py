"""From labelled records to a calibrated network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from sleepward_ecg.offline.records import Record
from sleepward_ecg.training.augment import Dice, normalised
from sleepward_ecg.training.banks import SignalBank
from sleepward_ecg.training.beat_task import BeatTask
from sleepward_ecg.training.interval_task import IntervalTask
from sleepward_ecg.training.loop import Trainer
from sleepward_ecg.training.networks import BRANCHES, EcgNet, FrontEnd, RhythmNet
from sleepward_ecg.training.rhythm_task import RhythmTask
from sleepward_ecg.window import WINDOW_SAMPLES

PEAK_RATE = 5e-3
FINE_TUNING_RATE = 1.5e-3
CALIBRATION_ONE_IN = 25
MIN_CALIBRATION_RECORDS = 100
TEACHER_WIDTH = 2


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    teachers: int = 0
    branches: tuple[str, ...] = BRANCHES


def noise_bank(noise: Sequence[Record], device: torch.device) -> SignalBank | None:
    """Without the last fifth of each record, which is left for tests."""
    heads = [replace(r, leads=r.leads[:, : r.leads.shape[1] * 4 // 5]) for r in noise if r.leads is not None]
    return SignalBank(heads, [1] * len(heads), device) if heads else None


def train_front_end(records: Sequence[Record], noise: SignalBank | None, recipe: Recipe, trainer: Trainer) -> FrontEnd:
    annotated = [record for record in records if record.annotations]
    steps = recipe.steps
    trainer.reseed("front end")
    front_end = FrontEnd()
    with_signal = [record for record in annotated if record.leads is not None]
    beats = BeatTask(with_signal, noise, Dice(recipe.batch // 2, trainer.device))
    trainer.fit("beats", front_end.beats, partial(beats.loss, front_end.beats), steps, 8e-3, 0.02)
    intervals = IntervalTask(annotated, Dice(recipe.batch * 4, trainer.device))
    trainer.fit("intervals", front_end.intervals, partial(intervals.loss, front_end.intervals), steps, PEAK_RATE, 0.02)
    return front_end.eval()


def train_rhythm(
    records: Sequence[Record],
    noise: SignalBank | None,
    front_end: FrontEnd,
    recipe: Recipe,
    trainer: Trainer,
    start: RhythmNet | None = None,
) -> EcgNet:
    """Trains a new rhythm network, or tunes `start` in place."""
    fitting, calibration = _split_off_calibration([record for record in records if record.leads is not None])
    task = RhythmTask(fitting, noise, front_end.to(trainer.device), Dice(recipe.batch, trainer.device))
    teachers = []
    for number in range(recipe.teachers):
        stage = f"teacher-{number + 1}"
        # Teachers that see different things err differently.
        branches = tuple(branch for branch in recipe.branches if number % 2 or branch != "intervals")
        trainer.reseed(stage, "weights")
        teachers.append(teacher := RhythmNet(branches or recipe.branches, TEACHER_WIDTH))
        trainer.fit(stage, teacher, partial(task.loss, teacher), recipe.steps // 3, PEAK_RATE, 0.1)
    trainer.reseed("rhythm", "weights")
    rhythm, rate = (start, FINE_TUNING_RATE) if start else (RhythmNet(recipe.branches), PEAK_RATE)
    trainer.fit("rhythm", rhythm, partial(task.loss, rhythm, teachers), recipe.steps, rate, 0.1)
    network = EcgNet(front_end, rhythm).to(trainer.device)
    if calibration:
        network.temperature.fill_(_best_temperature(network, calibration, trainer.device))
    return network


def _split_off_calibration(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    # By the person's key alone, so that a model and one tuned from it set the same people aside.
    calibration = [r for r in records if r.label is not None and int(r.person, 16) % CALIBRATION_ONE_IN == 0]
    if len(calibration) < MIN_CALIBRATION_RECORDS:
        return list(records), []
    set_aside = {record.person for record in calibration}
    return [record for record in records if record.person not in set_aside], calibration


@torch.no_grad()
def _best_temperature(network: EcgNet, records: Sequence[Record], device: torch.device) -> float:
    windows = np.zeros((len(records), WINDOW_SAMPLES), np.float32)
    for window, record in zip(windows, records, strict=True):
        assert record.leads is not None
        window[: record.leads.shape[1]] = record.leads[0, :WINDOW_SAMPLES]
    _, _, probabilities, _ = network(normalised(torch.as_tensor(windows, device=device)))
    labels = torch.tensor([record.label for record in records], device=device)
    candidates = np.geomspace(0.5, 4, 43).tolist()
    return float(min(candidates, key=lambda t: functional.cross_entropy(probabilities.log() / t, labels).item()))
