"""The plant: how a gas follows ventilation, seen through a noisy sensor.

    gas[n] = memory gas[n - 1] + gains . inputs[n] + disturbance[n]        reading[n] = gas[n] + noise[n]

Least squares on the readings would take the sensor's noise for gas that nothing responds to, and so call the loop more
stable than it is. Here the gas is a hidden state, and the two noises are told apart by maximum likelihood.
"""

import math
from dataclasses import dataclass

import numpy as np

from sleepward_loopgain.arrays import Floats, Response, lagged, robust_sd, running_mean
from sleepward_loopgain.models.series import BreathSeries, NotIdentifiableError, first_order
from sleepward_loopgain.models.tracking import Row

_VENTILATION_LAGS = 3
_TISSUE_LAG_S = 90
_DRIFT_S = 600
_FEWEST_READINGS = 100
_OUTLIER_SD = 5
_MEMORY_LIMITS = (0.02, 0.97)
_LOG_RATIO_LIMITS = (-6, 6)  # Of the disturbance's variance to the sensor's.


@dataclass(frozen=True)
class Plant:
    series: BreathSeries
    readings_mmhg: Floats  # Less their slow drift, and zero where there is none.
    weight: Floats
    memory: float
    variance_ratio: float
    inputs: Floats
    gains: Floats
    gains_covariance: Floats
    noise_mmhg: float

    @property
    def noise_share(self) -> float:
        """Of the readings' variance."""
        return self.noise_mmhg**2 / (float(np.var(self.readings_mmhg[self.weight > 0])) + 1e-9)

    def response(self, frequency_hz: Floats) -> Response:
        """In mmHg for a doubling of ventilation, for small swings."""
        response: Response = self._basis(frequency_hz) @ self.gains[: _VENTILATION_LAGS + 1]
        return response

    def relative_error(self, frequency_hz: float) -> float:
        at = np.array([frequency_hz])
        slopes = (self._basis(at)[0] / self.response(at)[0]).real
        return float(np.sqrt(slopes @ self.gains_covariance[: len(slopes), : len(slopes)] @ slopes))

    def gas_mmhg(self, relative_gain: Floats | float = 1.0) -> Floats:
        """The best estimate of the gas after every breath, those without a reading included."""
        driven = first_order(relative_gain * (self.inputs @ self.gains), self.memory)
        surprises = self.weight * (self.readings_mmhg - driven)
        return driven + _disturbance(surprises, self.weight, self.memory, self.variance_ratio)[0]

    def error_spectrum(self, frequency_hz: Floats) -> Floats:
        """Of what `gas_mmhg` misses: the part of the disturbance that the sensor's noise hides."""
        precision = np.abs(1 - self.memory * self.series.one_breath_back(frequency_hz)) ** 2 / self.variance_ratio
        spectrum: Floats = self.noise_mmhg**2 / (precision + self.weight[self.weight > 0].mean())
        return spectrum

    def row(self) -> Row:
        """The sensor's noise is on the left of this equation only, where it biases nothing."""
        target = self.readings_mmhg - self.memory * lagged(self.readings_mmhg, 1)
        weight = np.minimum(self.weight, lagged(self.weight, 1)) * (self.series.weight > 0)
        return Row(target, self.inputs @ self.gains, weight)

    def _basis(self, frequency_hz: Floats) -> Response:
        back = self.series.one_breath_back(frequency_hz)
        tissue_memory = np.exp(-self.series.breath_s / _TISSUE_LAG_S)
        terms = [*(back**lag for lag in range(_VENTILATION_LAGS)), (1 - tissue_memory) / (1 - tissue_memory * back)]
        basis: Response = np.column_stack(terms) / (1 - self.memory * back)[:, None]
        return basis


