"""What the beat detector learns from."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from sleepward_ecg.offline.records import Record, Rhythm
from sleepward_ecg.training.augment import Dice, TimeMap, noise, normalised, replayed, stretch_of_window
from sleepward_ecg.training.banks import CROP_S, SignalBank, weights_by_person
from sleepward_ecg.training.networks import BEAT_FRAME_HZ, NO_BEAT_S, BeatNet, frame_times_s
from sleepward_ecg.window import RATE_HZ, WINDOW_S

# In frames from the beat. Between the two, either answer is right: a wide complex has no one true moment.
PRESENT_WITHIN = 0.6
ABSENT_BEYOND = 1.3


class BeatTask:
    def __init__(self, records: Sequence[Record], recorded_noise: SignalBank | None, dice: Dice) -> None:
        self._bank = SignalBank(records, weights_by_person(records), dice.device)
        self._noise = recorded_noise
        self._dice = dice

    def loss(self, network: BeatNet) -> Tensor:
        ecg, offset, is_known = self._draw()
        presence, predicted_offset = network(ecg)
        is_near = offset.abs() < ABSENT_BEYOND
        is_present = offset.abs() < PRESENT_WITHIN
        detection = functional.binary_cross_entropy_with_logits(presence, is_present.float(), reduction="none")
        timing = functional.smooth_l1_loss(predicted_offset, offset, reduction="none", beta=0.05)
        return ((detection * (is_present | ~is_near) + 0.3 * timing * is_near) * is_known).mean()

    def _draw(self) -> tuple[Tensor, Tensor, Tensor]:
        """Windows, each frame's distance from the nearest beat, and whether the frame is annotated."""
        dice = self._dice
        # The fast end is an infant's heart.
        speed = torch.where(dice.chance(0.15), dice.uniform(1.3, 1.85), dice.log_uniform(0.7, 1.35))
        crops = self._bank.draw(WINDOW_S * speed[:, 0], lead_mixing=0.8)
        crop, beats_s = self._reshaped(crops.ecg, crops.beats_s)
        time_map = TimeMap.irregular(beats_s, speed, dice.chance(0.3), dice)
        ecg = replayed(crop, time_map, dice)

        level = dice.log_uniform(0.004, 0.25) + dice.chance(0.3) * dice.uniform(0, 0.4) * stretch_of_window(dice, 1, 12)
        is_off = dice.chance(0.06) | (dice.chance(0.12) & stretch_of_window(dice, 3, 25))
        fading = torch.where(dice.chance(0.25) & stretch_of_window(dice, 2, 20), dice.log_uniform(0.15, 3), 1)
        lead_off = noise(self._noise, dice) * dice.log_uniform(0.005, 2) * dice.chance(0.7)
        ecg = torch.where(is_off, lead_off, fading * (ecg + level * noise(self._noise, dice)))

        frames_s = frame_times_s(BEAT_FRAME_HZ, dice.device).expand(dice.rows, -1)
        offset = _to_nearest(frames_s, time_map.to_window_s(beats_s)) * BEAT_FRAME_HZ
        offset = torch.where(is_off.reshape(*frames_s.shape, -1).any(dim=2), NO_BEAT_S, offset)
        is_known = crops.rhythm.gather(1, time_map.to_crop_s(frames_s).long()) != Rhythm.VENTRICULAR_FLUTTER
        return normalised(ecg), offset, is_known

    def _reshaped(self, crop: Tensor, beats_s: Tensor) -> tuple[Tensor, Tensor]:
        """Makes T waves taller, and wipes out some beats but for their P waves, as heart block does."""
        dice = self._dice
        in_a_row = (beats_s - dice.uniform(0, WINDOW_S)).abs() < dice.uniform(1, 10)
        is_blocked = dice.chance(0.25) & torch.where(dice.chance(0.5), in_a_row, dice.chance(0.2, beats_s.shape[1]))
        blocked_s = torch.where(is_blocked, beats_s, NO_BEAT_S).sort().values
        kept_s = torch.where(is_blocked, NO_BEAT_S, beats_s).sort().values
        times_s = (torch.arange(CROP_S * RATE_HZ, device=dice.device) / RATE_HZ).expand(dice.rows, -1)
        wiped = ((0.3 - _to_nearest(times_s - 0.18, blocked_s).abs()) / 0.03).clamp(0, 1)
        spared = ((0.15 - _to_nearest(times_s, kept_s).abs()) / 0.03).clamp(0, 1)
        t_waves = ((0.2 - _to_nearest(times_s - 0.29, kept_s).abs()) / 0.12).clamp(0, 1)
        taller = 1 + dice.chance(0.25) * dice.uniform(0, 3) * t_waves * (1 - spared)
        return crop * taller * (1 - 0.999 * wiped * (1 - spared)), kept_s


def _to_nearest(times_s: Tensor, beats_s: Tensor) -> Tensor:
    after = torch.searchsorted(beats_s.contiguous(), times_s.contiguous()).clamp(1, beats_s.shape[1] - 1)
    back_s, ahead_s = beats_s.gather(1, after - 1) - times_s, beats_s.gather(1, after) - times_s
    return torch.where(back_s.abs() < ahead_s.abs(), back_s, ahead_s)
