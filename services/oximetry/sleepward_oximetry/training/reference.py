"""The open data behind the shipped model: a table of three hospitals' nights, and HuGCDN's signals."""

from pathlib import Path

import numpy as np
import pandas as pd

from sleepward_oximetry.svm.model import POSITIVE_FROM_AHI, Scope
from sleepward_oximetry.trace.artefacts import clean_spo2
from sleepward_oximetry.trace.desaturations import find_desaturations
from sleepward_oximetry.trace.dips import COMMON_STEP_S, dip_depths, dips_per_hour
from sleepward_oximetry.trace.features import DIP_FEATURES, DIP_POINTS, steadied_dip_depth
from sleepward_oximetry.trace.series import SECONDS_PER_HOUR, valid_seconds
from sleepward_oximetry.training.cohort import Cohort
from sleepward_shared.modelling.metrics import Floats

HUGCDN = "HuGCDN"
# The table's threshold was 3 points on unrounded values, so each oximeter's step decides what it really was.
# Boston's seem to be 0.99, which makes it four. Dublin's one signal lies halfway between its rounded 3 and 4.
_EFFECTIVE_DIP_POINTS = {"Athens": 3.0, "Dublin": 3.5, "Boston": 4.0}


class ReferenceData:
    """The table's rows as they are listed, then HuGCDN's as the analyser measures them."""

    def __init__(self, folder: Path) -> None:
        table = pd.read_csv(folder / "psg_nights.csv")
        subjects = pd.read_csv(folder / "hugcdn" / "subjects.csv")
        measured = np.array([_measure(folder / "hugcdn" / f"{name}.csv.gz") for name in subjects.record])
        at_3, at_4, odi3_per_h, served = measured[:, :2], measured[:, 2:4], measured[:, 4], measured[:, 5:]
        listed = table[["rule_per_hour", "rule_summed_dips_per_hour"]].to_numpy()

        self.sites = np.array([*table.hospital, *[HUGCDN] * len(subjects)])
        self.cohort = Cohort(
            scope=Scope(population="adult", coarsest_step_s=COMMON_STEP_S, staged=False),
            feature_names=tuple(DIP_FEATURES),
            features=_features(listed, served),
            ahi=np.append(table.ahi, np.full(len(subjects), np.nan)),
            positive=np.append(table.ahi >= POSITIVE_FROM_AHI, subjects.group != "C"),
            odi3_per_h=np.append(table.rule_per_hour, odi3_per_h),
            people=np.array([*table.key, *subjects.record]),
        )
        shortfall = DIP_POINTS - table.hospital.map(_EFFECTIVE_DIP_POINTS).to_numpy()[:, None]
        lost = shortfall * (1 - _share_left_at_4(listed, at_3, at_4))
        # What the analyser would probably have measured on the table's nights. For testing only.
        self.features_as_served = _features(listed * (1 - lost), served)


def _features(*dips: Floats) -> Floats:
    return np.array([(rate, steadied_dip_depth(rate, summed)) for rate, summed in np.vstack(dips)])


def _measure(path: Path) -> list[float]:
    """Per hour: the count and the summed depth of dips at 3 points, the same at 4, ODI3, and the dips as served."""
    spo2 = clean_spo2(pd.read_csv(path).spo2.to_numpy(np.float64))
    at_3, at_4 = dip_depths(spo2, 3), dip_depths(spo2, DIP_POINTS)
    totals = (len(at_3), at_3.sum(), len(at_4), at_4.sum(), len(find_desaturations(spo2)))
    return [*(total * SECONDS_PER_HOUR / valid_seconds(spo2) for total in totals), *dips_per_hour(spo2, DIP_POINTS)]


def _share_left_at_4(at_3: Floats, known_at_3: Floats, known_at_4: Floats) -> Floats:
    """Of the count and of the summed depth, by a logistic fit to nights that were measured both ways."""

    def predictors(dips: Floats) -> Floats:
        excess_depth = np.maximum(dips[:, 1] / np.maximum(dips[:, 0], 1e-9) - 3, 1e-3)
        return np.column_stack([np.ones(len(dips)), np.log(excess_depth), np.log1p(dips[:, 0])])

    shares = np.clip(known_at_4 / known_at_3, 0.01, 0.99)
    weights = np.sqrt(known_at_3[:, :1])
    coefficients = np.linalg.lstsq(weights * predictors(known_at_3), weights * np.log(shares / (1 - shares)))[0]
    left: Floats = 1 / (1 + np.exp(-predictors(at_3) @ coefficients))
    return left