def fit_plant(series: BreathSeries, readings_mmhg: Floats, weight: Floats) -> Plant:
    if np.count_nonzero(weight) < _FEWEST_READINGS:
        raise NotIdentifiableError("Too few breaths have a good end-tidal reading.")
    known = np.where(weight > 0, readings_mmhg, np.nan)
    centred = np.nan_to_num(known - running_mean(known, series.breaths_in(_DRIFT_S)))
    plant = _maximise_likelihood(series, _inputs(series), centred, weight, start=(0.6, 0.0))
    row = plant.row()
    surprise = np.abs(row.target - row.signal) * (row.weight > 0)
    outlier = (
        surprise > _OUTLIER_SD * max(robust_sd(surprise[row.weight > 0]), 0.1) if row.weight.any() else surprise > 0
    )
    # A breath washes out more of a gas that has built up.
    built_up = lagged(first_order(plant.inputs @ plant.gains, plant.memory), 1)
    inputs = np.column_stack([plant.inputs, series.ventilation * built_up])
    return _maximise_likelihood(
        series, inputs, centred, weight * ~outlier, (plant.memory, np.log(plant.variance_ratio))
    )


def _inputs(series: BreathSeries) -> Floats:
    """The last breaths and the tissues' slow store; then the bend of large swings, and a constant."""
    ventilation = series.ventilation
    tissue_memory = np.exp(-series.breath_s / _TISSUE_LAG_S)
    lags = [lagged(ventilation, lag) for lag in range(_VENTILATION_LAGS)]
    tissue = first_order((1 - tissue_memory) * ventilation, tissue_memory)
    bends = [np.maximum(ventilation - 0.4, 0), np.minimum(ventilation + 0.4, 0)]
    return np.column_stack([*lags, tissue, *bends, np.ones(len(series))])


def _disturbance(surprises: Floats, weight: Floats, memory: float, variance_ratio: float) -> tuple[Floats, Floats]:
    """The hidden disturbance behind weighted surprises, and the pivots of its precision, which is tridiagonal."""
    from scipy.linalg.lapack import dptsv  # Slow to import, and most nights have no CO2.

    diagonal = weight + (1 + memory**2) / variance_ratio
    diagonal[[0, -1]] -= memory**2 / variance_ratio
    pivots, _, disturbance, _ = dptsv(diagonal, np.full(len(weight) - 1, -memory / variance_ratio), surprises)
    return disturbance, pivots


def _maximise_likelihood(
    series: BreathSeries, inputs: Floats, readings: Floats, weight: Floats, start: tuple[float, float]
) -> Plant:
    from scipy.optimize import minimize

    count = np.count_nonzero(weight)

    def profile(parameters: Floats) -> tuple[float, Floats, Floats, float]:
        memory, log_ratio = parameters.tolist()
        columns = np.column_stack([first_order(inputs, memory), readings])
        weighted = weight[:, None] * columns
        disturbance, pivots = _disturbance(weighted, weight, memory, np.exp(log_ratio))
        gram = weighted.T @ (columns - disturbance)
        inverse = np.linalg.inv(gram[:-1, :-1] + 1e-6 * np.eye(len(gram) - 1))
        gains = inverse @ gram[:-1, -1]
        variance = max(float(gram[-1, -1] - gains @ gram[:-1, -1]) / count, 1e-9)
        deviance = count * np.log(variance) + np.log(pivots).sum() + len(weight) * log_ratio - np.log(1 - memory**2)
        return float(deviance), gains, variance * inverse, variance

    toward_middle = np.where(np.array(start) > (0.5, 0), -1, 1)
    simplex = np.array(start) + toward_middle * np.array([[0, 0], [0.15, 0], [0, 1.5]])
    options = {"initial_simplex": simplex, "xatol": 0.1, "fatol": 0.5, "maxfev": 60}
    bounds = (_MEMORY_LIMITS, _LOG_RATIO_LIMITS)
    best = minimize(lambda p: profile(p)[0], start, method="Nelder-Mead", bounds=bounds, options=options).x
    _, gains, covariance, variance = profile(best)
    return Plant(
        series, readings, weight, float(best[0]), float(np.exp(best[1])), inputs, gains, covariance, math.sqrt(variance)
    )
