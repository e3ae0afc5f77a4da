"""Scoring a run again from the evidence that it stored, with no call to the model that answered."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from asktwice.asking.calls import together
from asktwice.asking.toolkit import Names
from asktwice.assessor import Assessor
from asktwice.assessor.deciding import decider_for
from asktwice.assessor.scoring import undecided
from asktwice.checkers.fits import fit_for
from asktwice.checking.assessing import decided
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Completion, Feature, NliModel, Request
from asktwice.core.claim import BELIEF
from asktwice.core.errors import InputError, Unscorable
from asktwice.core.loop import run_blocking
from asktwice.core.question import Question
from asktwice.core.run_info import RunInfo
from asktwice.core.settings import Settings
from asktwice.core.setup import Setup
from asktwice.models.names import is_chat_name
from asktwice.runs.folder import Run, read_labels, write_labels, write_run
from asktwice.runs.store_run import StoreRun, open_run
from asktwice.uncertainty.methods import Method, list_methods

NOT_STORED = "it needs a model call whose result the run did not store"
_ROWS_AT_ONCE = 32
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
) -> Run:
    """Write a copy of a run with other methods' scores, or another NLI model's. The other scores are kept.

    Args:
        run: A run that holds its text.
        out: A new folder.
        methods: Names, or `Method` objects. One that needs a call which the run did not make gets no score.
        nli: The NLI model, by name or as an object. Every method of the run that uses one is scored again.
        base_url: The server of `nli`, if that is a chat model.
    """
    run, folder = run if isinstance(run, Run) else open_run(run), Path(out).expanduser()
    if isinstance(run, StoreRun) or run.info.no_text:
        what = "is a review store" if isinstance(run, StoreRun) else "was made with --no-text"
        raise InputError(f"{run.path} {what}. Name a run that holds its replies and their evidence.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Name a new folder.")
    methods = [methods] if isinstance(methods, str | Method) else [*methods]
    held = {name for row in run.assessments() for name in row.scores}
    redone = [name for name in _resting_on_nli(run.info) if nli and name in held]
    if not methods and not redone:
        cause = "none of its methods uses an NLI model" if nli else "neither --method nor --nli was given"
        raise InputError(f"There is nothing to score again in {run.path}: {cause}.")
    with _assessor(run.info, [*redone, *methods], nli, base_url) as assessor:
        info = _described(run.info, assessor, assessor.start(), bool(nli))
        try:
            written = write_run(folder, _rescored(run, assessor), **dict(info))
            # Calibration tells from this file whether rows of a sheet were passed over.
            if labels := read_labels(run.path):
                write_labels(folder, labels)
            return written
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise


def _resting_on_nli(info: RunInfo) -> list[str]:
    settings: dict[str, Any] = info.setup.settings
    [checker, *_] = settings.get("verifiers") or [settings.get("model", "none")]
    fit = fit_for(checker)
    of_fit = [BELIEF] if fit and fit.belief.nli else []
    return [*(method.name for method in list_methods() if method.may_use_nli), *of_fit]


def _assessor(
    info: RunInfo, methods: list[str | Method], nli: str | NliModel | None, base_url: str | None
) -> Assessor:
    settings: dict[str, Any] = info.setup.settings
    model, judge = settings.get("model", "none"), nli or settings.get("nli")
    if not nli and isinstance(judge, str) and is_chat_name(judge):
        judge = _NoCalls(judge)
    kept = {name: settings[name] for name in ("preset", "samples") if name in settings}
    return Assessor(
        model if model == "none" else _NoCalls(model), nli=judge, base_url=base_url, methods=methods, **kept
    )


def _described(info: RunInfo, assessor: Assessor, now: Setup, has_new_nli: bool) -> RunInfo:
    setup = info.setup.merged(Setup(versions=now.versions))
    if has_new_nli:
        setup.revisions.pop("nli", None)
        revision = {"nli": now.revisions["nli"]} if "nli" in now.revisions else {}
        setup = setup.merged(Setup(settings={"nli": now.settings["nli"]}, revisions=revision))
    methods = tuple(dict.fromkeys([*info.methods, *assessor.methods]))
    changes = {"setup": setup, "methods": methods, "policy": None, "asktwice_version": version("asktwice")}
    return info.model_copy(update=changes | {"format": RunInfo.model_fields["format"].default})


def _rescored(run: Run, assessor: Assessor) -> Iterator[Assessment]:
    """The run's threshold or the built-in rule decides. A policy was fitted on the old scores."""
    recorded = {
        name: value
        for name, value in run.info.setup.settings.items()
        if name in ("model", "verifiers", "preset")
    }
    settings = Settings(**recorded, threshold=run.info.threshold, methods=run.info.methods)
    model = None if settings.model == "none" else settings.model
    names = Names(model, (*settings.verifiers, model)[0], str(run.info.setup.settings.get("checker")))
    decider = decider_for(settings, None, names)
    rows, unscored = run.assessments(), Counter[str]()
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        for row in run_blocking(together(_again(row, assessor) for row in batch)):
            unscored.update(name for name, why in row.missing.items() if why == NOT_STORED)
            yield decided(row, decider.judge(row))
    for name, count in sorted(unscored.items()):
        logging.getLogger(__name__).warning(
            "%s has no score on %d rows: %s. Add it with asktwice run instead.", name, count, NOT_STORED
        )


async def _again(row: Assessment, assessor: Assessor) -> Assessment:
    row, stale = undecided(row), set(assessor.methods) - _only_companions(assessor, row)
    cleared: dict[str, Any] = {
        field: {name: value for name, value in getattr(row, field).items() if name not in stale}
        for field in _BY_METHOD
    }
    cleared["not_applicable"] = [name for name in row.not_applicable if name not in stale]
    cleared["claims"] = [
        claim.model_copy(update={"scores": {n: s for n, s in claim.scores.items() if n not in stale}})
        for claim in row.claims
    ]
    previous = row.model_copy(update=cleared)
    if row.retry or row.question is None or (row.reply is None and not row.option_probabilities):
        lacking = dict.fromkeys(stale, "the run left this question unfinished")
        unscored = {"scores": previous.scores | dict.fromkeys(stale), "missing": previous.missing | lacking}
        return previous.model_copy(update=unscored)
    result = await assessor.assess_async(
        _question(row), previous=previous.model_copy(update={"case_hash": None})
    )
    # These rest on the context and the input's own columns, which a run does not store.
    kept = ("case_hash", "hashes", "outside_scores", "correct", "graded_by", "spans")
    usage = row.usage.model_copy(update={"by_method": result.usage.by_method})
    return result.model_copy(update={field: getattr(row, field) for field in kept} | {"usage": usage})


def _only_companions(assessor: Assessor, row: Assessment) -> set[str]:
    """What runs beside a named method keeps the score that it has."""
    return {
        method.name for method in assessor.selection.implied if "model" in method.needs
    } & row.scores.keys()


def _question(row: Assessment) -> Question:
    were_recorded = row.samples and "samples" not in row.usage.by_call
    return Question(
        **row.model_dump(include={"id", "question", "kind", "options", "subject", "group", "model", "gold"}),
        several=True if row.options and "," in (row.answer or "") else None,
        reply=row.reply if row.supplied_reply else None,
        cut_off=row.cut_off,
        samples=[each.model_dump(include={"text", "logprobs"}) for each in row.samples]
        if were_recorded
        else None,
        option_probabilities=row.option_probabilities,
        answers=row.panel or None,
    )
