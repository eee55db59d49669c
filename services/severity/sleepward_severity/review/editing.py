"""The steps that add an edit to a study, and take one back."""

from datetime import datetime

from msgspec.structs import replace

from sleepward_severity.review.edits import Action, Author, Change, Edit, Outcome, overlap_s
from sleepward_severity.study import Study
from sleepward_shared.analyser import ModelPaths
from sleepward_shared.errors import ConflictError, NotFoundError, SleepwardError
from sleepward_shared.registration import State

MAX_EDITS = 2000
_SHORTEST_EVENT_S = {"adult": 10, "child": 2}
_LONGEST_EVENT_S = 600

_NO_EVENT = "No event is there any more: someone else may have changed it. Look again."
_UNMATCHED = {
    Action.REJECT_EVENT: _NO_EVENT,
    Action.RETYPE_EVENT: _NO_EVENT,
    Action.ADD_EVENT: "No breathing could be analysed there, so an event cannot be counted.",
    Action.REJECT_AF: "No AF was found in that stretch.",
    Action.USE_IMPORTED_SCORING: "That needs imported events and a breathing signal. Upload the scoring file first.",
}


def with_edit(study: Study, change: Change, by: Author, at: datetime, models: ModelPaths) -> Study:
    """An edit that finds nothing to act on is refused, but one that is sent twice is simply kept once."""
    if study.scoring is None:
        raise NotFoundError("There is no such study, or it has no recording yet.")
    if study.scoring.state is not State.FINAL:
        raise ConflictError("A study can be edited once its report is final.")
    _check(change, study.scoring.recording.duration_s, is_child=study.scoring.context.context.is_child)
    edits = study.review.edits
    in_its_place = [e.change for e in edits if e.change.id == change.id or overlap_s(e.change.span, change.span) > 0]
    if in_its_place and in_its_place[-1].id == change.id:
        return study
    if len(edits) >= MAX_EDITS:
        raise SleepwardError(f"A study holds at most {MAX_EDITS:,} edits. Import a scoring file instead.")
    edited = replace(study, review=replace(study.review, edits=(*edits, Edit(change, by, at))))
    outcome = edited.report(models).review.edits[-1].outcome
    if outcome is Outcome.NOT_COUNTED:
        raise ConflictError("An event in wake, lights-on time, artefact or lost signal does not count.")
    if outcome is Outcome.UNMATCHED:
        raise ConflictError(_UNMATCHED[change.action])
    return edited


def without_edit(study: Study, edit_id: str) -> Study:
    """Takes back the latest edit with that id."""
    edits = study.review.edits
    places = [at for at, edit in enumerate(edits) if edit.change.id == edit_id]
    if not places:
        raise NotFoundError("The study has no such edit. It may have been undone already.")
    return replace(study, review=replace(study.review, edits=edits[: places[-1]] + edits[places[-1] + 1 :]))


def _check(change: Change, recorded_s: float, *, is_child: bool) -> None:
    action = change.action
    if (change.kind is not None) != (action in (Action.RETYPE_EVENT, Action.ADD_EVENT)):
        raise SleepwardError("Give a kind to retype or add an event, and with no other action.")
    if bool(change.streams) != (action is Action.MARK_ARTEFACT) or len(set(change.streams)) < len(change.streams):
        raise SleepwardError("Name the streams to mark as artefact, each once, and with no other action.")
    if action is Action.USE_IMPORTED_SCORING:
        if change.start_s or change.duration_s:
            raise SleepwardError("The imported scoring is the basis of the whole night: give no times.")
    elif change.duration_s <= 0 or change.start_s >= recorded_s:
        raise SleepwardError(f"Give a stretch that has a length and starts within the {recorded_s:.0f} s recorded.")
    shortest_s = _SHORTEST_EVENT_S["child" if is_child else "adult"]
    if action is Action.ADD_EVENT and not shortest_s <= change.duration_s <= _LONGEST_EVENT_S:
        raise SleepwardError(f"An event of this patient lasts from {shortest_s} to {_LONGEST_EVENT_S} seconds.")
    if action is Action.MARK_ARTEFACT and change.duration_s < 1:
        raise SleepwardError("Mark at least a second as artefact.")
