"""Signs a study on a `lab`, as a physician who has just read it."""

from functools import partial

from sleepward_severity.handoff.files import files_to_keep
from sleepward_severity.review.edits import Author
from sleepward_severity.review.signing import SignRequest

PHYSICIAN = Author("physician", "Test Physician")


def sign(lab, study, interpretation="Obstructive sleep apnoea.", amendment_reason="", by=PHYSICIAN, files_of=None):
    """Gives the signed `Document`. A second call needs a reason, and a changed report or interpretation."""
    stored, current = lab.call(lab.store.current(study))
    request = SignRequest(
        digest=current.digest,
        version=len(stored.review.signatures) + 1,
        interpretation=interpretation,
        amendment_reason=amendment_reason,
    )
    return lab.call(lab.store.sign(study, request, by, files_of or partial(files_to_keep, settings=lab.settings)))
