"""What is known about the patient: the intake, and the age that the rules go by."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from sleepward_shared.context import ADULT_FROM_YEARS, Context
from sleepward_shared.errors import SleepwardError


class Intake(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Unknown fields are refused: a misspelt age would otherwise score a child as an adult."""

    patient_id: Annotated[str, Meta(max_length=200)] | None = None
    age_years: Annotated[float, Meta(ge=0, le=120)] | None = None
    sex: Literal["female", "male"] | None = None
    bmi: Annotated[float, Meta(ge=8, le=120)] | None = None
    neck_cm: Annotated[float, Meta(ge=15, le=80)] | None = None
    snoring: bool | None = None
    hypertension: bool | None = None
    smoking: bool | None = None
    epworth: Annotated[int, Meta(ge=0, le=24)] | None = None
    known_af: bool | None = None


def parse_intake(document: bytes) -> Intake:
    try:
        return msgspec.json.decode(document.decode("utf-8-sig"), type=Intake, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SleepwardError(f"The intake is not valid: {error}.") from error


class Patient(msgspec.Struct, frozen=True):
    intake: Intake | None = None
    header_age_years: float | None = None

    @property
    def age_years(self) -> float | None:
        """From the intake, else from the recording's header. With None, the rules assume an adult."""
        stated = self.intake.age_years if self.intake else None
        return self.header_age_years if stated is None else stated

    def applied_to(self, context: Context) -> Context:
        age_years = self.age_years
        is_child = age_years is not None and age_years < ADULT_FROM_YEARS
        return msgspec.structs.replace(context, child_age_years=age_years if is_child else None)
