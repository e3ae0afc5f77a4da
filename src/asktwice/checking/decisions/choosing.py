"""Which way of deciding the settings ask for."""

from dataclasses import replace

from asktwice.calibration import Policy
from asktwice.checking.decisions.built_in import BuiltInRule
from asktwice.checking.decisions.by_policy import NOT_FOR_CHATS, ByPolicy
from asktwice.checking.decisions.decider import Decider
from asktwice.checking.decisions.notes import Checkers
from asktwice.checking.decisions.threshold import Threshold
from asktwice.core.settings import Settings
from asktwice.models.names import shareable_name


def decider_for(settings: Settings, policy: Policy | None, needs_sources: bool) -> Decider:
    """With `needs_sources`, the built-in rule decides only on a reply that has sources."""
    model = None if settings.model == "none" else shareable_name(settings.model)
    checkers = Checkers(model, *map(shareable_name, settings.verifiers[:1]))
    threshold = Threshold(settings.threshold or 0.0, checkers)
    if policy:
        return ByPolicy(policy, otherwise=replace(threshold, notes=(NOT_FOR_CHATS,)))
    if settings.threshold is not None or settings.preset or model is None:
        return threshold
    return BuiltInRule(checkers, needs_sources)
