"""The questions of a run, all checked before any work, with the answers that other runs hold."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.core.setup import RunInfo, Setup
from asktwice.datasets import Dataset
from asktwice.runs.store_run import StoreRun, open_run, store_at
from asktwice.uncertainty.evidence import read

Source = str | Path | Dataset | Iterable[Question]


@dataclass(frozen=True)
class Input:
    rows: Iterable[Question]
    """Can be read more than once. Each has an id of its own."""
    ids: list[str]
    recorded: set[str]
    """What any row brings of a model's output."""
    info: RunInfo
    """What `run.json` says of the input."""
    given_name: str = ""
    store: StoreRun | None = None
    """The review store whose audits these are."""


def checked_input(source: Source, model_name: str | None, panel: Sequence[str | Path]) -> Input:
    return _with_panel(_from_source(source), model_name, [panel] if isinstance(panel, str | Path) else panel)


def _from_source(source: Source) -> Input:
    if store := store_at(source):
        if not (audits := [question for question, _ in store.to_score_again()]):
            raise InputError(
                f"{store.path} has no marked audits to score again. Mark them in the review queue."
            )
        return replace(_from_list(audits, store.path.resolve().name), store=store)
    if isinstance(source, str | Path):
        source = Dataset(source)
    if not isinstance(source, Dataset):
        return _from_list(source, "questions")
    found = source.check()
    info = RunInfo(dataset=source.name, fingerprint=source.fingerprint, setup=Setup())
    info.skipped_rows = found.skipped
    return Input(source, found.ids, found.recorded, info, source.given_name)


def _from_list(questions: Iterable[Question], name: str) -> Input:
    rows, digest = [], hashlib.sha256()
    for number, question in enumerate(questions, start=1):
        if not isinstance(question, Question):
            raise InputError(f"Item {number} is a {type(question).__name__}. Give asktwice.Question objects.")
        rows.append(question if question.id else question.model_copy(update={"id": str(number)}))
        digest.update(rows[-1].model_dump_json(exclude_none=True).encode())
    if not rows:
        raise InputError("There are no questions to run.")
    [(commonest, count)] = Counter(row.id for row in rows).most_common(1)
    if count > 1:
        raise InputError(f'{count} questions have the id "{commonest}". Give each its own id, or none.')
    info = RunInfo(dataset=name, fingerprint=digest.hexdigest(), setup=Setup())
    return Input(rows, [str(row.id) for row in rows], _recorded(rows), info)


def _recorded(rows: Iterable[Question]) -> set[str]:
    return {name for row in rows for name in row.recorded()}


class _Answer(NamedTuple):
    label: str | None
    asked: int | None
    """A hash of the question and options that it was given for, if they are stored."""


_Panel = dict[str, dict[str, _Answer]]
"""By model, and then by id."""


def _with_panel(questions: Input, model_name: str | None, others: Sequence[str | Path]) -> Input:
    """`others` are runs, or files of replies, whose rows have the ids of these."""
    if not others and not (model_name and questions.recorded):
        return questions
    panel: _Panel = {}
    for path in others:
        name, answers = _read(Path(path).expanduser())
        name = name if name not in (*panel, model_name) else f"{name} ({Path(path).name})"
        if name in panel:
            raise InputError(
                f"Two members of the panel are named {name}. Give each run its own --model-name."
            )
        if not (shared := len(answers.keys() & questions.ids)):
            raise InputError(
                f"{path} has no id in common with {questions.info.dataset}, so its answers match no row."
            )
        if lacking := len(questions.ids) - shared:
            logging.getLogger(__name__).warning("Rows that %s has no answer for: %d.", path, lacking)
        panel[name] = answers
    rows = _Rows(questions.rows, model_name, panel)
    if not panel and "answers" not in questions.recorded:
        return replace(questions, rows=rows)
    added = {name: {key: each.label for key, each in answers.items()} for name, answers in panel.items()}
    content = json.dumps([questions.info.fingerprint, model_name, added], sort_keys=True)
    questions.info.fingerprint = hashlib.sha256(content.encode()).hexdigest()
    # This pass also refuses an answer to another question, before any work.
    return replace(questions, rows=rows, recorded=_recorded(rows))


@dataclass(frozen=True)
class _Rows:
    given: Iterable[Question]
    model_name: str | None
    panel: _Panel

    def __iter__(self) -> Iterator[Question]:
        return map(self._completed, self.given)

    def _completed(self, row: Question) -> Question:
        found = {name: answers[str(row.id)] for name, answers in self.panel.items() if row.id in answers}
        for name, answer in found.items():
            if answer.asked not in (None, _asked(row.text, row.options)):
                raise InputError(
                    f'Under the id "{row.id}", {name} answered another question, or other options.'
                )
        answers = (row.answers or {}) | {name: answer.label for name, answer in found.items()}
        changes: dict[str, Any] = {"answers": answers or None}
        if row.reply is None and self.model_name in answers:
            changes["reply"] = answers[self.model_name] or ""
        if row.model is None and (row.reply is not None or "reply" in changes):
            changes["model"] = self.model_name
        return row.model_copy(update=changes)


def _read(path: Path) -> tuple[str, dict[str, _Answer]]:
    """The model's name, and its answers. A question that it never replied to has none."""
    answers, writers = {}, set[str | None]()
    if path.is_dir():
        run = open_run(path)
        model = str(run.info.setup.settings.get("model"))
        for row in run.assessments():
            if row.answer is not None or not row.error:
                asked = _asked(row.question, row.options) if row.question else None
                answers[str(row.id)] = _Answer(row.answer, asked)
                writers.add(row.model or (None if row.supplied_reply else model))
        writers = {run.info.model_name} if run.info.model_name else writers - {"none"}
    else:
        for question in Dataset(path):
            if question.reply is not None:
                asked = _asked(question.text, question.options)
                answers[str(question.id)] = _Answer(read(question.reply, question), asked)
                writers.add(question.model)
    if not answers:
        raise InputError(f"{path} holds no replies, so it cannot join a panel.")
    return (len(writers) == 1 and writers.pop()) or path.stem, answers


def _asked(question: str, options: dict[str, str] | None) -> int:
    return hash(tuple(" ".join(text.split()) for text in (question, *(options or {}).values())))
