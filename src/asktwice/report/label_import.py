"""Reads a labelled sheet back into its run."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.core.span import Span
from asktwice.datasets import cells, labels
from asktwice.datasets.columns import Columns
from asktwice.datasets.formats import read_rows
from asktwice.datasets.names import fold
from asktwice.datasets.source import Source
from asktwice.report.label_export import CORRECT, KEY, WRONG_TEXT, labellable_run, to_label
from asktwice.runs.admission import sole_writer
from asktwice.runs.labels import Label, read_labels, write_labels

log = logging.getLogger(__name__)


class _SheetColumns(Columns):
    no_header = f'no column is headed "{KEY}". Keep the headings that the export wrote.'

    def is_header(self, names: Iterable[str]) -> bool:
        return bool({KEY, CORRECT} & set(map(fold, names)))


def import_labels(run: str | Path, sheet: str | Path) -> int:
    """Add a sheet's labels to its run: all of them, or none if a row is bad. Returns how many.

    Args:
        run: The run's folder.
        sheet: A file that `export_labels` wrote and people filled in. An empty row keeps any earlier label.
    """
    folder, source = labellable_run(run), Source(Path(sheet).expanduser())
    if not source.path.is_file():
        raise InputError(f"{sheet} is not a file. Name a sheet that asktwice label --export wrote.")
    results = to_label(folder)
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


def _read(source: Source, results: Mapping[str, Assessment]) -> dict[str, Label | None]:
    """None withdraws a label."""
    found: dict[str, Label | None] = {}
    for number, row, fault in read_rows(source, _SheetColumns({})):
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
    spans = [Span(**span) for span in labels.spans(labels.lines(quotations), reply) or ()]
    correct = False if cells.is_blank(verdict) else labels.verdict(verdict)
    if correct and spans:
        raise ValueError(f'the reply is called correct, and "{WRONG_TEXT}" is not empty')
    # A wrong reply with nothing quoted says nothing of which claims are wrong.
    return None if correct is None else Label(correct=correct, spans=spans or ([] if correct else None))
