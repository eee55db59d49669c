"""Reads stages, arousals, lights, therapy, scored events and positions from annotations."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from sleepward_ingest.readers.source import Annotation
from sleepward_ingest.readers.stage_names import SCORING_EPOCH_S, STAGES, stage_name
from sleepward_shared.context import Context, Span, StageSpan, Therapy, TherapySpan
from sleepward_shared.marks import SUPINE, MarkedEvent, Marks, PositionSpan
from sleepward_shared.summaries.breathing import EventKind

_AROUSAL_S = 3.0  # The shortest that may be scored.
_AROUSAL = re.compile(r"(eeg |spontaneous |respiratory |asda |micro ?)?arousal\b.*|rera")
_LIGHTS = re.compile(r"lights? ?(?P<state>on|off|out)\b.*")
_POSITION = re.compile(
    r"(?:(?:body )?position (?:change to )?)?(supine|back|prone|front|upright)"
    r"|(?:body )?position (?:change to )?(left|right)"
)
_THERAPY_NAMES = {Therapy.PAP: r"(?:c|a|bi|b)?pap", Therapy.OXYGEN: r"(?:supplemental )?(?:o2|oxygen)"}
_EVENT_KINDS = {
    EventKind.HYPOPNOEA: re.compile(
        r"(obstructive|central|mixed)? ?hypopno?ea( obstructive| central| mixed)?|hyp [ocm]|[oc]h"
    ),
    EventKind.OBSTRUCTIVE_APNOEA: re.compile(r"obstructive ?apno?ea|apno?ea (obstructive|o)|oa"),
    EventKind.CENTRAL_APNOEA: re.compile(r"central ?apno?ea|apno?ea (central|c)|ca"),
    EventKind.MIXED_APNOEA: re.compile(r"mixed ?apno?ea|apno?ea (mixed|m)"),
    EventKind.APNOEA: re.compile(r"apno?ea"),
}


def marks_from(annotations: Sequence[Annotation], duration_s: float) -> Marks:
    """Annotations that say none of these things, or lie outside the night, are left out."""
    # Two files, or two columns of one, may repeat a mark.
    distinct = dict.fromkeys(Annotation(a.start_s, a.duration_s, _plain(a.text)) for a in annotations)
    marks = sorted(distinct, key=lambda mark: mark.start_s)
    inside = [mark for mark in marks if 0 <= mark.start_s < duration_s]
    context = Context(
        stages=_stages(marks, duration_s),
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
    return Marks(context, events, _positions(marks, duration_s))


def is_understood(text: str) -> bool:
    """As a stage, an arousal or a respiratory event."""
    plain = _plain(text)
    return bool(stage_name(plain)) or any(kind.fullmatch(plain) for kind in (_AROUSAL, *_EVENT_KINDS.values()))


def _plain(text: str) -> str:
    """Lower case, without the channel that may follow @@ or the code that may follow a bar."""
    return re.sub(r"[\s_:-]+", " ", re.split(r"@@|\|", text[:200])[0]).strip().lower()


def _stages(marks: Sequence[Annotation], duration_s: float) -> tuple[StageSpan, ...]:
    staged = []
    for mark in marks:
        name = stage_name(mark.text)
        is_declared = mark.text.startswith(("sleep", "stage")) or mark.text.endswith("sleep")
        # A lone digit is also a trigger code, and "artefact" or "movement" is also an event.
        if name and (is_declared or (STAGES[name] and (not name.isdigit() or mark.duration_s >= 20))):
            staged.append((mark, STAGES[name], is_declared))
    # A note that the patient is awake, or in REM, is no hypnogram; one would confine the night to those moments.
    if len(staged) < 10 and not any(mark.duration_s >= 20 or (said and len(staged) > 1) for mark, _, said in staged):
        return ()

    # Marks of no length are either one for each epoch, where a missing epoch is unscored, or one for each change.
    by_epoch = sum(a[1] is b[1] for a, b in pairwise(staged)) > len(staged) / 4
    spans: list[StageSpan] = []
    for number, (mark, stage, _) in enumerate(staged, start=1):
        next_s = staged[number][0].start_s if number < len(staged) else mark.start_s + SCORING_EPOCH_S
        own_end_s = mark.start_s + (mark.duration_s or (SCORING_EPOCH_S if by_epoch else math.inf))
        end_s = min(own_end_s, duration_s, math.inf if mark.duration_s and number == len(staged) else next_s)
        start_s = max(0.0, mark.start_s)
        if stage is None or end_s <= start_s:
            continue
        if spans and spans[-1].stage is stage and abs(spans[-1].end_s - start_s) < 0.01:
            start_s = spans.pop().start_s
        spans.append(StageSpan(start_s, end_s - start_s, stage))
    return tuple(spans)


def _positions(marks: Sequence[Annotation], duration_s: float) -> tuple[PositionSpan, ...]:
    """Each holds until the next."""
    names = {"back": SUPINE, "front": "prone"}
    changes = [(max(0.0, m.start_s), match[1] or match[2]) for m in marks if (match := _POSITION.fullmatch(m.text))]
    spans: list[PositionSpan] = []
    for (start_s, name), (next_s, _) in pairwise([*changes, (duration_s, "")]):
        position, end_s = names.get(name, name), min(next_s, duration_s)
        if end_s > start_s:
            start_s = spans.pop().start_s if spans and spans[-1].position == position else start_s
            spans.append(PositionSpan(start_s, end_s - start_s, position))
    return tuple(spans)


def _lights_on(marks: Sequence[Annotation], duration_s: float) -> tuple[Span, ...]:
    switches = [(m.start_s, match["state"] == "on") for m in marks if (match := _LIGHTS.fullmatch(m.text))]
    return _spans_on(switches, duration_s)


def _therapy(marks: Sequence[Annotation], therapy: Therapy, duration_s: float) -> list[TherapySpan]:
    name = _THERAPY_NAMES[therapy]
    setting = re.compile(rf"{name}(?: pressure| flow)? ?=? ?(?P<level>\d+(?:[.,]\d+)?)(?![\d.,]* ?%).*")
    started = re.compile(rf"{name} (?:on|start|started|begin)\b.*|start(?:ed)? {name}\b.*")
    stopped = re.compile(rf"{name} (?:off|stop|stopped|end)\b.*|stop(?:ped)? {name}\b.*")
    switches = []
    for mark in marks:
        if (match := setting.fullmatch(mark.text)) and (level := float(match["level"].replace(",", "."))) <= 30:
            switches.append((mark.start_s, level > 0))
        elif started.fullmatch(mark.text):
            switches.append((mark.start_s, True))
        elif stopped.fullmatch(mark.text):
            switches.append((mark.start_s, False))
    # A first mark of zero pressure or flow records a setting, not the end of a treatment.
    if switches and not switches[0][1] and not any(stopped.fullmatch(m.text) for m in marks):
        switches.insert(0, (0.0, False))
    return [TherapySpan(span.start_s, span.duration_s, therapy) for span in _spans_on(switches, duration_s)]


def _spans_on(switches: Sequence[tuple[float, bool]], duration_s: float) -> tuple[Span, ...]:
    """When something was on. Before its first switch it was in the other state."""
    spans = []
    on_since_s = 0.0 if switches and not switches[0][1] else None
    for time_s, on in (*switches, (duration_s, False)):
        time_s = min(max(time_s, 0.0), duration_s)
        if on and on_since_s is None:
            on_since_s = time_s
        elif not on and on_since_s is not None:
            if time_s > on_since_s:
                spans.append(Span(on_since_s, time_s - on_since_s))
            on_since_s = None
    return tuple(spans)
