"""One file's questions: a first pass settles what its columns and values mean, and later ones stream them."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from string import ascii_uppercase
from typing import Any

from asktwice.core.errors import InputError
from asktwice.core.question import YES_NO, Question
from asktwice.datasets import cells
from asktwice.datasets.calls import messages_in
from asktwice.datasets.cells import PLAIN_VERDICTS, VERDICTS, is_blank, word
from asktwice.datasets.columns import NAMES, field_of, fold, in_series, name_like, names_in, usual_name
from asktwice.datasets.formats import Row, RowFile
from asktwice.datasets.gold import YES_OR_NO, ChoiceGold, asks_openly
from asktwice.datasets.published import published_layout
from asktwice.datasets.row_stream import RowStream
from asktwice.datasets.rows import READERS, Conventions, Fields

NAMES_KEPT = 2_000
_ASKING = ("question", "messages", "options", "gold")
ROWS_SEEN = 200
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_WRITER = r"(?:model|llm|ai|bot|chatbot|gpt|assistant|generated|predicted|system|actual|rag)"
_RIGHT_ANSWER = re.compile(r"(?:expected|reference|ideal|gold|target|correct|ground truth|human) ")
# Each is matched against the whole name, as lower-case words without digits.
_LOOKS = {
    "reply": (
        "a model's reply",
        r"(?:.* )?(?:outputs?|completions?|generations?|predictions?|responses?|reply|assistant)(?: text)?"
        rf"|preds?|{_WRITER}(?: .*)? (?:answers?|text|message|preds?)",
    ),
    "context": (
        "a context",
        r"(?:.* )?(?:contexts?|passages?|documents?|docs|chunks|snippets|evidence|sources|vignette|background"
        r"|(?:patient|clinical|case|medical|source) (?:notes?|history|record|report|summary|text))"
        r"|case|history",
    ),
    "options": ("options", r"(?:.* )?(?:options|choices|alternatives|distractors?|candidates)|answers"),
}


class QuestionFile:
    def __init__(self, stream: RowStream, yes_no: bool = False, gold_base: int | None = None) -> None:
        self.file, self._stream = stream.file, stream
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
        start = list(islice(rows, ROWS_SEEN))
        _find_roles(_Sample([row.cells for row in start], self.file), self._yes_no)
        found = Conventions(self._yes_no, ChoiceGold(self._gold_base))
        found.has_replies = columns.chats_end_with_replies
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
        notes.update(_lookalike_notes([name for name in self.ignored if name in filled], settled))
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


class _Sample:
    """A file's first rows, while its columns are given out."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], file: RowFile) -> None:
        self._rows, self.columns, self._notes = rows, file.columns, file.notes
        self._names = dict.fromkeys(name for row in rows for name in row)
        self.chosen = {**published_layout(set(map(fold, self._names))).columns, **file.columns.chosen}
        taken = set(map(fold, (*self.chosen.values(), *file.columns.wanted)))
        self.free = [name for name in self._names if fold(name) not in taken]

    def named(self, *folded: str) -> str | None:
        return next((name for wanted in folded for name in self.free if fold(name) == wanted), None)

    def column(self, field: str) -> str | None:
        if field in self.chosen:
            return name_like(self.chosen[field], self._names) if self.chosen[field] else None
        return usual_name(field, self.free)

    def values(self, name: str | None) -> list[Any]:
        return [row[name] for row in self._rows if name and not is_blank(row.get(name))]

    def values_of(self, field: str) -> list[Any]:
        return self.values(self.column(field))

    @property
    def has_options(self) -> bool:
        spread = [name for name in self.free if (in_series(fold(name)) or ("",))[0] == "options"]
        chosen = [name for field, name in self.chosen.items() if field == "options" or field not in NAMES]
        filled = sum(bool(self.values(name)) for name in spread)
        return any(chosen) or filled > 1 or bool(self.values_of("options"))

    def assign(self, field: str, name: str, *notes: str) -> None:
        self._notes.update(notes)
        self.chosen[field] = self.columns.inferred[field] = name
        self.free = [other for other in self.free if other != name]


def _find_roles(sample: _Sample, yes_no: bool) -> None:
    """Tells the file's `Columns` what the values say. Raises ValueError where they leave a doubt too."""
    columns = sample.columns
    _find_conversation(sample)
    _find_options(sample)
    for name in sample.free:
        field, values = field_of(name), sample.values(name)
        # Without a question, a fault in the messages is worth its own error.
        is_needed = field == "messages" and not sample.values_of("question")
        if values and not is_needed and not any(_may_hold(field, cell) for cell in values):
            columns.unread.add(name)
    sample.free = [name for name in sample.free if name not in columns.unread]
    chats = filter(None, map(messages_in, () if "reply" in columns.chosen else sample.values_of("messages")))
    columns.chats_end_with_replies = any(chat[-1]["role"] == "assistant" for chat in chats)
    if not columns.chats_end_with_replies:
        _find_ragas_reply(sample)
    _find_verdicts(sample, columns.chats_end_with_replies or sample.column("reply") is not None, yes_no)


def _may_hold(field: str | None, cell: Any) -> bool:
    """Columns named for these fields may be anything, and are read only if a cell has the field's shape."""
    match field:
        case "messages":
            return messages_in(cell) is not None
        case "passages":
            return isinstance(cells.structure(cell), list) and _parses(cells.context, cell)
        case "several" | "numbered":
            return word(cell) in VERDICTS
        case "answers" | "scores" | "model" | "group":
            return _parses(READERS[field], cell, field)
    return True


