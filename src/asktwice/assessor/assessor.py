"""Answers a question, checks the answer and decides whether an expert should look."""

import asyncio
import copy
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple, Self

from asktwice.asking.toolkit import HoldsModels, Toolkit
from asktwice.assessor.deciding import ByPolicy, decider_for
from asktwice.assessor.scoring import assemble, kept_scores, refuse_mismatch, scores_of, undecided
from asktwice.assessor.selection import Selection
from asktwice.assessor.setups import described, start_other_models
from asktwice.calibration import Policy
from asktwice.checking.check import encoder_of
from asktwice.checking.deciding import MEDIA, decided, unchecked
from asktwice.checking.revising import Writer, revised
from asktwice.claims import cut_claims
from asktwice.core import defaults
from asktwice.core.assessment import Assessment, Cost
from asktwice.core.chat import ChatModel, Feature, Message, NliModel
from asktwice.core.errors import InputError, Unscorable
from asktwice.core.loop import Once, run_blocking, run_on_model_loop
from asktwice.core.messages import has_media
from asktwice.core.question import Question
from asktwice.core.settings import Settings
from asktwice.core.setup import Setup
from asktwice.uncertainty.evidence import Evidence, claims, exchange
from asktwice.uncertainty.evidence.costs import cached_work, estimate, note_work
from asktwice.uncertainty.methods import Method, Score, versioned
from asktwice.uncertainty.methods.claim_checks import claim_support

_ROWS_IN_FLIGHT = 64


class _Started(NamedTuple):
    setup: Setup
    features: frozenset[Feature]
    selection: Selection


class Needs(NamedTuple):
    """What `Assessor.start` loads. Whatever else a question needs is loaded when it comes."""

    model: bool = True
    encoder: bool = False


