"""Scoring a run again from the evidence that it stored, with no call to the model that answered."""

import logging
import shlex
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from asktwice.asking.toolkit import Names
from asktwice.assessor import Assessor
from asktwice.assessor.deciding import WHERE_IT_APPLIES, decider_for
from asktwice.assessor.scoring import undecided
from asktwice.checkers.fits import fit_for
from asktwice.checking.deciding import decided, summed_up
from asktwice.core.assessment import Assessment
from asktwice.core.chat import ChatModel, Completion, Feature, NliModel, Request
from asktwice.core.claim import BELIEF, SUPPORT, Claim
from asktwice.core.errors import InputError, Unscorable
from asktwice.core.exchange import case_hash
from asktwice.core.loop import run_blocking, together
from asktwice.core.question import Question
from asktwice.core.settings import Settings
from asktwice.core.setup import FORMAT, QUICK_CHECKS, RunInfo, Setup
from asktwice.models.names import is_chat_name
from asktwice.runs.folder import LABELS, SOURCES, Run, StoredSources, write_info, write_results
from asktwice.runs.journal import Tally
from asktwice.runs.resuming import methods_of
from asktwice.runs.store_run import StoreRun, open_run
from asktwice.uncertainty.methods import Method
from asktwice.uncertainty.methods.registry import (
    depended_on,
    describe,
    is_ours,
    list_methods,
    outdated_in,
    prompts_of,
)

NOT_STORED = "it needs a model call whose result the run did not store"
_ROWS_AT_ONCE = 16
_BY_METHOD = ("scores", "missing", "cannot_accept", "method_notes")


class _NoCalls:
    """Stands in for a model of the run, under its name."""

    capacity = _ROWS_AT_ONCE

    def __init__(self, name: str) -> None:
        self.name = name

    async def start(self) -> str:
        return ""

    async def supports(self, feature: Feature) -> bool:
        return True

    async def complete(self, request: Request) -> list[Completion]:
        raise Unscorable(NOT_STORED)

    async def close(self) -> None:
        pass


