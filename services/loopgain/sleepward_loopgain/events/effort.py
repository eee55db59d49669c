"""What the belts say about an event."""

import math

import numpy as np

from sleepward_loopgain.arrays import Floats
from sleepward_loopgain.breaths.envelope import Envelope
from sleepward_shared.summaries.breathing import EventKind

_EFFORT_SHARE = 0.2  # Of a belt's baseline. Less is the heartbeat, or noise.
_EDGE_S = 1.5  # The breaths on either side reach this far into an apnoea.
_LEAST_EDGE_S = 0.85
_BRIEF_S = 5  # A shorter pause need not hold a window of whole seconds that is clear of the breaths around it.
_LOBE_EDGE_S = 0.4
_OBSTRUCTED_EXCESS = 0.2  # Effort beyond what the flow explains, as a fraction of the baseline.


class Effort:
    """The stronger belt's movement, as paradox can still the other."""

    def __init__(self, belts: list[Envelope], breath_s: float, seconds: int) -> None:
        self._belts = belts
        self._width_s = max(2, round(0.7 * breath_s))
        unknown = np.full(seconds, np.nan)
        self._movement: Floats = np.fmax.reduce([unknown, *(belt.relative_within(self._width_s) for belt in belts)])

    def apnoea_kind(self, start_s: float, end_s: float, *, is_child: bool) -> EventKind:
        movement = self._inside(start_s, end_s) if end_s - start_s >= _BRIEF_S else self._by_lobes(start_s, end_s)
        if not len(movement) or np.isnan(movement).any():
            return EventKind.APNOEA
        present = movement > _EFFORT_SHARE
        if not present.any():
            return EventKind.CENTRAL_APNOEA
        # Effort that only starts weakly is not absent.
        absent = ~present & (movement < movement.max() / 3)
        mixed = absent[:2].any() or (is_child and absent[-2:].any())
        return EventKind.MIXED_APNOEA if mixed else EventKind.OBSTRUCTIVE_APNOEA

    def outlasts_flow(self, start_s: float, end_s: float, flow_share: float) -> bool | None:
        """Whether effort fell clearly less than flow did. None where no belt saw it."""
        movement = self._inside(start_s, end_s)
        if not len(movement) or np.isnan(movement).any():
            return None
        return bool(movement.mean() > flow_share + _OBSTRUCTED_EXCESS)

    def _by_lobes(self, start_s: float, end_s: float) -> Floats:
        sizes = [belt.largest_lobe(start_s + _LOBE_EDGE_S, end_s - _LOBE_EDGE_S) for belt in self._belts]
        return np.array([np.fmax.reduce([np.nan, *sizes])])

    def _inside(self, start_s: float, end_s: float) -> Floats:
        # Second k of a wave runs from k - 0.5 to k + 0.5.
        first = math.ceil(start_s + min(_EDGE_S, max(_LEAST_EDGE_S, (end_s - start_s) / 12)))
        last = math.floor(end_s - _EDGE_S + 0.5) - self._width_s
        return self._movement[first : max(first, last) + 1]
