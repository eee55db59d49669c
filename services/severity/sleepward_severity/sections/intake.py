"""The report's intake section: the probability of each grade before any measurement."""

import msgspec

from sleepward_severity.patient import Patient
from sleepward_severity.sections.base import Section, Status
from sleepward_shared.analyser import ModelPaths


class GradeProbabilities(msgspec.Struct, frozen=True):
    normal: float
    mild: float
    moderate: float
    severe: float


class IntakeSection(Section, frozen=True, kw_only=True):
    model: str | None = None
    probabilities: GradeProbabilities | None = None


def intake_section(patient: Patient, models: ModelPaths) -> IntakeSection:
    reason = "No intake was given." if patient.intake is None else "No intake model is installed."
    return IntakeSection(status=Status.UNAVAILABLE, reason=reason)
