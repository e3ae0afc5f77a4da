"""What a run folder or a review store records of an assessor, and what it keeps when it goes on."""

from importlib.metadata import version

from asktwice.assessor import Assessor
from asktwice.assessor.selection import WHERE_IT_APPLIES
from asktwice.checking.decisions.groups import BUILT_IN
from asktwice.core.run_info import RunInfo
from asktwice.core.setup import Setup


def resumed(given: Assessor, earlier: RunInfo | None) -> Assessor:
    """A folder keeps its methods and its threshold, unless others are named."""
    if earlier is None:
        return given
    keeps_methods = not (given.settings.methods or given.policy or earlier.policy)
    threshold = earlier.threshold if given.settings.threshold is None else None
    return given.on_same_models(_words(earlier) if keeps_methods else (), threshold)


def without_text(given: Assessor, earlier: RunInfo | None) -> Assessor:
    """There is then no cache, and a question is redone whole, with the folder's other methods too."""
    words = given.selection.words
    others = [word for word in (_words(earlier) if earlier else ()) if word not in words]
    if not others and not given.settings.cache:
        return given
    return given.replace(cache=False, methods=[*others, *words])


def recorded(info: RunInfo, assessor: Assessor, setup: Setup, earlier: RunInfo | None = None) -> RunInfo:
    """Adds what is known once the models have loaded, and keeps what `earlier` recorded."""
    before, selection = earlier or RunInfo(setup=Setup()), assessor.selection
    names = (*before.methods, *(method.name for method in (*selection.named, *selection.implied)))
    return info.model_copy(
        update={
            "asktwice_version": version("asktwice"),
            "setup": before.setup.merged(setup),
            "methods": tuple(dict.fromkeys(names)),
            "built_in_methods": before.built_in_methods or bool(selection.alternatives),
            "threshold": assessor.settings.threshold,
            "policy": assessor.policy.model_dump(mode="json") if assessor.policy else None,
        }
    )


def _words(info: RunInfo) -> list[str]:
    return [
        *(name + WHERE_IT_APPLIES for name in info.methods),
        *([BUILT_IN] if info.built_in_methods else []),
    ]
