"""Answers a question, checks the answer and decides whether an expert should look."""

import copy
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self

from asktwice.asking.toolkit import Toolkit
from asktwice.assessor.assembler import assemble, decided, kept_scores, unchecked, undecided
from asktwice.assessor.models import (
    build_toolkit,
    close_toolkit,
    describe_toolkit,
    kept_from,
    start_other_models,
    with_kept,
)
from asktwice.assessor.previous import refuse_mismatch
from asktwice.assessor.revising import revised
from asktwice.assessor.scoring import scores_of
from asktwice.assessor.selection import Selection
from asktwice.calibration import Policy
from asktwice.checking.decisions import decider_for
from asktwice.claims import cut_claims
from asktwice.core import defaults
from asktwice.core.assessment import Assessment, Cost
from asktwice.core.chat import ChatModel, Message, NliModel
from asktwice.core.errors import InputError, ModelError, Unscorable
from asktwice.core.loop import run_at_home, run_blocking
from asktwice.core.messages import has_media
from asktwice.core.once import Once
from asktwice.core.question import Question
from asktwice.core.settings import Settings
from asktwice.core.setup import Setup
from asktwice.models.budget import Budget
from asktwice.uncertainty.evidence import Evidence, claims, exchange
from asktwice.uncertainty.evidence.cached_work import cached_work, note_work
from asktwice.uncertainty.evidence.costs import estimate
from asktwice.uncertainty.methods import Method, Score
from asktwice.uncertainty.methods.versions import versioned

_RECORDED_ROWS_IN_FLIGHT = 64


class _Started(NamedTuple):
    setup: Setup
    tools: Toolkit
    selection: Selection