class Assessor(HoldsModels):
    """Answers and checks questions. A model loads at `start`, or with the first question that needs it.

    `model` answers: "local:ID", "hf:ID", "openai:NAME", "none", or an object like those of
    `asktwice.testing`, which then checks too. `nli` is the entailment model, by name or as an object.
    `options` are the other settings, which docs/python.md describes; `methods` may hold `Method` objects.
    """

    def __init__(
        self, model: str | ChatModel = defaults.MODEL, *, nli: str | NliModel | None = None, **options: Any
    ) -> None:
        own: dict[str, Method] = {}
        if isinstance(methods := options.get("methods"), list | tuple):
            own = {each.name: versioned(each) for each in methods if isinstance(each, Method)}
            options["methods"] = [each.name if isinstance(each, Method) else each for each in methods]
        self._hold(Toolkit({"model": model, "nli": nli, **options}), own)

    @classmethod
    def on(cls, tools: Toolkit) -> Self:
        """One that shares the models of a `Checker`."""
        assessor = cls.__new__(cls)
        assessor._hold(tools, {})
        return assessor

    def _hold(self, tools: Toolkit, own_methods: dict[str, Method]) -> None:
        settings = tools.settings
        self.tools, self._own_methods = tools, own_methods
        self.policy = Policy.load(settings.policy) if settings.policy else None
        self.needs = Needs(encoder=bool(settings.checker or settings.sources))
        self._choose(settings)

    def _choose(self, settings: Settings) -> None:
        self.settings, self._process, tools = settings, os.getpid(), self.tools
        self._decider = decider_for(settings, self.policy, tools.names)
        support = claim_support(encoder_of(tools))
        methods = {support.name: support, **self._own_methods}
        self._selected = Selection.of(settings.methods, self._decider, tools, methods)
        self._started = {each: Once(partial(self._start, each)) for each in (False, True)}
        self._ready: _Started | None = None
        self._check_policy(self.setup)

    def replace(self, **options: Any) -> Self:
        """A new assessor with `options` changed. It borrows model objects, and leaves them open."""
        merged = {**dict(self.settings), **self.tools.objects, **options}
        if self._own_methods:
            merged["methods"] = [self._own_methods.get(each, each) for each in merged["methods"]]
        other = type(self)(**merged)
        other._borrowed = [given.name for given in self.tools.objects.values()]
        return other

    def on_same_models(
        self, methods: Sequence[str] = (), threshold: float | None = None, needs: Needs | None = None
    ) -> Self:
        """One that differs only in its methods, its rule or what it starts. Closing either closes both."""
        changes = {"methods": tuple(methods) or self.settings.methods}
        rule = {} if threshold is None else {"threshold": threshold}
        other = copy.copy(self)
        other.needs = needs or self.needs
        other._choose(self.settings.model_copy(update=changes | rule))
        return other

    def needs_of(self, questions: Iterable[Question]) -> Needs:
        """What must be loaded to assess these."""
        model = encoder = False
        for question in questions:
            evidence = Evidence(question, self.tools)
            model = model or self._selected.needs_model(evidence)
            methods = self._selected.for_question(evidence) if self.tools.encoder_name else ()
            encoder = encoder or any(method.by_claim and "sources" in method.needs for method in methods)
            if model and encoder:
                break
        return Needs(model, encoder)

    async def _start_here(self, with_model: bool) -> _Started:
        self._refuse_if_closed()
        if self._process != os.getpid():
            # A forked child must start its own models.
            self._choose(self.settings)
        return await self._started[with_model]()

    async def prepare(self, evidence: Evidence) -> Selection:
        """Loads what this question needs, and tells `evidence` what the model can measure.

        On the models' event loop. A caller that gives up leaves a model loading, for the next one.
        """
        if evidence.question.context or evidence.question.messages:
            await asyncio.to_thread(lambda: evidence.sources)
        has_model = self._ready is not None and "model" in self._ready.setup.revisions
        started = await asyncio.shield(self._start_here(has_model or self._selected.needs_model(evidence)))
        evidence.tools = evidence.tools.but(features=started.features)
        return started.selection

    @property
    def selection(self) -> Selection:
        """Once started, less the methods that the model cannot serve."""
        return self._ready.selection if self._ready else self._selected

    @property
    def methods(self) -> tuple[str, ...]:
        """The names of all the methods that may run."""
        return tuple(self.selection.methods)

    @property
    def from_names(self) -> bool:
        """Whether `settings` alone can rebuild this assessor, as nothing was given as an object."""
        return not self.tools.objects and not self._own_methods

    @property
    def setup(self) -> Setup:
        """What `start` returns, less the models' revisions. Loads nothing."""
        versions = {name: method.version for name, method in self.selection.methods.items() if method.version}
        return described(self.tools).model_copy(update={"versions": versions})

    @property
    def capacity(self) -> int:
        """How many questions to keep in flight, once started."""
        tools = self.tools
        busiest = tools.model if self.needs.model else None if tools.encoder_name else tools.checker
        return busiest.capacity if busiest else _ROWS_IN_FLIGHT

    def start(self) -> Setup:
        """Load and probe the models, so that a wrong name, key or method shows before any long work."""
        return run_blocking(self.start_async())

    async def start_async(self) -> Setup:
        """As `start`, for async code."""

        async def work() -> Setup:
            started = await self._start_here(self.needs.model)
            if self.needs.encoder and (encoder := encoder_of(self.tools)):
                await encoder.start()
            return started.setup

        return await run_on_model_loop(work())

    async def _start(self, with_model: bool) -> _Started:
        tools, selection, revisions = self.tools, self._selected, {}
        features = tools.features
        if tools.model and with_model:
            revisions["model"] = await tools.model.start()
            features = await selection.features_of(tools.model)
            selection = selection.served_by(tools.settings.model, features)
        with_nli = (with_model or not tools.model) and selection.needs_nli(tools)
        revisions |= await start_other_models(tools, with_nli)
        started = _Started(self.setup.model_copy(update={"revisions": revisions}), features, selection)
        self._check_policy(started.setup)
        if with_model or self._ready is None:
            self._ready = started
        return started

    def _check_policy(self, setup: Setup) -> None:
        if self.policy is None:
            return
        if outdated := self.policy.outdated(setup):
            self._decider = ByPolicy(self.policy, outdated)
        elif differences := self.policy.setup.differences(setup):
            raise InputError(
                f"{self.settings.policy} was fitted for another set-up: {'; '.join(differences)}. "
                "Use the settings that it was fitted for, or calibrate again."
            )

    def check(self, question: Question) -> None:
        """Refuse a question that cannot be scored. `assess` would mark its scores missing."""
        self.selection.refuse_unsuited(Evidence(question, self.tools))
        cut_claims(question.reply or "", question.text)

    def assess(self, question: Question | str, *, revise: bool = False) -> Assessment:
        """Answer `question`, or take the reply that it brings, then check that reply and decide on it.

        A failed call does not raise: the assessment has `error`, and goes to review. With `revise`, the
        model rewrites a doubted reply, and the revision takes its place if it passes the same checks.
        """
        return run_blocking(self.assess_async(question, revise=revise))

    async def assess_async(
        self,
        question: Question | str,
        *,
        previous: Assessment | None = None,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] | None = None,
        revise: bool = False,
    ) -> Assessment:
        """As `assess`, for async code.

        Args:
            question: A `Question`, or the text of an open question.
            previous: An earlier assessment of the same question, whose evidence is not gathered again.
            history: A chat's earlier turns, as pairs of role and text.
            on_progress: Called with a few words as each stage begins.
            revise: Whether the model rewrites a doubted reply. A revision that passes takes its place.
        """
        asked = Question(text=question) if isinstance(question, str) else question
        evidence = Evidence(asked, self.tools, previous, history, on_progress)
        return await run_on_model_loop(self.assess_evidence(evidence, revise))

    async def assess_evidence(
        self,
        evidence: Evidence,
        revise: bool,
        writer: Writer | None = None,
        on_first: Callable[[Assessment], None] = lambda _: None,
    ) -> Assessment:
        """On the models' event loop. `on_first` gets the first verdict, before any revision is tried."""
        selection = await self.prepare(evidence)

        async def assess(evidence: Evidence) -> Assessment:
            with closing(evidence):
                return await self._assess(evidence, selection)

        on_first(first := await assess(evidence))
        if not revise:
            return first
        return await revised(
            first, evidence.question, evidence, lambda new: assess(evidence.about(new)), writer
        )

    async def _assess(self, evidence: Evidence, selection: Selection) -> Assessment:
        if has_media(evidence.question.messages or ()):
            return unchecked(evidence.question, MEDIA)
        refuse_mismatch(evidence)
        decider = self._decider
        done, scores = kept_scores(evidence.earlier), dict[str, Score]()
        for stage in range(len(decider.stages)):
            pending = [m for m in selection.for_question(evidence, stage) if m.name not in done | scores]
            found, failure = await scores_of(evidence, pending)
            scores |= found
            if evidence.found(exchange):
                with suppress(Unscorable):
                    await claims(evidence)
            assessment = assemble(evidence, scores, failure, selection.unsuited(evidence))
            if (judgement := decider.judge(assessment)).decision != "continue":
                break
        # Only the rows of a run, which all have ids, are ever estimated.
        if assessment.id and self.settings.cache and not assessment.error:
            await note_work(evidence, self.setup, scores)
        return decided(assessment, judgement)

    def decide(self, assessment: Assessment) -> Assessment:
        """The same scores under this assessor's rule, threshold or policy. No model is called."""
        assessment = undecided(assessment)
        return decided(assessment, self._decider.judge(assessment))

    def is_finished(self, assessment: Assessment) -> bool:
        """Whether assessing again would add nothing."""
        if assessment.retry or (self.policy and self._decider.judge(assessment).decision == "continue"):
            return False
        return self.selection.is_covered_by(assessment)

    def estimate(
        self, question: Question, previous: Assessment | None = None, *, cache: bool = False
    ) -> Cost:
        """Roughly, the calls and tokens still to spend on a question. `cache` leaves out what it holds."""
        evidence = Evidence(question, self.tools, previous)
        cached = run_blocking(cached_work(evidence, self.setup)) if cache else set()
        left = [
            method
            for method in self.selection.for_question(evidence)
            if evidence.earlier.scores.get(method.name) is None and f"method {method.name}" not in cached
        ]
        samples = ["samples"] if any("samples" in method.needs for method in left) else []
        return estimate(evidence, [*samples, *(kind for method in left for kind in method.calls)], cached)
