"""Single answers as people type them. A refusal never quotes text, which might be a name."""

import re
from collections.abc import Mapping

from sleepward_severity.intake.reading.columns import UNIT_OF_WORD
from sleepward_severity.intake.record import Sex
from sleepward_shared.tables import parse_number, words


def _set(spellings: str) -> set[str]:
    return set(spellings.split(", "))


_UNKNOWN = _set("na, n a, nan, null, unknown, unk, not known, nk, n k, missing, unsure, not sure, don t know, k a")
_YES = _set("yes, y, true, t, x, ja, j, oui, si, sim, da, tak, wahr, vrai, verdadero, positive, pos, present, current")
_NO = _set(
    "no, n, false, f, nein, non, nao, nee, nej, nei, nie, falsch, faux, falso, negative, neg, absent, never, none"
)
_NOT_SMOKING = _set("former, ex, ex smoker, former smoker, non smoker, nonsmoker, never smoker, never smoked, quit")
_MARKS = {"✓": True, "✔": True, "☑": True, "+": True, "✗": False, "✘": False, "☐": False}
_MALE = _set("male, m, man, boy, mannlich, mann, homme, masculin, hombre, masculino")
_FEMALE = _set("female, f, w, woman, girl, weiblich, frau, femme, feminin, mujer, femenino, feminino")
_NEITHER = _set("other, diverse, divers, d, x, u, non binary, nonbinary, intersex, prefer not to say")
_AMOUNT = re.compile(r"([+-]?\d+(?:[.,]\d+)?)\s*([a-z]*)\.?\s*")
_FOLLOWED_BY = {"ft": "in", "st": "lb", "m": "cm", "years": "months"}
_UNIT_MARKS = str.maketrans({"'": "ft", "′": "ft", "’": "ft", '"': "in", "″": "in", "”": "in", "½": ".5"})


class BadValueError(Exception):
    """Its text follows the column's name in the refusal."""


def is_blank(text: str) -> bool:
    return not text.strip(" -–—?.") or " ".join(words(text)) in _UNKNOWN


def yes_or_no(text: str) -> bool:
    spelling, number = " ".join(words(text)), parse_number(text)
    if text in _MARKS:
        return _MARKS[text]
    if number in (0, 1):
        return number == 1
    if spelling not in _YES | _NO or "?" in text:
        raise BadValueError("must be yes or no")
    return spelling in _YES


def smokes_now(text: str) -> bool:
    spelling = " ".join(words(text))
    return spelling not in _NOT_SMOKING and (spelling in ("smoker", "current smoker") or yes_or_no(text))


def sex(text: str) -> Sex | None:
    spelling = " ".join(words(text))
    if spelling in _NEITHER:
        return None
    if spelling not in _MALE | _FEMALE:
        raise BadValueError("must be female or male (number codes differ between clinics)")
    return "male" if spelling in _MALE else "female"


def number(text: str) -> float:
    value = parse_number(text)
    if value is None:
        raise BadValueError("must be a number")
    return value


def within(value: float, lowest: float, highest: float, unit: str = "") -> float:
    if not lowest <= value <= highest:
        raise BadValueError(f"{value:g}{unit} is not between {lowest:g} and {highest:g}{unit}")
    return value


def amounts(text: str, column_unit: str | None) -> list[tuple[float, str | None]]:
    """The parts of a measurement such as 5'10" or 82,5 kg, each with its unit if one is stated."""
    if (plain := parse_number(text)) is not None:
        return [(plain, column_unit)]
    spelled = text[:60].casefold().replace("''", '"').translate(_UNIT_MARKS)
    found = _AMOUNT.findall(spelled)
    if _AMOUNT.sub("", spelled) or any(word and word not in UNIT_OF_WORD for _, word in found):
        raise BadValueError("must be a number, with or without a usual unit")
    parts = [(number(digits), UNIT_OF_WORD.get(word)) for digits, word in found]
    if len(parts) == 2 and parts[1][1] is None:
        parts[1] = (parts[1][0], _FOLLOWED_BY.get(parts[0][1] or ""))
    return [(parts[0][0], parts[0][1] or column_unit), *parts[1:]]


def total(parts: list[tuple[float, str | None]], factors: Mapping[str, float]) -> float:
    """One measurement from its parts: feet and inches add up, and the same length in two systems must agree."""
    if any(unit not in factors for _, unit in parts):
        raise BadValueError(f"needs its unit, in the header or beside the number: {', '.join(factors)}")
    scaled = [(value * factors[unit or ""], unit) for value, unit in parts]
    if len(parts) == 2:
        (large, large_unit), (small, small_unit) = sorted(scaled, key=lambda part: -factors[part[1] or ""])
        if small_unit == _FOLLOWED_BY.get(large_unit or "") and 0 <= small < factors[large_unit or ""]:
            return large + small
    if any(abs(value - scaled[0][0]) > 0.03 * abs(scaled[0][0]) for value, _ in scaled):
        raise BadValueError("has parts that do not fit together")
    return scaled[0][0]
