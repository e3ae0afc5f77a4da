"""A run's replies out to a sheet for people to label, and their labels back in."""

import io
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from asktwice.core.assessment import Assessment
from asktwice.core.claim import Span
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.core.source import joined
from asktwice.datasets import Dataset, cells
from asktwice.datasets.columns import fold
from asktwice.datasets.formats import RowFile
from asktwice.report.document import to_csv
from asktwice.runs import Run, open_run
from asktwice.runs.folder import Label, StoredSources, label_key, read_labels, write_labels
from asktwice.runs.resuming import sole_writer
from asktwice.runs.store_run import StoreRun
from asktwice.sources.chats import sources_of

log = logging.getLogger(__name__)

KEY, CORRECT, WRONG_TEXT = "key", "correct", "wrong text"
_WIDTHS = {"id": 10, "shown before": 50, "question": 50, "reply": 70, CORRECT: 10, WRONG_TEXT: 50, KEY: 20}
_LONGEST_CELL = 32_767
_CUT = " [cut here: too long for a cell]"
_MOST_ROWS = 1_000_000


def export_labels(run: str | Path, sheet: str | Path, *, source: str | Path | Dataset | None = None) -> int:
    """Write a run's replies to a new sheet, in random order and with no score. Returns how many.

    Args:
        run: The run's folder.
        sheet: The .xlsx or .csv file to make.
        source: The run's input. Needed to show sources and earlier turns only if the run lacks them.
    """
    path = Path(sheet).expanduser()
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"{path}: a sheet's name must end in .xlsx or .csv.")
    if path.exists():
        raise InputError(f"{path} exists, and may hold labels. Name a new file.")
    results = _to_label(folder := open_run(run))
    if not 0 < len(results) <= _MOST_ROWS:
        raise InputError(
            f"{folder.path} has {len(results):,} readable replies, and a sheet takes 1 to a million."
        )
    if source is None:
        stored = StoredSources(folder.path)
        shown = _shown_before(stored.question_behind(row) for row in results.values() if row.id in stored)
    else:
        shown = _shown_before(source if isinstance(source, Dataset) else Dataset(source))
    if source is not None and any((result.id, result.question) not in shown for result in results.values()):
        raise InputError(
            f"The questions that were given are not those of {folder.path}. Name the run's own input."
        )
    rows = [
        [result.id, shown.get((result.id, result.question)), _asked(result), result.reply, None, None, key]
        for key, result in results.items()
    ]
    frame = pl.DataFrame(rows, schema=dict.fromkeys(_WIDTHS, pl.String), orient="row")
    frame = frame if any(shown.values()) else frame.drop("shown before")
    # Without the byte-order mark, Excel reads UTF-8 as another encoding.
    content = to_csv(frame).encode("utf-8-sig") if path.suffix.lower() == ".csv" else _workbook(frame)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600, exist_ok=False)
    path.write_bytes(content)
    return len(rows)


def _to_label(run: Run) -> dict[str, Assessment]:
    """By key, in the sheet's order. Keys are hashes, so the first rows are a fair sample of the rest."""
    if isinstance(run, StoreRun):
        raise InputError(f"{run.path} is a review store. Its answers are marked in the service's queue.")
    if run.info.no_text:
        raise InputError(
            f'{run.path} was made with --no-text. Put labels in its input, as a "correct" column.'
        )
    readable = (result for result in run.assessments() if result.reply and result.answer is not None)
    return dict(sorted((label_key(result), result) for result in readable))


def _asked(result: Assessment) -> str:
    options = (f"{letter}. {text}" for letter, text in (result.options or {}).items())
    return "\n".join([result.question or "", *options])


def _shown_before(questions: Iterable[Question]) -> dict[tuple[str | None, str | None], str | None]:
    def shown(question: Question) -> str | None:
        turns = [f"{turn.role}: {turn.content}" for turn in question.history]
        sources = joined(sources_of(question, question.history, ()))
        return "\n\n".join(filter(None, [*turns, sources and f"sources: {sources}"])) or None

    return {(question.id, question.text): shown(question) for question in questions}


