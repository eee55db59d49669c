"""Reads stages, arousals, lights, therapy, scored events and positions from annotations."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from sleepward_ingest.night.hypnogram import stages_from
from sleepward_ingest.night.therapy_marks import Switch, switch_in
from sleepward_ingest.readers.source import Annotation
from sleepward_ingest.readers.stage_names import stage_name
from sleepward_shared.context import Context, Span, StageSpan, Therapy, TherapySpan, spans_on
from sleepward_shared.marks import SUPINE, MarkedEvent, Marks, PositionSpan
from sleepward_shared.signals import MAX_DURATION_H
from sleepward_shared.summaries.breathing import EventKind

_AROUSAL_S = 3.0  # The shortest that may be scored.
_AROUSAL = re.compile(r"(eeg |spontaneous |respiratory |asda |micro ?)?arousal\b.*|rera")
_LIGHTS = re.compile(r"lights? ?(?P<state>on|off|out)\b.*")
_POSITION = re.compile(
    r"(?P<said>(?:body )?position (?:change to )?)?(?:on )?"
    r"(?P<name>supine|back|prone|front|upright|left|right|lateral|side)(?: side| lateral)?"
)
_POSITION_NAMES = {"back": SUPINE, "front": "prone", "side": "lateral"}
_OBSTRUCTIVE, _CENTRAL, _MIXED, _APNOEA = (
    r"(obstructive|obst?r?\.?)",
    r"(central|cent?\.?)",
    r"(mixed|mix\.?)",
    "apno?ea",
)
_ANY_KIND = f"({_OBSTRUCTIVE}|{_CENTRAL}|{_MIXED})"
_EVENT_KINDS = {
    EventKind.HYPOPNOEA: re.compile(f"{_ANY_KIND}? ?hypopno?ea( {_ANY_KIND})?|hyp [ocm]|[oc]h"),
    EventKind.OBSTRUCTIVE_APNOEA: re.compile(f"{_OBSTRUCTIVE} ?{_APNOEA}|{_APNOEA} ({_OBSTRUCTIVE}|o)|oa"),
    EventKind.CENTRAL_APNOEA: re.compile(f"{_CENTRAL} ?{_APNOEA}|{_APNOEA} ({_CENTRAL}|c)|ca"),
    EventKind.MIXED_APNOEA: re.compile(f"{_MIXED} ?{_APNOEA}|{_APNOEA} ({_MIXED}|m)"),
    EventKind.APNOEA: re.compile(_APNOEA),
}
_SOUNDS_RELEVANT = re.compile(r"stag|stadi|pn[oeé]|arous|unsure")
_MOST_NOTES = 8
_WELL_COVERED = 0.8


def marks_from(annotations: Sequence[Annotation], duration_s: float) -> Marks:
    """Annotations that say none of these things, or lie outside the night, are left out."""
    # Two files, or two columns of one, may repeat a mark.
    distinct = dict.fromkeys(Annotation(a.start_s, a.duration_s, _plain(a.text)) for a in annotations)
    marks = sorted(distinct, key=lambda mark: mark.start_s)
    inside = [mark for mark in marks if 0 <= mark.start_s < duration_s]
    context = Context(
        stages=stages_from(marks, duration_s),
        arousals=tuple(Span(m.start_s, m.duration_s or _AROUSAL_S) for m in inside if _AROUSAL.fullmatch(m.text)),
        therapy=tuple(span for therapy in Therapy for span in _therapy(marks, therapy, duration_s)),
        lights_on=_lights_on(marks, duration_s),
    )
    events = tuple(
        MarkedEvent(mark.start_s, mark.duration_s, kind)
        for mark in inside
        for kind, spelling in _EVENT_KINDS.items()
        if spelling.fullmatch(mark.text)
    )
    return Marks(context, events, _positions(marks, duration_s), _doubts(annotations, context.stages, duration_s))


def _doubts(annotations: Sequence[Annotation], stages: Sequence[StageSpan], duration_s: float) -> tuple[str, ...]:
    """A spelling that is not known loses stages, events or a treatment, which must not go unseen."""
    counts = Counter(annotation.text for annotation in annotations)
    notes = [
        f"{count} × {text[:60]!r} was not understood, and is left out."
        for text, count in counts.most_common()
        if _is_not_understood(_plain(text))
    ][:_MOST_NOTES]
    scored_s = sum(span.duration_s for span in stages)
    if stages and duration_s < MAX_DURATION_H * 3600 and scored_s < _WELL_COVERED * duration_s:
        notes.append(f"The hypnogram covers {scored_s / duration_s:.0%} of the recording. The rest counts for nothing.")
    return tuple(notes)


def _is_not_understood(text: str) -> bool:
    if any(switch_in(text, therapy) is Switch.UNCLEAR for therapy in Therapy):
        return True
    is_known = stage_name(text) or any(kind.fullmatch(text) for kind in (_AROUSAL, *_EVENT_KINDS.values()))
    return bool(_SOUNDS_RELEVANT.search(text)) and not is_known


def _plain(text: str) -> str:
    """Lower case, without the channel that may follow @@ or the code that may follow a bar."""
    return re.sub(r"[\s_:-]+", " ", re.split(r"@@|\|", text[:200])[0]).strip().lower()


def _positions(marks: Sequence[Annotation], duration_s: float) -> tuple[PositionSpan, ...]:
    """Each holds until the next."""
    found = [(mark, match) for mark in marks if (match := _POSITION.fullmatch(mark.text))]
    changes = [(max(0.0, mark.start_s), _POSITION_NAMES.get(match["name"], match["name"])) for mark, match in found]
    # One position noted once says nothing of the rest of the night, and a bare "left" may be an eye or a leg.
    is_sure = any(match["said"] or match["name"] in (SUPINE, "prone") for _, match in found)
    if not is_sure or (len({name for _, name in changes}) < 2 and not all(match["said"] for _, match in found)):
        return ()
    spans: list[PositionSpan] = []
    for (start_s, position), (next_s, _) in pairwise([*changes, (duration_s, "")]):
        end_s = min(next_s, duration_s)
        if end_s > start_s:
            start_s = spans.pop().start_s if spans and spans[-1].position == position else start_s
            spans.append(PositionSpan(start_s, end_s - start_s, position))
    return tuple(spans)


def _lights_on(marks: Sequence[Annotation], duration_s: float) -> tuple[Span, ...]:
    switches = [(m.start_s, match["state"] == "on") for m in marks if (match := _LIGHTS.fullmatch(m.text))]
    return _spans_on(switches, duration_s)


def _therapy(marks: Sequence[Annotation], therapy: Therapy, duration_s: float) -> list[TherapySpan]:
    found = [(mark.start_s, switch_in(mark.text, therapy)) for mark in marks]
    said = [(time_s, switch) for time_s, switch in found if switch not in (None, Switch.UNCLEAR)]
    switches = [(time_s, switch is Switch.ON) for time_s, switch in said]
    if said and said[0][1] is Switch.ZERO:
        switches.insert(0, (0.0, False))
    return [TherapySpan(span.start_s, span.duration_s, therapy) for span in _spans_on(switches, duration_s)]


def _spans_on(switches: Sequence[tuple[float, bool]], duration_s: float) -> tuple[Span, ...]:
    """When something was on. Before its first switch it was in the other state."""
    return spans_on([(0.0, not switches[0][1]), *switches], duration_s) if switches else ()
