"""Loop gain from flow alone (after Terrill et al. 2015): obstructions disturb the loop, open breaths answer."""

from itertools import combinations

import numpy as np

from sleepward_loopgain.models.controller import Structure, fit_controller
from sleepward_loopgain.models.loop import SPECTRUM_HZ, Loop
from sleepward_loopgain.models.series import LG1_HZ, BreathSeries, NotIdentifiableError
from sleepward_shared.summaries.loop_gain import LoopGainEstimate, LoopGainMethod, SpectrumPoint

# Two lags in a row are the lungs and the carotid body; the slow one beside them is the brain stem.
STRUCTURE = Structure(
    delays_s=tuple(np.arange(2.0, 23, 2)),
    lags_s=(3, 6, 12, 24, 48, 120),
    lag_sets=tuple((*pair, 5) for pair in combinations(range(5), 2)),
)
_FEWEST_OBSTRUCTIONS = 8
_MODEL_ERROR = 0.1


def estimate_by_flow(series: BreathSeries, *, ended: bool) -> LoopGainEstimate:
    controller = fit_controller(series, [series.ventilation], STRUCTURE, smooth=ended)
    if controller.obstruction_count < _FEWEST_OBSTRUCTIONS:
        raise NotIdentifiableError(
            f"Flow alone shows loop gain only in the recovery from obstructions, and fewer than {_FEWEST_OBSTRUCTIONS} "
            "could be used."
        )
    loop = Loop(
        series,
        lambda frequency_hz: controller.response(frequency_hz, [np.ones(len(frequency_hz), complex)]),
        controller.standard_error(LG1_HZ, [np.ones(1, complex)]),
        controller.track.gain,
        controller.track.variance,
        controller.row.weight > 0,
    )
    loop.require_identified()
    table = np.column_stack([60 * SPECTRUM_HZ, loop.typical_spectrum()]).round(3)
    caveats = ("No arousals were scored, so their share of each recovery had to be inferred.",)
    return loop.estimate(
        LoopGainMethod.FLOW_MODEL,
        _MODEL_ERROR,
        tuple(SpectrumPoint(*row) for row in table.tolist()),
        caveats if series.arousal_onset is None else (),
    )
