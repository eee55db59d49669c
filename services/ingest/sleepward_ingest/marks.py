"""Reads sleep stages, arousals, lights and therapy from a recording's annotations."""

import re
from collections.abc import Sequence

from sleepward_ingest.readers.source import Annotation
from sleepward_shared.context import Context, Span, Stage, StageSpan, Therapy, TherapySpan

_SCORING_EPOCH_S = 30.0
_AROUSAL_S = 3.0  # The shortest that may be scored.
_STAGES = {
    **dict.fromkeys(("w", "wake", "wach", "0", "s0", "n0"), Stage.WAKE),
    **dict.fromkeys(("1", "n1", "s1", "nrem1"), Stage.N1),
    **dict.fromkeys(("2", "n2", "s2", "nrem2"), Stage.N2),
    **dict.fromkeys(("3", "n3", "s3", "nrem3", "4", "n4", "s4", "nrem4"), Stage.N3),
    **dict.fromkeys(("r", "rem"), Stage.REM),
    **dict.fromkeys(("?", "unscored", "movement", "movement time"), None),
}
_STAGE = re.compile(r"(?P<prefix>(sleep )?stage ?|sleep )?(?P<name>.+?)( sleep)?")
_AROUSAL = re.compile(r"(eeg |spontaneous |respiratory )?arousal\b.*|rera")
_LIGHTS = re.compile(r"lights? ?(?P<state>on|off|out)\b.*")
_THERAPY_NAMES = {Therapy.PAP: r"(?:c|a|bi|b)?pap", Therapy.OXYGEN: r"(?:supplemental )?(?:o2|oxygen)"}


def context_from(annotations: Sequence[Annotation], duration_s: float) -> Context:
    marks = sorted((Annotation(a.start_s, a.duration_s, _plain(a.text)) for a in annotations), key=lambda a: a.start_s)
    return Context(
        stages=_stages(marks, duration_s),
        arousals=tuple(Span(m.start_s, m.duration_s or _AROUSAL_S) for m in marks if _AROUSAL.fullmatch(m.text)),
        therapy=tuple(span for therapy in Therapy for span in _therapy(marks, therapy, duration_s)),
        lights_on=_lights_on(marks, duration_s),
    )


def _plain(text: str) -> str:
    """Lower case, without the channel that may follow @@ or the code that may follow a bar."""
    return re.sub(r"[\s_:-]+", " ", re.split(r"@@|\|", text)[0]).strip().lower()


def _stages(marks: Sequence[Annotation], duration_s: float) -> tuple[StageSpan, ...]:
    staged = []
    for mark in marks:
        match = _STAGE.fullmatch(mark.text)
        # A lone letter or digit is a stage only where the text says so: it is also a common trigger code.
        if match and match["name"] in _STAGES and (match["prefix"] or len(match["name"]) > 1 or mark.duration_s >= 20):
            staged.append((mark, _STAGES[match["name"]]))
    # A note that the patient is awake, or in REM, is no hypnogram; one would confine the night to those moments.
    if not any(mark.duration_s >= 20 for mark, _ in staged) and len(staged) < 10:
        return ()

    spans: list[StageSpan] = []
    for number, (mark, stage) in enumerate(staged, start=1):
        # A stage with no length of its own holds until the next one.
        next_s = staged[number][0].start_s if number < len(staged) else mark.start_s + _SCORING_EPOCH_S
        start_s, end_s = max(0.0, mark.start_s), mark.start_s + mark.duration_s if mark.duration_s else next_s
        end_s = min(end_s, duration_s)
        if stage is None or end_s <= start_s:
            continue
        if spans and spans[-1].stage is stage and abs(spans[-1].end_s - start_s) < 0.01:
            start_s = spans.pop().start_s
        spans.append(StageSpan(start_s, end_s - start_s, stage))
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