class Assessor:
    """Answers and checks questions. Models load at `start`, or with the first question.

    `model` answers and checks: "local:ID", "hf:ID", "openai:NAME", "none", or an object like those of
    `asktwice.testing`. `nli` is the entailment model, by name or as an object. `options` are the other
    settings, which docs/python.md describes; `methods` may hold `Method` objects as well as names.
    """

    def __init__(
        self, model: str | ChatModel = defaults.MODEL, *, nli: str | NliModel | None = None, **options: Any
    ) -> None:
        self._model = None if isinstance(model, str) else model
        self._nli = None if nli is None or isinstance(nli, str) else nli
        self._own_methods: dict[str, Method] = {}
        if isinstance(methods := options.get("methods"), list | tuple):
            self._own_methods = {each.name: versioned(each) for each in methods if isinstance(each, Method)}
            options["methods"] = [each.name if isinstance(each, Method) else each for each in methods]
        settings = Settings(model=getattr(model, "name", model), nli=getattr(nli, "name", nli), **options)
        self.policy = Policy.load(settings.policy) if settings.policy else None
        if self.policy:
            settings = settings.model_copy(update=kept_from(self.policy.setup, settings))
        self._budget = Budget(settings.max_calls)
        self._process = os.getpid()
        self._tools = build_toolkit(settings, self._budget, self._model, self._nli)
        self._closed = threading.Event()
        self._borrowed: list[ChatModel | NliModel] = []
        self._choose(settings, needs_sources=False)

    def _choose(self, settings: Settings, needs_sources: bool) -> None:
        self.settings, self._needs_sources = settings, needs_sources
        self._decider = decider_for(settings, self.policy, needs_sources)
        self._selected = Selection.of(settings.methods, self._decider, self._tools, self._own_methods)
        self._started = Once(self._start)
        self._ready: _Started | None = None
        self._check_policy(self.setup)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(**dict(settings))

    def replace(self, **options: Any) -> Self:
        """A new assessor with `options` changed. It borrows model objects, and leaves them open."""
        given = {"model": self._model or self.settings.model, "nli": self._nli or self.settings.nli}
        merged = {**dict(self.settings), **given, **options}
        if self._own_methods:
            merged["methods"] = [self._own_methods.get(each, each) for each in merged["methods"]]
        other = type(self)(**merged)
        other._borrowed = [model for model in (self._model, self._nli) if model]
        return other

    def on_same_models(
        self, methods: Sequence[str] = (), threshold: float | None = None, needs_sources: bool = False
    ) -> Self:
        """An assessor that differs only in its methods or its rule. Closing either closes both."""
        changes = {"methods": tuple(methods) or self.settings.methods}
        rule = {} if threshold is None else {"threshold": threshold}
        other = copy.copy(self)
        other._choose(self.settings.model_copy(update=changes | rule), needs_sources)
        return other

    def as_recorded(self, setup: Setup) -> Self:
        """On the same models, with what a run recorded in place of the defaults that have changed since."""
        if not (kept := kept_from(setup, self.settings)):
            return self
        other = copy.copy(self)
        other._tools = with_kept(self._tools, kept)
        other._choose(self.settings.model_copy(update=kept), self._needs_sources)
        return other

    async def _start_here(self) -> _Started:
        """A forked child has its parent's clients and files, without the threads that serve them."""
        if self._process != os.getpid():
            # Kept, since closing those would disturb the parent.
            self._inherited = self._tools
            self._tools = build_toolkit(self._tools.settings, self._budget, self._model, self._nli)
            self._process, self._started = os.getpid(), Once(self._start)
        return await self._started()

    @property
    def selection(self) -> Selection:
        """Once started, less the methods that the model cannot serve."""
        return self._ready.selection if self._ready else self._selected

    @property
    def tools(self) -> Toolkit:
        """Once started, with what the model can measure."""
        return self._ready.tools if self._ready else self._tools

    @property
    def methods(self) -> tuple[str, ...]:
        """The names of all the methods that may run."""
        return tuple(self.selection.methods)

    @property
    def from_names(self) -> bool:
        """Whether `settings` alone can rebuild this assessor, as nothing was given as an object."""
        return self._model is None and self._nli is None and not self._own_methods

    @property
    def setup(self) -> Setup:
        """What `start` returns, less the models' revisions. Loads nothing."""
        versions = {name: method.version for name, method in self.selection.methods.items() if method.version}
        return describe_toolkit(self._tools).model_copy(update={"versions": versions})

    @property
    def capacity(self) -> int:
        """How many questions to keep in flight, once started."""
        return self._tools.model.capacity if self._tools.model else _RECORDED_ROWS_IN_FLIGHT

    @property
    def calls_made(self) -> int:
        """Calls that reached a model, as `max_calls` counts them."""
        return self._budget.spent

    def start(self) -> Setup:
        """Load and probe the models, so that a wrong name, key or method shows before any long work."""
        return run_blocking(self.start_async())

    async def start_async(self) -> Setup:
        """As `start`, for async code."""
        return (await run_at_home(self._start_here())).setup

    async def _start(self) -> _Started:
        tools, selection = self._tools, self._selected
        revisions = {"sources": tools.index.fingerprint} if tools.index else {}
        if tools.model:
            revisions["model"] = await tools.model.start()
            tools = replace(tools, features=await selection.features_of(tools.model))
            selection = selection.served_by(self._tools.settings.model, tools.features)
        revisions |= await start_other_models(tools, selection.needs_nli(tools))
        setup = self.setup.model_copy(update={"revisions": revisions})
        self._check_policy(setup)
        self._ready = _Started(setup, tools, selection)
        return self._ready

    def _check_policy(self, setup: Setup) -> None:
        if self.policy and (differences := self.policy.setup.differences(setup)):
            raise InputError(
                f"{self.settings.policy} was fitted for another set-up: {'; '.join(differences)}. "
                "Use the settings that it was fitted for, or calibrate again."
            )

    def check(self, question: Question) -> None:
        """Refuse a question that cannot be scored. `assess` would mark its scores missing."""
        self.selection.refuse_unsuited(Evidence(question, self._tools))
        cut_claims(question.reply or "")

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
        self._refuse_if_closed()
        asked = Question(text=question) if isinstance(question, str) else question

        async def work() -> Assessment:
            evidence = Evidence(asked, (await self._start_here()).tools, previous, history, on_progress)
            first = await self.assess_evidence(evidence)
            return await revised(first, evidence, self.assess_evidence) if revise else first

        return await run_at_home(work())

    async def assess_evidence(self, evidence: Evidence) -> Assessment:
        """Once started, and on the models' event loop."""
        self._refuse_if_closed()
        if has_media(evidence.question.messages or ()):
            return unchecked(evidence.question, "the reply rests on an image, a sound or a file")
        try:
            return await self._assess(evidence, self.selection)
        finally:
            evidence.close()

    def _refuse_if_closed(self) -> None:
        if self._closed.is_set():
            raise ModelError("This assessor is closed. Make a new one.")

    async def _assess(self, evidence: Evidence, selection: Selection) -> Assessment:
        refuse_mismatch(evidence)
        if (decider := self._decider.for_chat(evidence.history)) is not self._decider:
            selection = Selection.of((), decider, evidence.tools, {})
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
        evidence = Evidence(question, self._tools, previous)
        cached = run_blocking(cached_work(evidence, self.setup)) if cache else set()
        left = [
            method
            for method in self.selection.for_question(evidence)
            if evidence.earlier.scores.get(method.name) is None and f"method {method.name}" not in cached
        ]
        samples = ["samples"] if any("samples" in method.needs for method in left) else []
        return estimate(evidence, [*samples, *(kind for method in left for kind in method.calls)], cached)

    def close(self) -> None:
        """Free the models. The assessor cannot be used again."""
        run_blocking(self.close_async())

    async def close_async(self) -> None:
        """As `close`, for async code."""
        self._closed.set()
        if self._process == os.getpid():
            await run_at_home(close_toolkit(self._tools, but=self._borrowed))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()
