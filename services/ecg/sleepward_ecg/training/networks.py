"""The beat detector, the RR-interval network, and the rhythm network that merges it with the paper's two branches."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sleepward_ecg.model import BEAT_THRESHOLD
from sleepward_ecg.training.layers import Residual, as_image, compress, downsampling
from sleepward_ecg.window import CLASSES, RATE_HZ, WINDOW_S

BEAT_FRAME_HZ = 12
RHYTHM_FRAME_HZ = 2
MAX_BEATS = 104
NO_BEAT_S = 1000.0  # Pads a window's beat times.
INTERVAL_CHANNELS = 32
BRANCHES = ("waveform", "spectrogram", "intervals")


def frame_times_s(frame_hz: int, device: torch.device) -> Tensor:
    return (torch.arange(WINDOW_S * frame_hz, device=device) + 0.5) / frame_hz


class BeatNet(nn.Module):
    """For each frame, whether a QRS complex lies in it and how many frames from its middle."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            downsampling(1, 16, 16, 4, nn.ReLU),
            downsampling(16, 32, 4, 2, nn.ReLU),
            Residual(32, 3, (1, 2), nn.ReLU),
            Residual(32, 3, (4, 8), nn.ReLU),
            Residual(32, 3, (1,), nn.ReLU),
        )
        self.head = nn.Conv2d(32, 2, 1)

    def forward(self, ecg: Tensor) -> tuple[Tensor, Tensor]:
        output = self.head(self.body(as_image(compress(ecg)))).float()
        return output[:, 0, 0], output[:, 1, 0]

    def detect(self, ecg: Tensor) -> tuple[Tensor, Tensor]:
        """A time and a confidence for each frame. Only a frame that outdoes its neighbours keeps its confidence."""
        presence, offset = self(ecg)
        # The ramp breaks ties.
        ranked = presence + torch.linspace(0, 0.004, presence.shape[1], device=ecg.device)
        is_peak = ranked >= functional.max_pool1d(ranked[:, None], 5, 1, 2)[:, 0]
        beat_s = frame_times_s(BEAT_FRAME_HZ, ecg.device) + offset.clamp(-1.2, 1.2) / BEAT_FRAME_HZ
        return beat_s, presence.sigmoid() * is_peak


def beat_list(beat_s: Tensor, confidence: Tensor) -> Tensor:
    """The first MAX_BEATS beats in order, padded with NO_BEAT_S."""
    return torch.where(confidence > BEAT_THRESHOLD, beat_s, NO_BEAT_S).topk(MAX_BEATS, largest=False).values


class IntervalNet(nn.Module):
    """For each RR interval: features, the log odds of AF, and the log odds that it ends in an ectopic beat."""

    def __init__(self) -> None:
        super().__init__()
        channels = INTERVAL_CHANNELS
        self.stem = nn.Conv2d(4, channels, (1, 5), padding=(0, 2))
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, channels, (1, 3), padding=(0, dilation), dilation=(1, dilation))
            for dilation in (1, 2, 1, 4, 8, 16, 2)
        )
        self.head = nn.Conv2d(channels, 2, 1)

    def forward(self, beats_s: Tensor) -> tuple[Tensor, Tensor]:
        is_real = (beats_s[:, 1:] < NO_BEAT_S).float()
        log_rr = (beats_s[:, 1:] - beats_s[:, :-1]).clamp(0.2, 4.0).log()
        change = functional.pad(log_rr[:, 1:] - log_rr[:, :-1], (1, 0))
        inputs = torch.stack([is_real, 2 * log_rr, 3 * change, (15 * change).tanh()], dim=1)
        mask = as_image(is_real)
        features = self.stem(inputs[:, :, None] * mask).relu() * mask
        for layer in self.layers:
            features = (features + layer(features)).relu() * mask
        return features, self.head(features).float()

    def by_frame(self, beats_s: Tensor) -> Tensor:
        """Each frame gets the interval that it lies in, or the nearest: the two log odds, then the features."""
        features, logits = self(beats_s)
        frames_s = frame_times_s(RHYTHM_FRAME_HZ, beats_s.device)
        is_real = beats_s[:, 2:, None] < NO_BEAT_S
        interval = ((beats_s[:, 1:-1, None] < frames_s) & is_real).float().sum(dim=1).long()
        values = torch.cat([logits, features.float()], dim=1)[:, :, 0]
        return values.gather(2, interval[:, None].expand(-1, values.shape[1], -1))[:, :, None]


