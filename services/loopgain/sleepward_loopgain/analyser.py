"""The breathing analyser, as both shells run it."""

from functools import partial

from sleepward_loopgain.extraction.extractor import BreathingExtractor, BreathingState
from sleepward_loopgain.extraction.features import BreathingFeatures
from sleepward_loopgain.monitor.breathing import MONITOR
from sleepward_loopgain.phenotypes.model import load_model
from sleepward_loopgain.summary import summarise
from sleepward_shared.analyser import Analyser, ModelPaths
from sleepward_shared.signals import Stream
from sleepward_shared.summaries.breathing import BreathingSummary

EPOCH_S = 30


def build_analyser(models: ModelPaths) -> Analyser[BreathingState, BreathingFeatures, BreathingSummary]:
    with_model = partial(summarise, phenotypes=load_model(models.phenotypes) if models.phenotypes else None)
    return Analyser(
        stream=Stream.RESPIRATION,
        epoch_s=EPOCH_S,
        state_type=BreathingState,
        features_type=BreathingFeatures,
        extractor=BreathingExtractor,
        summarise=with_model,
        monitor=MONITOR,
    )