def rescore(
    run: str | Path | Run,
    out: str | Path,
    *,
    methods: Sequence[str | Method] = (),
    nli: str | NliModel | None = None,
    base_url: str | None = None,
    checker: str | ChatModel | None = None,
    sources: str | Path | None = None,
    on_progress: Callable[[Tally], None] | None = None,
) -> Run:
    """Write a copy of a run with another checker's, NLI model's or method's scores. The others are kept.

    Args:
        run: A run that holds its text.
        out: A new folder.
        methods: Names, or `Method` objects. One that needs a call which the run did not make gets no score.
        nli: The NLI model, by name or as an object. Every method of the run that uses one is scored again.
        base_url: The server of `checker` or `nli`, if that is a chat model.
        checker: What holds the replies against their stored sources again, as `Assessor` takes it.
        sources: The index that the run was given, which it does not store.
        on_progress: Called with the counts so far.
    """
    run, folder = run if isinstance(run, Run) else open_run(run), Path(out).expanduser()
    if isinstance(run, StoreRun):
        raise InputError(f"{run.path} is a review store. Score its audits with asktwice run STORE --out NEW.")
    if run.info.no_text:
        raise InputError(
            f"{run.path} was made with --no-text. Name a run that holds its replies and sources."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Name a new folder.")
    methods = [methods] if isinstance(methods, str | Method) else [*methods]
    if checker is None and SUPPORT in methods:
        raise InputError(f"Name the checker for {SUPPORT}, as in --checker asktwice.")
    held = {name for row in run.assessments() for name in row.scores}
    redone = [name for name in _resting_on_nli(run.info) if nli and name in held]
    if checker:
        _refuse_without_sources(run, sources)
        redone.append(SUPPORT + WHERE_IT_APPLIES)
    if not methods and not redone:
        cause = (
            "none of its methods uses an NLI model" if nli else "no --checker, --method or --nli was given"
        )
        raise InputError(f"There is nothing to score again in {run.path}: {cause}.")
    given = {"nli": nli, "checker": checker, "sources": sources, "base_url": base_url}
    with _assessor(run.info, methods=[*redone, *methods], **given) as assessor:
        now = assessor.start()
        dropped = _by_another_chat_checker(run.info.setup, now, held) if checker else set()
        info = _described(run.info, assessor, now, {role for role, model in given.items() if model}, dropped)
        try:
            write_results(folder, _rescored(run, info, assessor, dropped, on_progress or (lambda _: None)))
            for name in (LABELS, SOURCES):
                if (run.path / name).exists():
                    shutil.copy(run.path / name, folder)
            write_info(folder, info)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return Run(folder, info)


def _refuse_without_sources(run: Run, index: str | Path | None) -> None:
    if run.info.setup.settings.get("sources") and not index:
        raise InputError(f"{run.path} was checked against an index. Name it with --sources.")
    stored, no_case = StoredSources(run.path), case_hash(Question(text="?"), ())
    if any(row.case_hash not in (None, no_case) and row.id not in stored for row in run.assessments()):
        raise InputError(
            f"{run.path} does not hold its rows' sources. Repeat its asktwice run command with the new "
            f"--checker, and --out NEW --from {shlex.quote(str(run.path))}."
        )


def _resting_on_nli(info: RunInfo) -> list[str]:
    fit = fit_for(_names(info.setup).chat or "")
    return [
        *(each.name for each in list_methods() if each.may_use_nli),
        *[BELIEF] * bool(fit and fit.belief.nli),
    ]


def _by_another_chat_checker(then: Setup, now: Setup, held: set[str]) -> set[str]:
    """A chat checker judges beliefs and steps too, and the copy could not say whose those scores are."""
    after = then.merged(now.only({"checker"}))
    if _names(then).chat == _names(after).chat:
        return set()
    return {
        name
        for name in held - {SUPPORT}
        if is_ours(name) and "checker" in depended_on(after, [name], True).settings
    }


def _names(setup: Setup) -> Names:
    settings: dict[str, Any] = setup.settings
    model, checker = settings.get("model", "none"), settings.get("checker", "")
    model = None if model == "none" else model
    chat = checker if is_chat_name(checker) else (*settings.get("verifiers", ()), model)[0]
    return Names(model, chat, checker)


def _assessor(info: RunInfo, **options: Any) -> Assessor:
    settings: dict[str, Any] = info.setup.settings
    model, judge = settings.get("model", "none"), settings.get("nli")
    if not options["nli"]:
        options["nli"] = _NoCalls(judge) if judge and is_chat_name(judge) else judge
    kept = {name: settings[name] for name in ("preset", "samples", "passages_in") if name in settings}
    # The checker may be the very model that answered, which must then be a real one.
    is_called = model in ("none", getattr(options["checker"], "name", options["checker"]))
    return Assessor(model if is_called else _NoCalls(model), omissions=info.omissions, **kept, **options)


def _described(info: RunInfo, assessor: Assessor, now: Setup, roles: set[str], dropped: set[str]) -> RunInfo:
    versions = now.versions
    if any(name != SUPPORT for name in outdated_in(info.setup)):
        # Stored steps and verdicts are reused, so these scores are not today's either.
        reusing = (name for name in versions if name != SUPPORT and versions[name] != "1")
        versions = versions | {name: f"{versions[name]}, on older steps" for name in reusing}
    revisions = {role: revision for role, revision in info.setup.revisions.items() if role not in roles}
    setup = info.setup.model_copy(update={"revisions": revisions}).merged(now.only(roles))
    if "checker" in roles:
        setup = setup.merged(now.only({QUICK_CHECKS, *prompts_of(describe(SUPPORT))}))
    methods = tuple(name for name in dict.fromkeys([*info.methods, *assessor.methods]) if name not in dropped)
    changes = {"methods": methods, "policy": None, "asktwice_version": version("asktwice"), "format": FORMAT}
    return info.model_copy(update=changes | {"setup": setup.merged(Setup(versions=versions))})


def _rescored(
    run: Run, info: RunInfo, assessor: Assessor, dropped: set[str], tell: Callable[[Tally], None]
) -> Iterator[Assessment]:
    """The run's threshold or the built-in rule decides. A policy was fitted on the old scores."""
    preset = info.setup.settings.get("preset")
    settings = Settings(preset=preset, threshold=info.threshold, methods=methods_of(info))
    decider, sources = decider_for(settings, None, _names(info.setup)), StoredSources(run.path)
    rows, unscored, done, total = run.assessments(), Counter[str](), 0, info.questions or 0
    tell(Tally(total=total))
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        for row in run_blocking(together(_again(row, assessor, sources, dropped) for row in batch)):
            unscored.update(name for name, why in row.missing.items() if why == NOT_STORED)
            yield decided(row, decider.judge(row))
        done += len(batch)
        tell(Tally(total=max(total, done), done=done, new=done))
    for name, count in sorted(unscored.items()):
        logging.getLogger(__name__).warning(
            "%s has no score on %d rows: %s. Add it with asktwice run instead.", name, count, NOT_STORED
        )


async def _again(
    row: Assessment, assessor: Assessor, sources: StoredSources, dropped: set[str]
) -> Assessment:
    # What runs beside a named method keeps the score that it has.
    companions = {each.name for each in assessor.selection.implied if "model" in each.needs} - {SUPPORT}
    row, stale = undecided(row), set(assessor.methods) - (companions & row.scores.keys())
    previous = _without(row, stale | dropped)
    if (
        row.question is None
        or (row.reply is None and not row.option_probabilities)
        or (row.retry and SUPPORT not in stale)
    ):
        lacking = dict.fromkeys(stale, "the run left this question unfinished")
        unscored = {"scores": previous.scores | dict.fromkeys(stale), "missing": previous.missing | lacking}
        return previous.model_copy(update=unscored)
    question = sources.question_behind(row)
    result = await assessor.assess_async(question, previous=previous.model_copy(update={"case_hash": None}))
    # These rest on the input's own columns, which a run does not store.
    kept = ("case_hash", "hashes", "outside_scores", "correct", "graded_by", "spans")
    changes = {field: getattr(row, field) for field in kept}
    if SUPPORT not in stale:
        changes |= {
            "usage": row.usage.model_copy(update={"by_method": result.usage.by_method}),
            "unread": row.unread,
        }
    return result.model_copy(update=changes)


def _without(row: Assessment, methods: set[str]) -> Assessment:
    """As if these methods had not run."""
    cleared: dict[str, Any] = {
        field: {name: value for name, value in getattr(row, field).items() if name not in methods}
        for field in _BY_METHOD
    }
    cleared["not_applicable"] = [name for name in row.not_applicable if name not in methods]
    cleared["claims"] = []
    for claim in row.claims:
        scores = {name: score for name, score in claim.scores.items() if name not in methods}
        is_judged_anew = SUPPORT in methods & row.scores.keys() or (claim.scores and not scores)
        bare = Claim(text=claim.text, start=claim.start, end=claim.end) if is_judged_anew else claim
        cleared["claims"].append(bare.model_copy(update={"scores": scores}))
    return row.model_copy(update=cleared | summed_up(cleared["claims"]))
