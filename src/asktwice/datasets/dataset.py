"""Questions from a file, a named benchmark or a frame: checked first, then streamed."""

import hashlib
import heapq
import io
import json
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.datasets.columns import Columns
from asktwice.datasets.formats import RowFile
from asktwice.datasets.named import NAMED, fetch_named
from asktwice.datasets.question_file import QuestionFile
from asktwice.datasets.row_stream import JoinedFile, RowStream

FAULTS_SHOWN = 10
_OPTIONAL = (
    *("context", "reference", "must_have", "reply", "samples", "option_probabilities"),
    *("messages", "correct", "spans", "answers", "scores"),
)
_COLUMN_FLAG = re.compile(r"--column (\w+)=(\w*(?:\.\w+)*)(?: \(with no name\))?")


@dataclass
class Summary:
    """Counts are of the questions that a dataset yields, after `limit` or `draw`."""

    questions: int = 0
    ids: list[str] = field(default_factory=list, repr=False)
    kinds: Counter[str] = field(default_factory=Counter)
    gold: Counter[str] = field(default_factory=Counter)
    """Questions by gold label."""
    fields: Counter[str] = field(default_factory=Counter)
    """How many questions bring each optional field, such as `context` or `reply`."""
    empty_replies: int = 0
    recorded: set[str] = field(default_factory=set)
    """What any row brings of a model's output."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    """From each field to the columns that it was read from."""
    ignored: list[str] = field(default_factory=list)
    """Columns that reach no model."""
    notes: list[str] = field(default_factory=list)
    """What was inferred about the file, for its owner to confirm."""
    skipped: int = 0
    faults: list[str] = field(default_factory=list)
    """The first few skipped rows, each with its place and cause."""

    def add(self, question: Question) -> None:
        self.questions += 1
        self.ids.append(str(question.id))
        self.kinds[question.kind] += 1
        if question.gold:
            self.gold[question.gold] += 1
        self.empty_replies += question.reply == ""
        values = vars(question)
        for name in _OPTIONAL:
            # A verdict of false, and no spans, are labels too.
            if values[name] not in (None, ""):
                self.fields[name] += 1
        self.recorded |= question.recorded()

    def skip(self, fault: str) -> None:
        self.skipped += 1
        if len(self.faults) < FAULTS_SHOWN:
            self.faults.append(fault)


@dataclass(eq=False)
class Dataset:
    """The questions of a file or a named dataset.

    It can be iterated again and again. No question is given out before all have been checked.

    Args:
        source: A file, or one of "pubmedqa", "medqa", "medmcqa" and "mmlu-medical".
        columns: Each field's column, where it has an unusual name; "" reads no column. A name may be a
            path into a column, such as "output.choices.0.text".
        join: Files whose columns are added to the rows with the same id.
        yes_no: Whether rows without options are yes/no/maybe questions, even without gold.
        gold_base: The number of the first option, where gold gives options by number.
        sheet: The sheet of a workbook, if several hold questions.
        encoding: That of a text file which is not in UTF-8, UTF-16 or Windows-1252.
        skip_bad_rows: Whether to count bad rows and go on, rather than raise `InputError`.
        limit: How many questions to take from the start. Bad rows after them do not matter.
        draw: How many to take at random, in file order. A larger draw contains a smaller one.
        seed: The seed of that draw.
        name: What reports call the questions, in place of the file's name.
    """

    source: str | Path
    _: KW_ONLY
    columns: Mapping[str, str] | None = None
    join: str | Path | Iterable[str | Path] = ()
    yes_no: bool = False
    gold_base: int | None = None
    sheet: str | None = None
    encoding: str | None = None
    skip_bad_rows: bool = False
    limit: int | None = None
    draw: int | None = None
    seed: int = 0
    name: str = ""

    def __post_init__(self) -> None:
        self._path = Path(self.source).expanduser()
        self._benchmark = None if self._path.is_file() else str(self.source).lower()
        joined = [self.join] if isinstance(self.join, str | Path) else self.join
        self._joined = [Path(path).expanduser() for path in joined]
        self._refuse_bad_arguments()
        self.given_name = " ".join((self.name or "").split())
        self.name = self.given_name or self._benchmark or self._path.name
        self._chosen = Columns(self.columns or {}).chosen
        self._drawn: frozenset[str] | None = None
        self._first_stamps: list[tuple[int, int]] | None = None

    def check(self) -> Summary:
        """Read the rows once, and raise `InputError` for the first bad one unless they are skipped."""
        return self._summary

    def __len__(self) -> int:
        return self.check().questions

    def __iter__(self) -> Iterator[Question]:
        self.check()
        return self._as_checked()

    @property
    def skipped(self) -> int:
        return self.check().skipped

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the input and of how it is read, whichever of its rows are taken."""
        self._refuse_if_changed()
        reading = [self._chosen, self.yes_no, self.gold_base, self.sheet, self.encoding]
        digest = hashlib.sha256(json.dumps(reading, sort_keys=True).encode())
        for file in self._inputs:
            with file.path.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
            digest.update(json.dumps(sorted(file.only_ids or ())).encode())
        self._refuse_if_changed()
        return digest.hexdigest()

    def _refuse_bad_arguments(self) -> None:
        if self.limit is not None and self.draw is not None:
            raise InputError("--limit takes the first rows and --draw a random few. Pass only one of them.")
        for flag, count in (("--limit", self.limit), ("--draw", self.draw)):
            if count is not None and not 1 <= count < 2**63:
                raise InputError(f"{flag} must be a count of 1 or more, not {count}.")
        if self.gold_base not in (None, 0, 1):
            raise InputError(f"--gold-base must be 0 or 1, not {self.gold_base}.")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding="utf-8" if self.encoding is None else self.encoding)
        except LookupError:
            raise InputError(
                f'--encoding: "{self.encoding}" is not known. Try utf-8, utf-16 or cp1252.'
            ) from None
        if self._benchmark not in (None, *NAMED):
            state = "is not a file" if self._path.exists() else "does not exist"
            raise InputError(
                f"{self.source} {state}. Give a file of questions, or one of {', '.join(NAMED)}."
            )
        for path in self._joined:
            if not path.is_file():
                raise InputError(f"--join: {path} is not a file.")

    @property
    def _inputs(self) -> list[RowFile]:
        return [*(each.file for each in self._files), *map(RowFile, self._joined)]

    @cached_property
    def _files(self) -> list[QuestionFile]:
        own = RowFile(self._path, self.encoding, self.sheet)
        joined = [JoinedFile(path, self.encoding, columns=Columns(self._chosen)) for path in self._joined]
        files = fetch_named(self._benchmark) if self._benchmark else [own]
        streams = (RowStream(replace(file, columns=Columns(self._chosen)), joined) for file in files)
        return [QuestionFile(stream, self.yes_no, self.gold_base) for stream in streams]

    @cached_property
    def _summary(self) -> Summary:
        self._refuse_if_changed()
        summary = Summary()
        questions: Iterator[Question] = islice(self._valid(summary), self.limit)
        if self.draw is not None:
            self._drawn = frozenset(heapq.nsmallest(self.draw, (q.id or "" for q in questions), self._lot))
            questions = self._selected()
        self._checksums = array("L")
        for question in questions:
            summary.add(question)
            self._checksums.append(_checksum(question))
        self._refuse_if_changed()
        if not summary.questions:
            cause = f" Every row is bad, as in {summary.faults[0]}." if summary.faults else ""
            notes = sorted(self._files[0].file.notes)
            raise InputError(" ".join([f"{self._path} holds no questions.{cause}", *notes]))
        if self.draw is not None and summary.questions < self.draw:
            summary.notes.append(f"There are only {summary.questions:,} questions, so all were drawn.")
        first, loose = self._files[0], summary.kinds["open"]
        if loose and not first.states_kinds and (loose < summary.questions / 2 or summary.kinds["yes-no"]):
            summary.notes.append(
                f"Read as open, for want of options or a yes/no gold: {loose:,} of the questions. "
                "Delete any that is a note, or pass --yes-no."
            )
        summary.columns = {field: list(names) for field, names in first.fields.items()}
        summary.ignored = first.ignored
        summary.notes += sorted(first.file.notes)
        return summary

    def _valid(self, summary: Summary) -> Iterator[Question]:
        first_rows: dict[str | None, int] = {}
        for each in self._files:
            for number, question in each.questions(summary.skip if self.skip_bad_rows else _refuse_row):
                if question.id in first_rows:
                    raise each.file.refusal(
                        f'duplicate id "{question.id!s:.80}", first used in row {first_rows[question.id]}. '
                        "Make the ids differ, or pass --column id= (with no name) to number the rows.",
                        number,
                    )
                first_rows[question.id] = number
                yield question

    def _selected(self) -> Iterator[Question]:
        good = (question for each in self._files for _, question in each.questions(lambda _: None))
        return islice((q for q in good if self._drawn is None or q.id in self._drawn), self.limit)

    def _as_checked(self) -> Iterator[Question]:
        """A run reads for hours. No row of a file that was saved meanwhile may pass for a checked one."""
        self._refuse_if_changed()
        try:
            for question, checksum in zip_longest(self._selected(), self._checksums):
                if question is None or _checksum(question) != checksum:
                    raise self._changed()
                yield question
        except (InputError, OSError):
            self._refuse_if_changed()
            raise
        self._refuse_if_changed()

    def _lot(self, id: str) -> bytes:
        return hashlib.sha256(f"{self.seed}:{id}".encode()).digest()

    def _refuse_if_changed(self) -> None:
        try:
            stamps = [(s.st_size, s.st_mtime_ns) for s in (file.path.stat() for file in self._inputs)]
        except FileNotFoundError:
            raise self._changed() from None
        self._first_stamps = self._first_stamps or stamps
        if stamps != self._first_stamps:
            raise self._changed()

    def _changed(self) -> InputError:
        names = " or ".join(map(str, (self._path, *self._joined)))
        return InputError(
            f"{names} changed while it was being read. Nothing was taken from the new version. "
            "Put the earlier one back to resume a run, or start again in another folder."
        )


