"""Loop gain from flow alone (after Terrill et al. 2015): obstructions disturb the loop, open breaths answer."""

from itertools import combinations

import numpy as np

from sleepward_loopgain.arrays import running_mean
from sleepward_loopgain.models.controller import Structure, fit_controller
from sleepward_loopgain.models.loop import SPECTRUM_HZ, Loop
from sleepward_loopgain.models.series import LG1_HZ, SHALLOW, BreathSeries, NotIdentifiableError
from sleepward_shared.context import run_edges
from sleepward_shared.summaries.loop_gain import LoopGainEstimate, LoopGainMethod, SpectrumPoint

# Two lags in a row are the lungs and the carotid body; the slow one beside them is the brain stem.
STRUCTURE = Structure(
    delays_s=tuple(np.arange(2.0, 23, 2)),
    lags_s=(3, 6, 12, 24, 48, 120),
    lag_sets=tuple((*pair, 5) for pair in combinations(range(5), 2)),
)
_FEWEST_OBSTRUCTIONS = 10
_FEWEST_PER_H = 4  # Healthy sleep has this many sighs and turns, which are not answers to a known disturbance.
_WINDOW_S = 420
_MODEL_ERROR = 0.1
_UNSCORED_MODEL_ERROR = 0.12


def estimate_by_flow(series: BreathSeries, *, ended: bool) -> LoopGainEstimate:
    """Only the minutes around scored flow events are fitted."""
    hours = series.breaths.duration_s[series.counted].sum() / 3600
    needed = max(_FEWEST_OBSTRUCTIONS, _FEWEST_PER_H * hours)
    too_few = NotIdentifiableError(
        "Flow alone shows loop gain only in the recovery from obstructions, and there were too few."
    )
    if len(run_edges(series.in_event & series.counted)[0]) < needed:
        raise too_few
    series = series.only(running_mean(series.in_event, series.breaths_in(_WINDOW_S)) > 0)
    # The last part of a breath only fills the dead space, so losing it weighs differently. LG1 is for small swings.
    shallow = np.minimum(series.ventilation - SHALLOW, 0)
    controller = fit_controller(series, [series.ventilation, shallow], STRUCTURE, smooth=ended)
    if controller.obstruction_count < _FEWEST_OBSTRUCTIONS:
        raise too_few
    loop = Loop(
        series,
        lambda frequency_hz: controller.response(frequency_hz, [np.ones(len(frequency_hz), complex)]),
        controller.standard_error(LG1_HZ, [np.ones(1, complex)]),
        controller.track.gain,
        controller.track.variance,
        controller.row.weight > 0,
    )
    loop.require_identified()
    if not loop.stands_out:
        raise NotIdentifiableError("No chemical response to the obstructions stands out from the noise.")
    table = np.column_stack([60 * SPECTRUM_HZ, loop.typical_spectrum()]).round(3)
    caveats = ("No arousals were scored, so their share of each recovery had to be inferred.",)
    return loop.estimate(
        LoopGainMethod.FLOW_MODEL,
        _UNSCORED_MODEL_ERROR if series.arousal_onset is None else _MODEL_ERROR,
        tuple(SpectrumPoint(*row) for row in table.tolist()),
        caveats if series.arousal_onset is None else (),
    )
