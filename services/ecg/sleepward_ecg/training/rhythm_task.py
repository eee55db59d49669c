"""What the rhythm network learns from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from sleepward_ecg.offline.records import Record, Rhythm
from sleepward_ecg.training.augment import Dice, TimeMap, noise, normalised, replayed, stretch_of_window
from sleepward_ecg.training.banks import NO_LABEL, Crops, SignalBank, weights_by_person
from sleepward_ecg.training.networks import FrontEnd, RhythmLogits, RhythmNet, beat_list, frame_times_s
from sleepward_ecg.window import AF, CLASSES, NOISE, NORMAL, RATE_HZ, WINDOW_S, WINDOW_SAMPLES

CLASS_WEIGHTS = (1.0, 1.5, 1.3, 1.3)
LONG_RECORD_SHARE = 0.16
RETIMED_SHARE = 0.12
JOINED_SHARE = 0.07
PURE_NOISE_SHARE = 0.02
TEACHER_SHARE = 0.7


class Batch(NamedTuple):
    ecg: Tensor
    allowed: Tensor  # The classes that count as right: rhythm annotations do not tell normal from other.
    rhythm: Tensor  # For each second.


class RhythmTask:
    def __init__(
        self, records: Sequence[Record], recorded_noise: SignalBank | None, front_end: FrontEnd, dice: Dice
    ) -> None:
        self._noise, self._front_end, self._dice = recorded_noise, front_end, dice
        short = [record for record in records if record.label is not None]
        long = [record for record in records if record.label is None]
        plain = [record for record in short if record.label in (NORMAL, AF)]
        self._parts: list[Callable[[], Batch]] = []
        rows_left = dice.rows
        if long:
            long_bank = SignalBank(long, weights_by_person(long), dice.device)
            long_dice = replace(dice, rows=round(LONG_RECORD_SHARE * dice.rows) if short else dice.rows)
            self._parts.append(lambda: self._recorded(long_bank, long_dice, max_speed=1.3, max_noise=0.25))
            rows_left -= long_dice.rows
        if plain:
            plain_bank = SignalBank(plain, [3 if record.label == AF else 1 for record in plain], dice.device)
            plain_dice = replace(dice, rows=round(RETIMED_SHARE * dice.rows))
            self._parts.append(lambda: self._retimed(plain_bank, plain_dice))
            rows_left -= plain_dice.rows
        if short:
            short_bank = SignalBank(short, [CLASS_WEIGHTS[record.label or 0] for record in short], dice.device)
            short_dice = replace(dice, rows=rows_left)
            # The rate is part of these labels, so it may change only a little.
            self._parts.append(lambda: self._recorded(short_bank, short_dice, max_speed=1.07, max_noise=0.08))

    def loss(self, network: RhythmNet, teachers: Sequence[RhythmNet] = ()) -> Tensor:
        with torch.no_grad():
            ecg, allowed, rhythm = self._draw()
            _, _, intervals = self._front_end(ecg)
            taught: list[RhythmLogits] = [teacher(ecg, intervals) for teacher in teachers]
        logits: RhythmLogits = network(ecg, intervals)
        log_probabilities = logits.classes.log_softmax(dim=1)
        class_loss = -log_probabilities.masked_fill(~allowed, -1e4).logsumexp(dim=1)
        af_target = (rhythm == Rhythm.AF).float()
        if taught:
            soft = torch.stack([each.classes.softmax(dim=1) for each in taught]).mean(dim=0)
            class_loss = torch.lerp(class_loss, -(soft * log_probabilities).sum(dim=1), TEACHER_SHARE)
            soft_af = torch.stack([each.af_by_second.sigmoid() for each in taught]).mean(dim=0)
            af_target = torch.lerp(af_target, soft_af, TEACHER_SHARE)
        af_loss = functional.binary_cross_entropy_with_logits(logits.af_by_second, af_target, reduction="none")
        is_known = (rhythm <= Rhythm.AF) & (ecg.reshape(len(ecg), WINDOW_S, -1) != 0).all(dim=2)
        return class_loss.mean() + (af_loss * is_known).mean()

    def _draw(self) -> Batch:
        dice = self._dice
        ecg, allowed, rhythm = map(torch.cat, zip(*(part() for part in self._parts), strict=True))
        # Few records hold an onset of AF, so some are made by joining two windows.
        is_joined = dice.chance(JOINED_SHARE)
        from_next = is_joined & (frame_times_s(1, dice.device) > dice.uniform(3, WINDOW_S - 3))
        ecg = torch.where(from_next.repeat_interleave(RATE_HZ, dim=1), ecg.roll(1, 0), ecg)
        rhythm, allowed = torch.where(from_next, rhythm.roll(1, 0), rhythm), allowed | is_joined
        is_noise = dice.chance(PURE_NOISE_SHARE)
        ecg = torch.where(is_noise, noise(self._noise, dice), ecg)
        ecg *= ~(dice.chance(0.15) & stretch_of_window(dice, 0.5, 4))
        allowed = torch.where(is_noise, torch.arange(len(CLASSES), device=dice.device) == NOISE, allowed)
        return Batch(normalised(ecg) * dice.log_uniform(0.8, 1.25), allowed, rhythm * ~is_noise)

    def _recorded(self, bank: SignalBank, dice: Dice, max_speed: float, max_noise: float) -> Batch:
        speed = dice.log_uniform(1 / max_speed, max_speed)
        return self._rendered(bank.draw(WINDOW_S * speed[:, 0]), TimeMap.steady(speed), dice, max_noise)

    def _retimed(self, bank: SignalBank, dice: Dice) -> Batch:
        """Sinus and AF beats at the same irregular times, so that only the P waves tell them apart."""
        crops = bank.draw(torch.full((dice.rows,), WINDOW_S, device=dice.device))
        beats_s = beat_list(*self._front_end.beats.detect(crops.ecg[:, :WINDOW_SAMPLES]))
        speed = dice.log_uniform(0.95, 1.35)
        time_map = TimeMap.irregular(beats_s, speed, torch.ones_like(speed), dice)
        label = torch.where(crops.label == AF, AF, NO_LABEL)
        return self._rendered(replace(crops, label=label), time_map, dice, max_noise=0.08)

    def _rendered(self, crops: Crops, time_map: TimeMap, dice: Dice, max_noise: float) -> Batch:
        ecg = replayed(crops.ecg, time_map, dice)
        level = dice.chance(0.6) * dice.log_uniform(0.005, max_noise)
        ecg += level * noise(self._noise, dice) * (ecg != 0)
        rhythm = crops.rhythm.gather(1, time_map.to_crop_s(frame_times_s(1, dice.device)[None]).long())
        classes = torch.arange(len(CLASSES), device=dice.device)
        may_be_af = (rhythm != Rhythm.NOT_AF).any(dim=1, keepdim=True)
        must_be_af = (rhythm == Rhythm.AF).all(dim=1, keepdim=True)
        annotated = torch.where(classes == AF, may_be_af, (classes != NOISE) & ~must_be_af)
        label = crops.label[:, None]
        return Batch(ecg, torch.where(label == NO_LABEL, annotated, classes == label), rhythm)
