"""Settles, from a file's values, what its columns mean, and warns of unread ones that look like a field."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from asktwice.core.question import YES_NO
from asktwice.datasets import cells
from asktwice.datasets.calls import messages_in
from asktwice.datasets.cells import PLAIN_VERDICTS, VERDICTS, word
from asktwice.datasets.columns import NAMES, Columns, field_of, fold, in_series, name_like, usual_name
from asktwice.datasets.gold import YES_OR_NO, asks_openly
from asktwice.datasets.published import published_layout
from asktwice.datasets.rows import READERS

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


class _Sample:
    """A file's first rows, while its columns are given out."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], columns: Columns) -> None:
        self._rows, self._inferred = rows, columns.inferred
        self._names = dict.fromkeys(name for row in rows for name in row)
        self.chosen = {**published_layout(set(map(fold, self._names))).columns, **columns.chosen}
        taken = set(map(fold, (*self.chosen.values(), *columns.wanted)))
        self.free = [name for name in self._names if fold(name) not in taken]

    def named(self, *folded: str) -> str | None:
        return next((name for wanted in folded for name in self.free if fold(name) == wanted), None)

    def column(self, field: str) -> str | None:
        if field in self.chosen:
            return name_like(self.chosen[field], self._names) if self.chosen[field] else None
        return usual_name(field, self.free)

    def values(self, name: str | None) -> list[Any]:
        return [row[name] for row in self._rows if name and not cells.is_blank(row.get(name))]

    def values_of(self, field: str) -> list[Any]:
        return self.values(self.column(field))

    @property
    def has_options(self) -> bool:
        spread = [name for name in self.free if (in_series(fold(name)) or ("",))[0] == "options"]
        chosen = [name for field, name in self.chosen.items() if field == "options" or field not in NAMES]
        return (
            any(chosen)
            or sum(bool(self.values(name)) for name in spread) > 1
            or bool(self.values_of("options"))
        )

    def assign(self, field: str, name: str) -> None:
        self.chosen[field] = self._inferred[field] = name
        self.free = [other for other in self.free if other != name]


def infer(rows: Sequence[Mapping[str, Any]], columns: Columns, yes_no: bool, notes: set[str]) -> None:
    """Tells `columns` what the values say. Raises ValueError where they leave a doubt too."""
    sample = _Sample(rows, columns)
    _find_conversation(sample)
    _find_options(sample, notes)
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
        _find_ragas_reply(sample, notes)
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


def _find_options(sample: _Sample, notes: set[str]) -> None:
    """Exams keep their options under `answers`, where a panel keeps its models' answers."""
    if (name := sample.named("answers")) is None or "options" in sample.chosen or sample.has_options:
        return
    golds = map(cells.structure, sample.values_of("gold"))
    firsts = [str(gold[0] if isinstance(gold, list) and gold else gold) for gold in golds]

    def holds_options(value: Any) -> bool:
        if (
            not isinstance(value, list | Mapping)
            or len(value) < 2
            or not _parses(cells.labelled_options, value)
        ):
            return False
        if isinstance(value, list) and not isinstance(value[0], Mapping):
            return bool(firsts) and all(len(gold) == 1 and gold.isalnum() for gold in firsts)
        keys = sorted(cells.labelled_options(value))
        return any(keys == list(run[: len(keys)]) for run in (ascii_uppercase, "0123456789", "123456789"))

    if any(holds_options(cells.structure(cell)) for cell in sample.values(name)):
        sample.assign("options", name)
        notes.add(f'"{name}" was read as the options. If models wrote them, pass --column answers={name}.')


def _find_ragas_reply(sample: _Sample, notes: set[str]) -> None:
    """Ragas 0.1 calls the reply `answer`. Copies of PubMedQA give a bare label under the same names."""
    if fold(sample.column("context") or "") not in ("contexts", "retrievedcontexts") or sample.has_options:
        return
    if not (name := sample.named("answer")) or "reply" in sample.chosen or sample.column("reply"):
        return
    is_label = all(word(value) in VERDICTS or str(value).lower() in YES_NO for value in sample.values(name))
    if not is_label or sample.named("groundtruth", "groundtruths"):
        sample.assign("reply", name)
        notes.add(f'As in Ragas, "{name}" was read as the reply. If it is gold, pass --column gold={name}.')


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


def lookalike_notes(ignored: Iterable[str], read: Collection[str]) -> Iterator[str]:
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
