"""One file's questions: a first pass settles its conventions, and later passes stream its rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.datasets import roles
from asktwice.datasets.cells import is_blank
from asktwice.datasets.columns import Columns, Layout
from asktwice.datasets.gold import PositionEvidence, readings
from asktwice.datasets.names import fold, lookalike_notes
from asktwice.datasets.row_stream import RowStream
from asktwice.datasets.rows import Conventions, Fields
from asktwice.datasets.source import Row, Source

NAMES_KEPT = 2_000
_ASKING = ("question", "messages", "options", "gold")


@dataclass(frozen=True)
class BadRow:
    cause: str


class QuestionFile:
    def __init__(
        self, source: Source, joined: Sequence[Source], columns: Columns, yes_no: bool, gold_base: int | None
    ) -> None:
        self.source = source
        self._stream = RowStream(source, columns, joined)
        self._columns = columns
        self._yes_no = yes_no
        self._gold_base = gold_base
        self.names: dict[str, None] = {}
        """The file's columns, in order. This and the next two are filled by the first pass."""
        self.fields: dict[str, dict[str, None]] = {}
        self.states_kinds = False

    @property
    def ignored(self) -> list[str]:
        used = {name for names in self.fields.values() for name in names}
        return [name for name in self.names if name not in used]

    def __iter__(self) -> Iterator[tuple[int, Question | BadRow]]:
        conventions = self.conventions
        subject, only_ids = self.source.subject, self.source.only_ids
        rated: set[str] = set()
        for ordinal, row, fields in self._laid_out(self._stream):
            if fields is None:
                yield row.number, BadRow(row.fault or "")
                continue
            try:
                id = fields.text("id") or f"{subject or 'row'}-{ordinal}"
                if id in rated or (only_ids is not None and id not in only_ids):
                    continue
                if fields.layout.published.repeats_ids:
                    rated.add(id)
                yield row.number, fields.question(id, subject, conventions)
            except (ValueError, InputError) as error:
                yield row.number, BadRow(str(error))

    @cached_property
    def conventions(self) -> Conventions:
        positions, answers = PositionEvidence(), roles.YesNoEvidence()
        forms: set[str] = set()
        filled: set[str] = set()
        rows = self._with_roles_settled()
        has_gold_column = has_questions = False
        has_replies = self._columns.inferred.chat_replies
        layout = None
        for _, row, fields in self._laid_out(rows):
            if fields is None:
                continue
            if fields.layout is not layout:
                layout = fields.layout
                self._note_layout(layout, fields)
                has_gold_column |= layout.gold_name == "gold"
            if len(filled) < min(len(self.names), NAMES_KEPT):
                filled.update(name for name, cell in row.cells.items() if not is_blank(cell))
            has_replies = has_replies or not is_blank(fields.cell("reply"))
            has_questions = has_questions or not all(is_blank(fields.cell(field)) for field in _ASKING)
            # A bad cell is reported with its row in the next pass.
            with suppress(ValueError):
                options, first = fields.options()
                golds = fields.golds(has_gold_column)
                for gold in golds if options else ():
                    custom = layout.published.gold_base if first is None else first
                    positions.add(row.number, gold, options, layout.gold_name, custom)
                    if len(read := readings(gold, options)) == 1:
                        forms.update(read)
                if fields.stated_kind(bool(options), self._yes_no):
                    self.states_kinds = True
                elif len(golds) == 1 and not options and is_blank(fields.cell("option_probabilities")):
                    answers.add(row.number, *fields.exchange(), golds[0])
        self._refuse_absent_columns()
        has_replies |= self._stream.logs_replies and "reply" in self.fields
        try:
            published = layout is not None and layout.published.gold_base is not None
            base = positions.base(published) if self._gold_base is None else self._gold_base
            gold_column = next(iter(self.fields.get("gold", ())), "")
            short_forms = answers.reads_short_forms(gold_column, "gold" in self._columns.chosen)
            settled = {*self.fields, *self._columns.chosen, *["reply"] * has_replies}
            self.source.notes.update(lookalike_notes([n for n in self.ignored if n in filled], settled))
        except InputError as error:
            raise self.source.refusal(str(error)) from None
        if base is not None:
            self.source.notes.add(f"Gold numbers were read as positions: {base} is option A.")
        if "reply" in self.fields and not has_replies:
            self.source.notes.add("The column of replies is empty, so the model will write them.")
        if has_no_questions := has_replies and not has_questions:
            self.source.notes.add("Every question is empty, so each reply is checked as a text of its own.")
        are_texts = has_no_questions or (has_replies and self.source.rows is not None)
        return Conventions(
            self._yes_no, base, frozenset(forms), has_gold_column, has_replies, short_forms, are_texts
        )

    def _with_roles_settled(self) -> Iterator[tuple[int, Row]]:
        rows = iter(self._stream)
        start = list(islice(rows, roles.ROWS_SEEN))
        try:
            inferred = roles.infer(
                [row.cells for _, row in start], self._columns, self._yes_no, self.source.notes
            )
        except InputError as error:
            raise self.source.refusal(str(error)) from None
        self._columns = Columns(self._columns.chosen, inferred)
        return chain(start, rows)

    def _laid_out(self, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row, Fields | None]]:
        layout = None
        for ordinal, row in rows:
            if row.fault:
                yield ordinal, row, None
                continue
            try:
                layout = self._columns.layout(tuple(row.cells))
            except InputError as error:
                # After a good row, the doubt is this row's own rather than the header's.
                raise self.source.refusal(str(error), row.number if layout else None) from None
            yield ordinal, row, Fields(row.cells, layout)

    def _note_layout(self, layout: Layout, fields: Fields) -> None:
        if len(self.names) < NAMES_KEPT:
            self.names |= dict.fromkeys(fields.row)
        for field, column in layout.single.items():
            self.fields.setdefault(field, {})[column] = None
        for field, series in layout.series.items():
            self.fields.setdefault(field, {}).update(dict.fromkeys(series.values()))
        if layout.published.note:
            self.source.notes.add(layout.published.note)

    def _refuse_absent_columns(self) -> None:
        if not self.names:
            return
        present = f"Its columns are: {', '.join(name[:40] for name in list(self.names)[:30])}."
        found = set(map(fold, self._stream.reached))
        for field, wanted in self._columns.chosen.items():
            if wanted and fold(wanted) not in found and not found.issuperset(map(fold, wanted.split(","))):
                raise self.source.refusal(f"--column {field}={wanted} names no column. {present}")
        if self.fields.keys().isdisjoint(("question", "messages", "reply")):
            raise self.source.refusal(f'it has no "question". {present} Pass --column question=NAME.')
