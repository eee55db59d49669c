"""The breathing analyser, as both shells run it."""

from sleepward_loopgain.extraction.extractor import BreathingExtractor, BreathingState
from sleepward_loopgain.extraction.features import BreathingFeatures
from sleepward_loopgain.summary import summarise
from sleepward_shared.analyser import Analyser, ModelPaths
from sleepward_shared.signals import Stream
from sleepward_shared.summaries.breathing import BreathingSummary

EPOCH_S = 30


def build_analyser(models: ModelPaths) -> Analyser[BreathingState, BreathingFeatures, BreathingSummary]:
    return Analyser(Stream.RESPIRATION, EPOCH_S, BreathingState, BreathingFeatures, BreathingExtractor, summarise)
