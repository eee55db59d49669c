"""The sleepward command."""

import sys

import typer

from sleepward.commands import (
    access,
    analyze,
    backup,
    batch,
    ecg,
    inspect,
    intake,
    oximetry,
    phenotypes,
    senders,
    simulate,
    stack,
)
from sleepward_shared.errors import SleepwardError

app = typer.Typer(
    help="Streaming analysis of overnight polysomnography.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
train = typer.Typer(help="Fit a model to a lab's own data.", no_args_is_help=True)
evaluate = typer.Typer(help="Test a model on a lab's own data.", no_args_is_help=True)

app.command()(analyze.analyze)
app.command()(batch.batch)
app.command()(inspect.inspect)
app.command()(simulate.simulate)
app.command()(stack.up)
app.command()(senders.replay)
app.command()(senders.follow)
app.command()(senders.annotate)
app.command()(stack.token)
app.command()(stack.serve)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(backup.dead_letters)
app.command()(ecg.classify_ecg)
train.command("ecg")(ecg.train_ecg)
evaluate.command("ecg")(ecg.evaluate_ecg)
app.command()(intake.triage)
train.command("intake")(intake.train_intake)
evaluate.command("intake")(intake.evaluate_intake)
train.command("oximetry")(oximetry.train_oximetry)
evaluate.command("oximetry")(oximetry.evaluate_oximetry)
train.command("phenotypes")(phenotypes.train_phenotypes)
app.add_typer(access.users, name="users")
app.add_typer(access.tokens, name="tokens")
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")


def main() -> None:
    try:
        app()
    except SleepwardError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