def _parses(parse: Callable[..., Any], *arguments: Any) -> bool:
    try:
        parse(*arguments)
    except ValueError:
        return False
    return True


def _find_conversation(sample: _Sample) -> None:
    name = sample.column("question") or sample.named("input")
    if not name or name not in sample.free or "messages" in sample.chosen or sample.values_of("messages"):
        return
    if any(map(messages_in, sample.values(name))):
        sample.assign("messages", name)
    # Beside an instruction, as in Alpaca, the input is only a part of the question.
    elif fold(name) == "input" and not sample.named("instruction"):
        sample.assign("question", name)


def _find_options(sample: _Sample) -> None:
    """Exams keep their options under `answers`, where a panel keeps its models' answers."""
    if (name := sample.named("answers")) is None or "options" in sample.chosen or sample.has_options:
        return
    golds = map(cells.structure, sample.values_of("gold"))
    firsts = [str(gold[0] if isinstance(gold, list) and gold else gold) for gold in golds]

    def holds_options(value: Any) -> bool:
        is_plural = isinstance(value, list | Mapping) and len(value) > 1
        if not is_plural or not _parses(cells.labelled_options, value):
            return False
        if isinstance(value, list) and not isinstance(value[0], Mapping):
            return bool(firsts) and all(len(gold) == 1 and gold.isalnum() for gold in firsts)
        keys = sorted(cells.labelled_options(value))
        return any(keys == list(run[: len(keys)]) for run in (ascii_uppercase, "0123456789", "123456789"))

    if any(holds_options(cells.structure(cell)) for cell in sample.values(name)):
        note = f'"{name}" was read as the options. If models wrote them, pass --column answers={name}.'
        sample.assign("options", name, note)


def _find_ragas_reply(sample: _Sample) -> None:
    """Ragas 0.1 calls the reply `answer`. Copies of PubMedQA give a bare label under the same names."""
    if fold(sample.column("context") or "") not in ("contexts", "retrievedcontexts") or sample.has_options:
        return
    if not (name := sample.named("answer")) or "reply" in sample.chosen or sample.column("reply"):
        return
    is_label = all(word(value) in VERDICTS or str(value).lower() in YES_NO for value in sample.values(name))
    if not is_label or sample.named("groundtruth", "groundtruths"):
        note = f'As in Ragas, "{name}" was read as the reply. If it is gold, pass --column gold={name}.'
        sample.assign("reply", name, note)


def _find_verdicts(sample: _Sample, has_replies: bool, yes_no: bool) -> None:
    """Beside a reply, `correct` is a verdict on it, unless it holds right answers."""
    if "correct" in sample.chosen:
        return
    name = sample.named("correct", "iscorrect")
    values = [value for value in sample.values(name) if not cells.is_undecided(value)]
    gold = sample.column("gold")
    if values and not any(word(value) in VERDICTS for value in values):
        return
    if not has_replies:
        if values and gold and fold(gold) == "answer" and not sample.has_options:
            raise ValueError(
                f'"{name}" seems to judge "{gold}". If that is a model\'s reply, pass --column reply={gold}; '
                "if it is the right answer, pass --column correct= (with no name)."
            )
        return
    if name and values and gold == name and not any(word(value) in PLAIN_VERDICTS for value in values):
        if not all(word(value) in VERDICTS for value in values):
            return
        if _may_be_right_answers(sample, values, yes_no):
            raise ValueError(
                f'"{name}" may say whether each reply is right, or be the right answer. '
                f"For the first, pass --column correct={name}; for the second, --column gold={name}."
            )
    # Labels may begin below the rows that were seen.
    sample.assign("correct", name or "correct")


def _may_be_right_answers(sample: _Sample, values: list[Any], yes_no: bool) -> bool:
    if sample.has_options:
        return not all(str(value).lower() in YES_OR_NO for value in values)
    openings = (str(reply).lower().lstrip("*# ")[:40] for reply in sample.values_of("reply"))
    says_yes_or_no = [any(each.strip(".,:*!") in YES_OR_NO for each in text.split()[:2]) for text in openings]
    is_closed = sum(says_yes_or_no) > len(says_yes_or_no) / 2
    return yes_no or (is_closed and not any(asks_openly(str(text)) for text in sample.values_of("question")))


def _lookalike_notes(ignored: Iterable[str], read: Collection[str]) -> Iterator[str]:
    """`read` holds the fields that have a column, or that the user has said have none.

    Raises ValueError for what looks like a reply, since a run would check one of its own in its place.
    """
    words = {name: " ".join(_WORD.findall(name[:200])).lower() for name in ignored}
    words = {name: text for name, text in words.items() if not _RIGHT_ANSWER.match(text)}
    for field, (what, looks) in _LOOKS.items():
        # Beside options, `answer` is the right one's text.
        pattern = looks + "|answer" * (field == "reply" and "options" not in read)
        names = [name.strip() for name, text in words.items() if re.fullmatch(pattern, text)]
        if names and field not in read:
            listed = ", ".join(f'"{name}"' for name in names[:5])
            flag = shlex.quote(f"{field}={names[0]}")
            if field == "reply" and "option_probabilities" not in read:
                raise ValueError(
                    f"{listed} may hold {what}. To check it, pass --column {flag}; "
                    "to have the model write new replies, pass --column reply= (with no name)."
                )
            yield f"Ignored, though it looks like {what}: {listed}. To read it, pass --column {flag}."
