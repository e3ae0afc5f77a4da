"""One file's questions: a first pass settles its conventions, and later passes stream its rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice

from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.datasets import roles
from asktwice.datasets.cells import is_blank
from asktwice.datasets.columns import fold, names_in
from asktwice.datasets.formats import Row, RowFile
from asktwice.datasets.gold import ChoiceGold
from asktwice.datasets.row_stream import JoinedFile, RowStream
from asktwice.datasets.rows import Conventions, Fields

NAMES_KEPT = 2_000
_ASKING = ("question", "messages", "options", "gold")


class QuestionFile:
    def __init__(
        self,
        file: RowFile,
        joined: Sequence[JoinedFile] = (),
        yes_no: bool = False,
        gold_base: int | None = None,
    ) -> None:
        self.file = file
        self._stream = RowStream(file, joined)
        self._yes_no, self._gold_base = yes_no, gold_base
        self.names: dict[str, None] = {}
        """The file's columns, in order. This and the next two are filled by the first pass."""
        self.fields: dict[str, dict[str, None]] = {}
        self.states_kinds = False

    @property
    def ignored(self) -> list[str]:
        used = {name for names in self.fields.values() for name in names}
        return [name for name in self.names if name not in used]

    def questions(self, on_bad_row: Callable[[str], object]) -> Iterator[tuple[int, Question]]:
        """Each with its row's number. `on_bad_row` is given the place and the cause."""
        file, conventions = self.file, self._conventions
        rated: set[str] = set()
        for ordinal, row in self._stream:
            try:
                if row.fault:
                    raise ValueError(row.fault)
                fields = Fields(row.cells, file.columns)
                id = fields.text("id") or f"{file.subject or 'row'}-{ordinal}"
                if id in rated or (file.only_ids is not None and id not in file.only_ids):
                    continue
                if fields.layout.published.repeats_ids:
                    rated.add(id)
                yield row.number, fields.question(id, file.subject, conventions)
            except (ValueError, InputError) as error:
                on_bad_row(f"{file.place(row.number)}: {error}")

    @cached_property
    def _conventions(self) -> Conventions:
        try:
            return self._first_pass()
        except ValueError as doubt:
            raise self.file.refusal(str(doubt)) from None

    def _first_pass(self) -> Conventions:
        columns, notes = self.file.columns, self.file.notes
        rows = (row for _, row in self._stream)
        start = list(islice(rows, roles.ROWS_SEEN))
        roles.infer([row.cells for row in start], columns, self._yes_no, notes)
        found = Conventions(
            self._yes_no, ChoiceGold(self._gold_base), has_replies=columns.chats_end_with_replies
        )
        filled: set[str] = set()
        has_questions, layout = False, None
        for row in (row for row in chain(start, rows) if not row.fault):
            try:
                fields = Fields(row.cells, columns)
            except InputError as error:
                # After a good row, the doubt is this row's own rather than the header's.
                raise self.file.refusal(str(error), row.number if layout else None) from None
            if fields.layout is not layout:
                layout = fields.layout
                found.has_gold_column |= layout.gold_name == "gold"
                self._note_layout(row, fields)
            if len(filled) < min(len(self.names), NAMES_KEPT):
                filled.update(name for name, cell in row.cells.items() if not is_blank(cell))
            found.has_replies = found.has_replies or not is_blank(fields.cell("reply"))
            has_questions = has_questions or not all(is_blank(fields.cell(field)) for field in _ASKING)
            # A bad cell is reported with its row in the next pass.
            with suppress(ValueError):
                self._note_gold(row.number, fields, found)
        self._refuse_absent_columns()
        found.choice_gold.settle(published=layout is not None and layout.published.gold_base is not None)
        found.optionless_gold.settle(next(iter(self.fields.get("gold", ())), ""), "gold" in columns.chosen)
        found.has_replies |= self._stream.logs_replies and "reply" in self.fields
        found.needs_no_question = found.has_replies and (not has_questions or self.file.entries is not None)
        settled = {*self.fields, *columns.chosen, *["reply"] * found.has_replies}
        notes.update(roles.lookalike_notes([name for name in self.ignored if name in filled], settled))
        if found.choice_gold.base is not None:
            notes.add(f"Gold numbers were read as positions: {found.choice_gold.base} is option A.")
        if "reply" in self.fields and not found.has_replies:
            notes.add("The column of replies is empty, so the model will write them.")
        if found.needs_no_question:
            notes.add("Every question is empty, so each reply is checked as a text of its own.")
        return found

    def _note_layout(self, row: Row, fields: Fields) -> None:
        if len(self.names) < NAMES_KEPT:
            self.names |= dict.fromkeys(row.cells)
        for field, column in fields.layout.columns.items():
            self.fields.setdefault(field, {}).update(dict.fromkeys(names_in(column)))
        if note := fields.layout.published.note:
            self.file.notes.add(note)

    def _note_gold(self, row: int, fields: Fields, found: Conventions) -> None:
        (options, first), golds = fields.options(), fields.golds(found.has_gold_column)
        custom = fields.layout.published.gold_base if first is None else first
        for gold in golds if options else ():
            found.choice_gold.add(row, gold, options, fields.layout.gold_name, custom)
        if fields.stated_kind(bool(options), self._yes_no):
            self.states_kinds = True
        elif len(golds) == 1 and not options and is_blank(fields.cell("option_probabilities")):
            found.optionless_gold.add(row, golds[0], *fields.exchange())

    def _refuse_absent_columns(self) -> None:
        if not self.names:
            return
        present = f"Its columns are: {', '.join(name[:40] for name in list(self.names)[:30])}."
        found = set(map(fold, self._stream.reached))
        for field, wanted in self.file.columns.chosen.items():
            if wanted and fold(wanted) not in found and not found.issuperset(map(fold, wanted.split(","))):
                raise self.file.refusal(f"--column {field}={wanted} names no column. {present}")
        if self.fields.keys().isdisjoint(("question", "messages", "reply")):
            raise self.file.refusal(f'it has no "question". {present} Pass --column question=NAME.')
