"""The ways in which scoring systems spell a sleep stage."""

import re
import unicodedata

from sleepward_shared.context import Stage

SCORING_EPOCH_S = 30.0
STAGES: dict[str, Stage | None] = {
    **dict.fromkeys(("w", "wake", "wk", "awake", "wach", "0", "s0", "n0"), Stage.WAKE),
    **dict.fromkeys(("1", "n1", "s1", "nrem1", "nonrem1"), Stage.N1),
    **dict.fromkeys(("2", "n2", "s2", "nrem2", "nonrem2"), Stage.N2),
    **dict.fromkeys(("3", "n3", "s3", "sws", "nrem3", "nonrem3", "4", "n4", "s4", "nrem4", "nonrem4"), Stage.N3),
    **dict.fromkeys(("r", "rem", "5"), Stage.REM),
    **dict.fromkeys(("?", "unscored", "unknown", "nostage", "movement", "movementtime", "mt", "6", "9", "-1"), None),
    **dict.fromkeys(("artefact", "artifact", "na", "n/a", "nan", "null", "-"), None),
}
_STAGE = re.compile(r"(?:sleepstage|stage|sleep)?(.+?)(?:sleep|[.,]0*)?")


def stage_name(text: str) -> str | None:
    """The key of `STAGES` that the text spells. NSRR's code after a bar is left out."""
    squashed = re.sub(
        r"[\s_:]|(?<=\w)-|(?<=\s)-", "", unicodedata.normalize("NFKC", text[:100]).partition("|")[0].lower()
    )
    match = _STAGE.fullmatch(squashed)
    return match[1] if match and match[1] in STAGES else None
