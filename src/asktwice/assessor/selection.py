"""Which methods run: from the names that the user gave, what the model allows, and each question."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from asktwice.asking.toolkit import Toolkit
from asktwice.assessor.deciding import ALTERNATIVES, BUILT_IN, WHERE_IT_APPLIES, Decider
from asktwice.checking.check import states_nothing
from asktwice.core.assessment import Assessment, member_of
from asktwice.core.chat import ChatModel, Feature
from asktwice.core.errors import InputError
from asktwice.models.names import shareable_name
from asktwice.uncertainty.evidence import Evidence
from asktwice.uncertainty.evidence.sample import FEWEST_SAMPLES
from asktwice.uncertainty.methods import Method, registry
from asktwice.uncertainty.methods.registry import methods_of_row

FEATURES: dict[Feature, str] = {
    "logprobs": "log-probabilities",
    "choice-probabilities": "the log-probabilities of each choice",
    "token-entropies": "each token's distribution",
}
# With no model, what a row must bring to meet a need.
_RECORDED = {"samples": "samples", "logprobs": "logprobs", "choice-probabilities": "option_probabilities"}


@dataclass(frozen=True)
class Selection:
    named: tuple[Method, ...]
    """These always get a score, or a reason for having none."""
    implied: tuple[Method, ...]
    """These run where they apply."""
    alternatives: tuple[tuple[Method, ...], ...]
    """Of these groups, the first with a method that applies is run. One that needs sources runs beside it."""
    stages: tuple[frozenset[str], ...]
    """What the decider insists on, stage by stage, with companions. All else runs in the first."""
    later: frozenset[str]
    """The methods that only a later stage asks for."""

    @classmethod
    def of(cls, words: Iterable[str], decider: Decider, tools: Toolkit, own: Mapping[str, Method]) -> Self:
        """`words` are those of `--method`, and `own` has methods that are not the registry's."""
        given = [
            w if w in own or member_of(w) else w.strip().lower() for w in words
        ] or decider.default_methods
        chosen = [name for word in given for name in _spelled_out(word)]

        def describe(name: str) -> Method:
            return own.get(name) or registry.describe(name)

        def with_companions(names: Iterable[str]) -> list[str]:
            bare = [name.removesuffix(WHERE_IT_APPLIES) for name in names]
            brought = [] if tools.settings.preset else [c for name in bare for c in describe(name).companions]
            return [*bare, *brought]

        insisted = [name for stage in decider.stages for name in stage]
        named = {name: describe(name) for name in [*insisted, *chosen] if not name.endswith(WHERE_IT_APPLIES)}
        for method in named.values():
            if lack := _lack(method, tools):
                raise InputError(f"{method.name} needs {lack}.")

        def possible(names: Iterable[str]) -> tuple[Method, ...]:
            return tuple(method for method in map(describe, dict.fromkeys(names)) if not _lack(method, tools))

        stages = tuple(frozenset(with_companions(stage)) for stage in decider.stages)
        return cls(
            named=tuple(named.values()),
            implied=possible(name for name in with_companions([*insisted, *chosen]) if name not in named),
            alternatives=tuple(map(possible, ALTERNATIVES)) if BUILT_IN in given else (),
            stages=stages,
            later=frozenset().union(*stages[1:]) - stages[0] - {*with_companions(chosen)},
        )

    @property
    def methods(self) -> dict[str, Method]:
        """All that may run."""
        return {m.name: m for group in (self.named, self.implied, *self.alternatives) for m in group}

    @property
    def words(self) -> tuple[str, ...]:
        """What selects the same methods again, with the same decider."""
        return (
            *(m.name for m in self.named if m.name not in self.later),
            *(m.name + WHERE_IT_APPLIES for m in self.implied if m.name not in self.later),
            *([BUILT_IN] if self.alternatives else []),
        )

    async def features_of(self, model: ChatModel) -> frozenset[Feature]:
        """Log-probabilities are free, and keeping them lets a later method reuse this reply."""
        needs = {need for method in self.methods.values() for need in method.needs}
        worth_asking = [each for each in FEATURES if each in needs or each != "token-entropies"]
        return frozenset([feature for feature in worth_asking if await model.supports(feature)])

    def served_by(self, model: str, features: frozenset[Feature]) -> Self:
        """Refuses a named method that needs a feature which the model lacks, and drops any other."""
        lacking = FEATURES.keys() - features
        for method in self.named:
            for feature in lacking.intersection(method.needs):
                raise InputError(
                    f"{method.name} needs {FEATURES[feature]}, which {shareable_name(model)} does not give. "
                    "Choose another model, or a method that needs only text, such as "
                    f"{' or '.join(registry.OF_TEXT_ALONE)}."
                )

        def served(methods: Iterable[Method]) -> tuple[Method, ...]:
            return tuple(method for method in methods if lacking.isdisjoint(method.needs))

        return replace(self, implied=served(self.implied), alternatives=tuple(map(served, self.alternatives)))

    def needs_nli(self, tools: Toolkit) -> bool:
        """At the start. Open questions, and implied methods on recorded rows, load it when they come."""
        methods = self.methods.values() if tools.model else self.named
        return any("nli" in m.needs or (tools.settings.preset and "nli" in m.paper_needs) for m in methods)

    def for_question(self, evidence: Evidence, stage: int | None = None) -> list[Method]:
        """Up to a stage of the decider, or for all of them."""
        groups = [[m for m in group if applies(m, evidence)] for group in self.alternatives]
        found = [
            *methods_of_row(evidence),
            *self.named,
            *(m for m in self.implied if applies(m, evidence)),
            *next(filter(None, groups), []),
            *(m for group in groups for m in group if "sources" in m.needs),
        ]
        waiting = set() if stage is None else self.later.difference(*self.stages[: stage + 1])
        return list({m.name: m for m in found if m.name not in waiting}.values())

    def needs_model(self, evidence: Evidence) -> bool:
        """Whether the answering model has any work to do on this question."""
        question, tools = evidence.question, evidence.tools
        if tools.model is None or question.reply is None or question.labels:
            return tools.model is not None
        free = {method.name for method in methods_of_row(evidence)}
        methods = [method for method in self.for_question(evidence) if method.name not in free]
        if not all(method.by_claim for method in methods):
            return True
        is_asked = tools.checker is tools.model and any("model" in method.needs for method in methods)
        return is_asked and not states_nothing(question.reply, question.text)

    def unsuited(self, evidence: Evidence) -> set[str]:
        return {method.name for method in (*self.named, *self.implied) if not applies(method, evidence)}

    def is_covered_by(self, assessment: Assessment) -> bool:
        """Whether it holds all that the first stage would add."""
        wanted = {method.name for method in (*self.named, *self.implied)} - self.later
        suited = assessment.scores.keys() - {*assessment.not_applicable}
        has_alternative = any(method.name in suited for group in self.alternatives for method in group)
        return wanted <= {*assessment.scores, *assessment.not_applicable} and (
            has_alternative or not any(self.alternatives)
        )

    def refuse_unrecorded(self, recorded: Collection[str], has_verifiers: bool) -> None:
        """With no model, a named method needs rows that bring what it reads. See `Question.recorded`."""
        for method in self.named:
            lacking = [
                what for need, what in _RECORDED.items() if need in method.needs and what not in recorded
            ]
            if "verifier" in method.needs and not (has_verifiers or {"samples", "answers"} & {*recorded}):
                lacking = ["other models' answers"]
            if lacking:
                raise InputError(
                    f"With --model none, {method.name} needs recorded {lacking[0]}, and the input has none. "
                    "Add them, or choose a model or another method."
                )

    def refuse_unsuited(self, evidence: Evidence) -> None:
        if evidence.tools.model is None:
            self.refuse_unrecorded(evidence.question.recorded(), bool(evidence.tools.verifiers))
        for method in self.named:
            if "options" in method.needs and not evidence.question.labels:
                raise InputError(f"{method.name} needs a question with options, or --yes-no.")
            if "sources" in method.needs and not evidence.has_sources:
                raise InputError(f"{method.name} needs sources. Give a context, or --sources.")


def applies(method: Method, evidence: Evidence) -> bool:
    question, needs = evidence.question, method.needs
    if ("options" in needs and not question.labels) or ("sources" in needs and not evidence.has_sources):
        return False
    if method.applies is not None and not method.applies(evidence):
        return False
    if evidence.tools.model:
        return True
    if "choice-probabilities" in needs:
        return bool(question.option_probabilities)
    samples = question.samples or []
    return "samples" not in needs or any("logprobs" not in needs or each.logprobs for each in samples)


def _spelled_out(word: str) -> list[str]:
    if word == "all":
        return [method.name + WHERE_IT_APPLIES for method in registry.list_methods()]
    return list(registry.PAPER) if word == "paper" else [] if word == BUILT_IN else [word]


def _lack(method: Method, tools: Toolkit) -> str | None:
    if tools.model is None and not (method.by_claim and tools.checker):
        return "a language model, and --model is none" if "model" in method.needs else None
    if "verifier" in method.needs and not tools.verifiers:
        return "another model: name one with --verifier"
    if "samples" in method.needs and tools.settings.samples < FEWEST_SAMPLES:
        return f"--samples {FEWEST_SAMPLES} or more"
    return None