def questions_in(rows: Any, columns: Mapping[str, str] | None = None) -> list[Question]:
    """A question for each row, in order, under the column names that a file may have.

    Args:
        rows: Dicts or `Question`s, or a pandas or polars frame. A row with a reply needs no question.
        columns: Each field's column, where it has an unusual name.

    Raises:
        InputError: A row is bad, or a column could be two things.
    """
    if hasattr(rows, "to_dicts"):
        rows = rows.to_dicts()
    elif hasattr(rows, "to_dict") and hasattr(rows, "columns"):
        rows = rows.to_dict("records")
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise InputError(f"Pass a list of dicts, or a pandas or polars frame, not a {type(rows).__name__}.")
    entries = dict(enumerate(rows, start=1))
    found = {number: entry for number, entry in entries.items() if isinstance(entry, Question)}
    raw = {number: _plain_row(entry) for number, entry in entries.items() if number not in found}
    file = RowFile(Path("rows"), columns=Columns(columns or {}), entries=raw)
    try:
        for number, question in QuestionFile(RowStream(file)).questions(partial(_refuse_row, way_out="")):
            if found.setdefault(number, question) is not question:
                raise file.refusal("it is a trace with several replies. Give each step as a row.", number)
        if lost := entries.keys() - found.keys():
            raise file.refusal("it holds nothing to check. Leave it out.", min(lost))
    except InputError as error:
        raise InputError(_COLUMN_FLAG.sub(r'columns={"\1": "\2"}', str(error))) from None
    return [found[number] for number in entries]


def _refuse_row(fault: str, way_out: str = " Correct the row, or pass --skip-bad-rows.") -> None:
    raise InputError(f"{fault}.{way_out}") from None


def _plain_row(entry: Any) -> Any:
    return {str(name): _plain(cell) for name, cell in entry.items()} if isinstance(entry, Mapping) else entry


def _plain(cell: Any) -> Any:
    """Without the types of NumPy, pandas and pydantic, which no file holds."""
    if hasattr(cell, "tolist") or hasattr(cell, "model_dump"):
        cell = cell.tolist() if hasattr(cell, "tolist") else cell.model_dump()
    if type(cell) in (list, tuple):
        return list(map(_plain, cell))
    return float("nan") if type(cell).__name__ in ("NAType", "NaTType") else cell


def _checksum(question: Question) -> int:
    return zlib.crc32(repr(vars(question)).encode())
