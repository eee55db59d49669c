"""The streaming half: beats, signal levels and rhythm evidence from a window that slides by one epoch."""

import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from sleepward_ecg.model import EcgModel, Reading
from sleepward_ecg.window import CLASSES, MIN_RATE_HZ, RATE_HZ, WINDOW_S, condition, flat_samples
from sleepward_shared.analyser import Epoch
from sleepward_shared.signals import Channel, Role, Samples

EPOCH_S = 30
MARGIN_S = (WINDOW_S - EPOCH_S) // 2
REFRACTORY_S = 0.2
_PARTS_PER_S = 5


class EcgState(msgspec.Struct):
    raw: Samples  # The window that ends at `end_s`.
    end_s: int = 0
    reported_s: int = 0
    last_beat_s: float = -1.0


class EcgFeatures(msgspec.Struct, frozen=True):
    beat_s: NDArray[np.float64]
    beat_confidence: NDArray[np.float32]
    window_start_s: NDArray[np.int64]
    window_probabilities: NDArray[np.float32]
    # The rest have one value for each second.
    af_evidence: NDArray[np.float32]
    missing: NDArray[np.bool_]
    flat: NDArray[np.bool_]
    peak: NDArray[np.float32]  # Of the conditioned signal.
    baseline: NDArray[np.float32]  # The raw mean.
    roughness: NDArray[np.float32]  # The mean step between raw samples, which hum and hiss raise.
    # The noise between the waves. A night that began under an earlier release lacks it for its first seconds.
    hiss: NDArray[np.float32] = msgspec.field(default_factory=lambda: np.empty(0, np.float32))


def no_features() -> EcgFeatures:
    values, flags = np.empty(0, np.float32), np.empty(0, np.bool_)
    probabilities = np.empty((0, len(CLASSES)), np.float32)
    starts = np.empty(0, np.int64)
    return EcgFeatures(np.empty(0), values, starts, probabilities, values, flags, flags, values, values, values)


class EcgExtractor:
    """Reports each window's middle, so that every beat is seen with MARGIN_S of signal on both sides."""

    def __init__(self, model: EcgModel, channel: Channel, state: EcgState | None) -> None:
        self._model = model
        self._channel = channel
        edges = np.round(np.arange(WINDOW_S + 1) * channel.rate_hz).astype(np.intp)
        self._second_starts, self._second_lengths = edges[:-1], np.diff(edges)
        edges = np.round(np.arange(WINDOW_S * _PARTS_PER_S + 1) * channel.rate_hz / _PARTS_PER_S).astype(np.intp)
        self._part_starts, self._part_lengths = edges[:-1], np.diff(edges)
        self.state = state or EcgState(np.full(round(WINDOW_S * channel.rate_hz), np.nan, np.float32))

    def feed(self, epoch: Epoch) -> EcgFeatures:
        state, end_s = self.state, math.floor(epoch.end_s)
        if self._channel.rate_hz < MIN_RATE_HZ:
            return no_features()
        whole_seconds = epoch.samples[Role.ECG][: self._channel.index_at(end_s) - self._channel.index_at(epoch.start_s)]
        state.raw = np.concatenate([state.raw, whole_seconds])[-len(state.raw) :]
        state.end_s = end_s
        return self._report_until(end_s - MARGIN_S, starts_window=True)

    def finish(self) -> EcgFeatures:
        return self._report_until(self.state.end_s, starts_window=self.state.reported_s == 0)

    def _report_until(self, until_s: int, *, starts_window: bool) -> EcgFeatures:
        state, rate_hz = self.state, self._channel.rate_hz
        if until_s <= state.reported_s:
            return no_features()
        missing, flat = ~np.isfinite(state.raw), flat_samples(state.raw, rate_hz)
        window = condition(state.raw, rate_hz, missing | flat)
        reading = self._model.read(window)
        origin_s = state.end_s - WINDOW_S
        seconds = slice(state.reported_s - origin_s, until_s - origin_s)
        recorded = np.where(missing, 0, state.raw)
        windows = int(starts_window)
        features = EcgFeatures(
            *self._take_new_beats(reading, origin_s, until_s),
            window_start_s=np.full(windows, state.reported_s, np.int64),
            window_probabilities=reading.probabilities[None][:windows],
            af_evidence=reading.af_evidence[seconds],
            missing=np.logical_or.reduceat(missing, self._second_starts)[seconds],
            flat=np.logical_or.reduceat(flat, self._second_starts)[seconds],
            peak=np.abs(window).reshape(WINDOW_S, RATE_HZ).max(axis=1)[seconds],
            baseline=self._mean_by_second(recorded)[seconds],
            roughness=self._mean_by_second(np.abs(np.diff(recorded)))[seconds],
            hiss=self._quietest_by_second(np.abs(np.diff(recorded, 2)))[seconds],
        )
        state.reported_s = until_s
        return features

    def _mean_by_second(self, values: Samples) -> Samples:
        return (np.add.reduceat(values, self._second_starts) / self._second_lengths).astype(np.float32)

    def _quietest_by_second(self, values: Samples) -> Samples:
        means = np.add.reduceat(values, self._part_starts) / self._part_lengths
        quietest: Samples = means.reshape(WINDOW_S, _PARTS_PER_S).min(axis=1).astype(np.float32)
        return quietest

    def _take_new_beats(
        self, reading: Reading, origin_s: int, until_s: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        state = self.state
        beat_s = reading.beat_s.astype(np.float64) + origin_s
        # Two windows may place a beat on either side of their border: look back a little, but take it once.
        from_s = max(0, state.reported_s - REFRACTORY_S, state.last_beat_s + REFRACTORY_S)
        new = (beat_s >= from_s) & (beat_s < until_s)
        if new.any():
            state.last_beat_s = float(beat_s[new][-1])
        return beat_s[new], reading.beat_confidence[new]
