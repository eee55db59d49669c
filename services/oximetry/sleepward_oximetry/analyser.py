"""The oximetry analyser, as both shells run it."""

from functools import partial

from sleepward_oximetry.extractor import HeldReadings, Seconds, SecondsExtractor
from sleepward_oximetry.monitor import MONITOR
from sleepward_oximetry.summary import summarise
from sleepward_oximetry.svm.model import SHIPPED_MODEL, load_model
from sleepward_shared.analyser import Analyser, ModelPaths
from sleepward_shared.signals import Stream
from sleepward_shared.summaries.oximetry import OximetrySummary


def build_analyser(models: ModelPaths) -> Analyser[HeldReadings, Seconds, OximetrySummary]:
    adult_model = load_model(models.oximetry or SHIPPED_MODEL, "adult")
    child_model = load_model(models.paediatric_oximetry, "child") if models.paediatric_oximetry else None
    return Analyser(
        stream=Stream.OXIMETRY,
        epoch_s=30,
        state_type=HeldReadings,
        features_type=Seconds,
        extractor=SecondsExtractor,
        summarise=partial(summarise, adult_model=adult_model, child_model=child_model),
        monitor=MONITOR,
    )
