"""Reads a scored night from NSRR's XML or Compumedics Profusion's."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from sleepward_ingest.readers.source import Annotation, Origin, Source
from sleepward_shared.errors import SleepwardError
from sleepward_shared.tables import parse_number

_PROFUSION_STAGES = {"0": "W", "1": "N1", "2": "N2", "3": "N3", "4": "N3", "5": "R"}
_CLOCK_TIME = re.compile(r"(\d{1,2})[.:](\d\d)[.:](\d\d)\s*$")


def read_scoring_xml(path: Path, content: bytes) -> Source:
    try:
        root = ElementTree.fromstring(content.lstrip(), forbid_dtd=True)
    except DefusedXmlException as error:
        raise SleepwardError("It declares a document type or entities, which scoring files never do.") from error
    except (ParseError, LookupError, ValueError) as error:
        raise SleepwardError(f"It is not well-formed XML ({error}).") from error
    if (kind := root.tag.rpartition("}")[2]) not in ("PSGAnnotation", "CMPStudyConfig"):
        raise SleepwardError(
            f"Its root is <{kind[:40]}>, where NSRR has <PSGAnnotation> and Profusion <CMPStudyConfig>."
        )

    annotations = [
        Annotation(
            _seconds(event, "Start", f"event {number}"),
            _seconds(event, "Duration", f"event {number}", default=0),
            _text(event, "EventConcept") or _text(event, "Name"),
        )
        for number, event in enumerate(root.iterfind("{*}ScoredEvents/{*}ScoredEvent"), start=1)
    ]
    epoch_s = _seconds(root, "EpochLength", "the file", default=30)
    annotations += [
        Annotation(number * epoch_s, epoch_s, f"Sleep stage {_PROFUSION_STAGES.get((stage.text or '').strip(), '?')}")
        for number, stage in enumerate(root.iterfind("{*}SleepStages/{*}SleepStage"))
    ]
    clock = _CLOCK_TIME.search(root.findtext("{*}ScoredEvents/{*}ScoredEvent/{*}ClockTime", "")[-40:])
    return Source(
        path,
        started_at=None,
        segments=(),
        tracks=(),
        annotations=tuple(annotations),
        origin=Origin.RECORDING_START,
        stated_start_s=int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]) if clock else None,
    )


def _text(element: Element, name: str) -> str:
    return element.findtext(f"{{*}}{name}", "").strip()


def _seconds(element: Element, name: str, where: str, default: float | None = None) -> float:
    text = _text(element, name)
    seconds = parse_number(text) if text else default
    if seconds is None or not math.isfinite(seconds) or seconds < 0:
        raise SleepwardError(f"The {name} of {where} reads {text[:20]!r}, which is not a number of seconds.")
    return seconds