class Spectrogram(nn.Module):
    """Log power from 2 to 32 Hz, eight times a second. A fixed convolution, as that exports everywhere."""

    BINS = 16
    kernels: Tensor

    def __init__(self) -> None:
        super().__init__()
        width = RATE_HZ // 2
        phase = 2 * torch.pi * torch.outer(torch.arange(1, self.BINS + 1), torch.arange(width)) / width
        kernels = torch.cat([phase.cos(), phase.sin()]) * torch.hann_window(width)
        self.register_buffer("kernels", kernels[:, None, None], persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        hop = RATE_HZ // 8
        parts = functional.conv2d(image, self.kernels, stride=(1, hop), padding=(0, (RATE_HZ // 2 - hop) // 2))
        cosine, sine = (parts * parts).chunk(2, dim=1)
        return (cosine + sine + 0.02).log()


class RhythmLogits(NamedTuple):
    classes: Tensor
    af_by_second: Tensor


class RhythmNet(nn.Module):
    def __init__(self, branches: tuple[str, ...] = BRANCHES, width: int = 1) -> None:
        super().__init__()
        c16, c32, c48, c64 = (channels * width for channels in (16, 32, 48, 64))
        self.signal_branches = nn.ModuleList()
        merged = 0
        if "waveform" in branches:
            merged += c64
            self.signal_branches.append(
                nn.Sequential(
                    downsampling(1, c16, 15, 3, nn.ReLU),
                    downsampling(c16, c32, 6, 2, nn.ReLU),
                    Residual(c32, 3, (1, 1), nn.ReLU),
                    downsampling(c32, c48, 4, 2, nn.ReLU),
                    Residual(c48, 3, (1, 2), nn.ReLU),
                    downsampling(c48, c64, 4, 2, nn.ReLU),
                    Residual(c64, 3, (1, 2), nn.ReLU),
                    downsampling(c64, c64, 2, 2, nn.ReLU),
                )
            )
        if "spectrogram" in branches:
            merged += c32
            self.signal_branches.append(
                nn.Sequential(
                    Spectrogram(),
                    downsampling(Spectrogram.BINS, c32, 4, 2, nn.SELU),
                    Residual(c32, 3, (1, 2), nn.SELU),
                    downsampling(c32, c32, 2, 2, nn.SELU),
                )
            )
        self.uses_intervals = "intervals" in branches
        self.interval_norm = nn.BatchNorm2d(INTERVAL_CHANNELS + 2)
        merged += (INTERVAL_CHANNELS + 2) * self.uses_intervals
        self.merge = nn.Sequential(
            downsampling(merged, c64, 1, 1, nn.SELU),
            Residual(c64, 3, (1, 2), nn.ReLU),
            Residual(c64, 3, (4, 8), nn.ReLU),
        )
        self.classifier = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(2 * c64, c64), nn.SELU(), nn.Linear(c64, len(CLASSES))
        )
        self.af_head = nn.Conv2d(c64, 1, (1, RHYTHM_FRAME_HZ), (1, RHYTHM_FRAME_HZ))

    def forward(self, ecg: Tensor, intervals: Tensor) -> RhythmLogits:
        image = as_image(compress(ecg))
        branches = [branch(image) for branch in self.signal_branches]
        if self.uses_intervals:
            branches.append(self.interval_norm(intervals))
        frames = self.merge(torch.cat(branches, dim=1))
        has_signal = (ecg.abs().reshape(len(ecg), WINDOW_S * RHYTHM_FRAME_HZ, -1).amax(dim=2) > 0).float()[:, None]
        seen = frames[:, :, 0] * has_signal
        pooled = torch.cat([seen.sum(dim=2) / has_signal.sum(dim=2).clamp(min=1.0), seen.amax(dim=2)], dim=1)
        return RhythmLogits(self.classifier(pooled).float(), self.af_head(frames)[:, 0, 0].float())


class FrontEnd(nn.Module):
    """The two networks that learn from beat annotations, and stay fixed while the rhythm network learns."""

    def __init__(self) -> None:
        super().__init__()
        self.beats = BeatNet()
        self.intervals = IntervalNet()

    def forward(self, ecg: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        beat_s, confidence = self.beats.detect(ecg)
        return beat_s, confidence, self.intervals.by_frame(beat_list(beat_s, confidence))


class EcgNet(nn.Module):
    """All that is exported."""

    INTERVAL_SHARE = 0.33
    temperature: Tensor

    def __init__(self, front_end: FrontEnd, rhythm: RhythmNet) -> None:
        super().__init__()
        self.front_end = front_end
        self.rhythm = rhythm
        self.register_buffer("temperature", torch.tensor(1.0))

    def forward(self, ecg: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        beat_s, confidence, intervals = self.front_end(ecg)
        logits = self.rhythm(ecg, intervals)
        # The interval network keeps a vote of its own: it has seen far more ectopy than the waveform branch.
        interval_af = intervals[:, 0, 0].unflatten(1, (WINDOW_S, RHYTHM_FRAME_HZ)).mean(dim=2)
        af_evidence = torch.lerp(logits.af_by_second, interval_af, self.INTERVAL_SHARE * self.rhythm.uses_intervals)
        return beat_s, confidence, (logits.classes / self.temperature).softmax(dim=1), af_evidence