def _workbook(frame: pl.DataFrame) -> bytes:
    from xlsxwriter import Workbook

    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        page = book.add_worksheet("labels")
        # As text, a pasted "- Take two" or "=" is no formula, even after it is edited.
        style = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@"})
        for column, name in enumerate(frame.columns):
            page.set_column(column, column, _WIDTHS[name], style)
            page.write_string(0, column, name, book.add_format({"bold": True}))
            for row, text in enumerate(frame[name], start=1):
                if text and len(text) > _LONGEST_CELL:
                    text = text[: _LONGEST_CELL - len(_CUT)] + _CUT
                if text:
                    page.write_string(row, column, text)
        verdicts, choices = frame.columns.index(CORRECT), ["yes", "no", "unsure"]
        page.data_validation(1, verdicts, len(frame), verdicts, {"validate": "list", "source": choices})
        page.freeze_panes(1, 0)
    return content.getvalue()


class _Sheet(RowFile):
    no_header = f'no column is headed "{KEY}". Keep the headings that the export wrote.'

    def is_header(self, names: Iterable[str]) -> bool:
        return bool({KEY, CORRECT} & set(map(fold, names)))


def import_labels(run: str | Path, sheet: str | Path) -> int:
    """Add a sheet's labels to its run: all of them, or none if a row is bad. Returns how many.

    Args:
        run: The run's folder.
        sheet: A file that `export_labels` wrote and people filled in. An empty row keeps any earlier label.
    """
    folder, source = open_run(run), _Sheet(Path(sheet).expanduser())
    if not source.path.is_file():
        raise InputError(f"{sheet} is not a file. Name a sheet that asktwice label --export wrote.")
    results = _to_label(folder)
    found = _read(source, results)
    with sole_writer(folder.path):
        earlier = read_labels(folder.path)
        merged = {key: label for key, label in (earlier | found).items() if label}
        write_labels(folder.path, merged)
    if changed := sum(earlier[key] != label for key, label in found.items() if key in earlier):
        log.warning("Earlier labels that this sheet replaces: %d.", changed)
    has_label = [key in merged or key in found or each.correct is not None for key, each in results.items()]
    if skipped := has_label[: sum(has_label)].count(False):
        log.warning(
            "Rows that were passed over: at least %d. Accuracy and any guarantee hold only if the labelled "
            "rows were not picked for how they look. Label from the top of the sheet down.",
            skipped,
        )
    return sum(label is not None for label in found.values())


def _read(source: _Sheet, results: Mapping[str, Assessment]) -> dict[str, Label | None]:
    """None withdraws a label."""
    found: dict[str, Label | None] = {}
    for number, row, fault in source.rows():
        if fault:
            raise source.refusal(f"{fault}. Correct the row.", number)
        named = {fold(name): cell for name, cell in row.items()}
        if absent := {KEY, CORRECT} - named.keys():
            raise source.refusal(
                f'it has no column "{min(absent)}". Keep the headings that the export wrote.'
            )
        verdict, quotations = named[CORRECT], named.get(fold(WRONG_TEXT))
        if cells.is_blank(verdict) and cells.is_blank(quotations):
            continue
        try:
            if (result := results.get(key := str(named[KEY]).strip().lower())) is None:
                raise ValueError("its key is that of no reply in this run")
            label = _label(verdict, quotations, result.reply)
            if found.setdefault(key, label) != label:
                raise ValueError("an earlier row labels the same reply differently")
        except ValueError as error:
            raise source.refusal(f"{error}. Correct the row; nothing was imported.", number) from None
    if not found:
        raise source.refusal(f'it holds no labels. Write yes or no under "{CORRECT}", and save it.')
    return found


def _label(verdict: Any, quotations: Any, reply: str | None) -> Label | None:
    spans = [Span(**span) for span in cells.spans(cells.lines(quotations), reply) or ()]
    correct = False if cells.is_blank(verdict) else cells.verdict(verdict)
    if correct and spans:
        raise ValueError(f'the reply is called correct, and "{WRONG_TEXT}" is not empty')
    # A wrong reply with nothing quoted says nothing of which claims are wrong.
    return None if correct is None else Label(correct=correct, spans=spans or ([] if correct else None))
