"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sleepward_shared.errors import SleepwardError

if TYPE_CHECKING:
    from sleepward_severity.patient import Intake

_INTAKE_LIMIT_BYTES = 64 << 10

NightFiles = Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files of one night.")]
IntakeFile = Annotated[Path | None, typer.Option("--intake", metavar="FILE", help="The patient's intake, as JSON.")]
RowStep = Annotated[
    float | None,
    typer.Option("--step", metavar="SECONDS", help="The time between rows, for an oximeter export without times."),
]


def read_intake(path: Path | None) -> "Intake | None":
    from sleepward_severity.patient import parse_intake

    if path is None:
        return None
    if path.stat().st_size > _INTAKE_LIMIT_BYTES:
        raise SleepwardError(f"{path} is too large for an intake; the limit is {_INTAKE_LIMIT_BYTES >> 10} KiB.")
    try:
        return parse_intake(path.read_bytes())
    except SleepwardError as error:
        raise SleepwardError(f"{path}: {error}") from error
