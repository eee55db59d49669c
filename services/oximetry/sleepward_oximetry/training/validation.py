"""Held-out estimates, and the figures and plots made from them."""

from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sleepward_oximetry.svm.model import POSITIVE_FROM_AHI, Estimates
from sleepward_oximetry.training.cohort import Cohort
from sleepward_oximetry.training.fit import fit_model
from sleepward_shared.modelling.folds import held_out
from sleepward_shared.modelling.metrics import Figures, Flags, Floats, auc, calibration_error, icc, mean_of
from sleepward_shared.modelling.plots import plot_bland_altman, plot_calibration

FOLDS = 10
# Where the bands above AHI 5 begin.
_WORSE_FROM_AHI = {"adult": 15, "child": 10}
_SEVERE_FROM_AHI = {"adult": 30, "child": 10}
LABELS = {
    "nights": "Nights",
    "icc": "AHI: ICC(2,1)",
    "mean_absolute_error_per_h": "AHI: mean absolute error (/h)",
    "bias_per_h": "AHI: bias (/h)",
    "coverage": "AHI: coverage of the 95% interval",
    "coverage_severe": "AHI: coverage among the severe",
    "ahi_accuracy": "AHI: on the right side of 5",
    "ahi_specificity": "AHI: normal nights cleared",
    "ahi_found_mild": "AHI: lowest band from 5 found",
    "ahi_found_worse": "AHI: worse nights found",
    "auc": "Score: AUC",
    "calibration_error": "Score: calibration error",
    "score_accuracy": "Score: on the right side of 5",
    "score_specificity": "Score: normal nights cleared",
    "score_found_mild": "Score: lowest band from 5 found",
    "score_found_worse": "Score: worse nights found",
}


class CrossValidation:
    """A model for each fold, fitted and tuned without it."""

    def __init__(self, cohort: Cohort, folds: NDArray[Any]) -> None:
        self._models = [(test, fit_model(cohort.rows(~test), "fold", explained=False)) for test in held_out(folds)]

    def estimate(self, features: Floats) -> Estimates:
        """Each of the cohort's rows, by the model that never saw it."""
        columns = np.empty((len(fields(Estimates)), len(features)))
        for test, model in self._models:
            columns[:, test] = astuple(model.estimate(features[test]))
        return Estimates(*columns)


def select(estimates: Estimates, rows: Flags) -> Estimates:
    return Estimates(*(None if column is None else column[rows] for column in astuple(estimates)))  # type: ignore[arg-type]


def baseline(cohort: Cohort) -> Estimates:
    """ODI3, read as the AHI."""
    return Estimates(ahi=cohort.odi3_per_h, score=np.nextafter(cohort.odi3_per_h, np.inf) - POSITIVE_FROM_AHI)


def figures(cohort: Cohort, estimates: Estimates) -> Figures:
    scored = np.isfinite(cohort.ahi)
    errors = (estimates.ahi - cohort.ahi)[scored]
    results: Figures = {
        "nights": len(scored),
        "icc": icc(cohort.ahi[scored], estimates.ahi[scored]),
        "mean_absolute_error_per_h": mean_of(np.abs(errors)),
        "bias_per_h": mean_of(errors),
        "auc": auc(cohort.positive, estimates.score),
    }
    if estimates.low is not None and estimates.high is not None:
        covered = (estimates.low <= cohort.ahi) & (cohort.ahi <= estimates.high)
        results["coverage"] = mean_of(covered[scored])
        results["coverage_severe"] = mean_of(covered[cohort.ahi >= _SEVERE_FROM_AHI[cohort.scope.population]])
    if estimates.probability is not None:
        results["calibration_error"] = calibration_error(cohort.positive, estimates.probability)
    mild = cohort.positive & (cohort.ahi < _WORSE_FROM_AHI[cohort.scope.population])
    for output, called in (("ahi", estimates.ahi >= POSITIVE_FROM_AHI), ("score", estimates.score > 0)):
        results[f"{output}_accuracy"] = mean_of(called == cohort.positive)
        results[f"{output}_specificity"] = mean_of(~called[~cohort.positive])
        results[f"{output}_found_mild"] = mean_of(called[mild])
        results[f"{output}_found_worse"] = mean_of(called[cohort.positive & ~mild])
    return results


def write_plots(folder: Path, cohort: Cohort, estimates: Estimates) -> None:
    assert estimates.probability is not None
    plot_calibration(folder, {"AHI ≥ 5": (cohort.positive, estimates.probability)})
    plot_bland_altman(folder, cohort.ahi, {"SVR": estimates.ahi, "ODI3": cohort.odi3_per_h}, "AHI (/h)")
