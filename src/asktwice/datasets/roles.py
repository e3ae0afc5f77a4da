"""Settles, from a file's values, what its columns and its short answers mean."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from asktwice.core.errors import InputError
from asktwice.core.question import YES_NO, Question
from asktwice.datasets import cells, labels
from asktwice.datasets.calls import messages_in
from asktwice.datasets.columns import Columns, Inferred
from asktwice.datasets.gold import UNLABELLED, YES_OR_NO, short_yes_no
from asktwice.datasets.labels import is_verdict
from asktwice.datasets.names import NAMES, field_of, fold, in_series, usual_name
from asktwice.datasets.published import published_layout

ROWS_SEEN = 200
REPLIES_READ = 200
_SPELLINGS_COUNTED = 1000
_OPEN_QUESTION = re.compile(r"(?i)\W*(?:what|which|how|why|when|where|who|list|describe|explain|tell)\b")
_SENTENCE_BREAK = re.compile(r"[.!?:,\n]\s")
_ANY_YES_NO = Question(text="?", kind="yes-no")


def _is_scalar(cell: Any) -> bool:
    return not isinstance(cell, list | Mapping)


def _parses(parse: Callable[[Any], Any]) -> Callable[[Any], bool]:
    def fits(cell: Any) -> bool:
        try:
            parse(cell)
        except ValueError:
            return False
        return True

    return fits


# Columns of these names may be anything. One in which no cell has the field's shape is not read.
_SHAPES: dict[str, Callable[[Any], bool]] = {
    "messages": lambda cell: messages_in(cell) is not None,
    "passages": lambda cell: isinstance(cells.structure(cell), list) and _parses(cells.context)(cell),
    "several": labels.is_verdict,
    "numbered": labels.is_verdict,
    "answers": _parses(cells.answers),
    "scores": _parses(cells.scores),
    "model": _is_scalar,
    "group": _is_scalar,
}


class _Sample:
    def __init__(self, rows: Sequence[Mapping[str, Any]], columns: Columns) -> None:
        self._rows = rows
        names = dict.fromkeys(name for row in rows for name in row)
        self.published = published_layout(set(map(fold, names)))
        self.chosen = {**self.published.columns, **columns.chosen}
        self._names = {fold(name): name for name in names}
        taken = {fold(name) for name in (*self.chosen.values(), *columns.wanted)}
        self.free = [name for name in names if fold(name) not in taken]

    def named(self, *folded: str) -> str | None:
        return next((name for wanted in folded for name in self.free if fold(name) == wanted), None)

    def column(self, field: str) -> str | None:
        if field in self.chosen:
            return self._names.get(fold(self.chosen[field])) if self.chosen[field] else None
        return usual_name(field, self.free)

    def values(self, name: str | None) -> list[Any]:
        return [row[name] for row in self._rows if name and not cells.is_blank(row.get(name))]

    @property
    def has_options(self) -> bool:
        series = [name for name in self.free if (in_series(fold(name)) or ("",))[0] == "options"]
        is_chosen = any(
            name for field, name in self.chosen.items() if field == "options" or field not in NAMES
        )
        return is_chosen or sum(bool(self.values(name)) for name in series) > 1 or self.has("options")

    def has(self, field: str) -> bool:
        return bool(self.values(self.column(field)))

    def assign(self, field: str, name: str) -> None:
        self.chosen[field] = name
        self.free = [other for other in self.free if other != name]


def infer(rows: Sequence[Mapping[str, Any]], columns: Columns, yes_no: bool, notes: set[str]) -> Inferred:
    """Raises `InputError` where the values leave a doubt too."""
    sample = _Sample(rows, columns)
    given = set(sample.chosen)
    _find_conversation(sample)
    _find_options(sample, notes)
    unread = {
        name
        for name in sample.free
        if (fits := _SHAPES.get(field_of(name) or "")) and (values := sample.values(name))
        if not any(map(fits, values))
    }
    if not sample.has("question"):  # Then a fault in the messages is worth its own error.
        unread = {name for name in unread if field_of(name) != "messages"}
    sample.free = [name for name in sample.free if name not in unread]
    chats = filter(None, map(messages_in, sample.values(sample.column("messages"))))
    chat_replies = "reply" not in columns.chosen and any(chat[-1]["role"] == "assistant" for chat in chats)
    if not chat_replies:
        _find_ragas_reply(sample, notes)
    _find_verdicts(sample, chat_replies or sample.column("reply") is not None, yes_no)
    found = {field: name for field, name in sample.chosen.items() if field not in given}
    return Inferred(found, frozenset(unread), chat_replies)


def _find_conversation(sample: _Sample) -> None:
    name = sample.column("question") or sample.named("input")
    is_free = name in sample.free and "messages" not in sample.chosen and not sample.has("messages")
    if name and is_free and any(map(messages_in, sample.values(name))):
        sample.assign("messages", name)
    # Beside an instruction, as in Alpaca, the input is only a part of the question.
    elif name and is_free and fold(name) == "input" and not sample.named("instruction"):
        sample.assign("question", name)


def _find_options(sample: _Sample, notes: set[str]) -> None:
    """Exams keep their options under `answers`, where a panel keeps its models' answers."""
    if (name := sample.named("answers")) is None or "options" in sample.chosen or sample.has_options:
        return
    golds = [cells.structure(gold) for gold in sample.values(sample.column("gold"))]
    firsts = [str(gold[0] if isinstance(gold, list) and gold else gold) for gold in golds]
    points_at_one = bool(firsts) and all(len(gold) == 1 and gold.isalnum() for gold in firsts)

    def holds_options(cell: Any) -> bool:
        value = cells.structure(cell)
        if (
            not isinstance(value, list | Mapping)
            or len(value) < 2
            or not _parses(cells.labelled_options)(value)
        ):
            return False
        if isinstance(value, list) and not isinstance(value[0], Mapping):
            return points_at_one
        keys = sorted(cells.labelled_options(value))
        return any(keys == list(run[: len(keys)]) for run in (ascii_uppercase, "0123456789", "123456789"))

    if any(map(holds_options, sample.values(name))):
        sample.assign("options", name)
        notes.add(f'"{name}" was read as the options. If models wrote them, pass --column answers={name}.')


def _find_ragas_reply(sample: _Sample, notes: set[str]) -> None:
    """Ragas 0.1 calls the reply `answer`. Copies of PubMedQA give a bare label under the same names."""
    name = sample.named("answer")
    has_contexts = fold(sample.column("context") or "") in ("contexts", "retrievedcontexts")
    if (
        not name
        or not has_contexts
        or sample.has_options
        or "reply" in sample.chosen
        or sample.column("reply")
    ):
        return
    is_label = all(labels.is_verdict(value) or str(value).lower() in YES_NO for value in sample.values(name))
    if not is_label or sample.named("groundtruth", "groundtruths"):
        sample.assign("reply", name)
        notes.add(f'As in Ragas, "{name}" was read as the reply. If it is gold, pass --column gold={name}.')


def _find_verdicts(sample: _Sample, has_replies: bool, yes_no: bool) -> None:
    """Beside a reply, `correct` is a verdict on it, unless it holds right answers."""
    if "correct" in sample.chosen:
        return
    name = sample.named("correct", "iscorrect")
    values = [value for value in sample.values(name) if not labels.is_undecided(value)]
    gold = sample.column("gold")
    if values and not any(map(labels.is_verdict, values)):
        return
    if not has_replies:
        if values and gold and fold(gold) == "answer" and not sample.has_options:
            raise InputError(
                f'"{name}" seems to judge "{gold}". If that is a model\'s reply, pass --column reply={gold}; '
                "if it is the right answer, pass --column correct= (with no name)."
            )
        return
    if name and values and gold == name and not any(labels.plain_verdict(v) is not None for v in values):
        if not all(map(labels.is_verdict, values)):
            return
        if _may_be_right_answers(sample, values, yes_no):
            raise InputError(
                f'"{name}" may say whether each reply is right, or be the right answer. '
                f"For the first, pass --column correct={name}; for the second, --column gold={name}."
            )
    # Labels may begin below the rows that were seen.
    sample.assign("correct", name or "correct")


def _may_be_right_answers(sample: _Sample, values: list[Any], yes_no: bool) -> bool:
    if sample.has_options:
        return not all(str(value).lower() in YES_OR_NO for value in values)
    questions = sample.values(sample.column("question"))
    openings = (str(reply).lower().lstrip("*# ")[:40] for reply in sample.values(sample.column("reply")))
    says_yes_or_no = [any(word.strip(".,:*!") in YES_OR_NO for word in text.split()[:2]) for text in openings]
    is_closed = sum(says_yes_or_no) > len(says_yes_or_no) / 2
    return yes_no or (is_closed and not any(asks_openly(str(question)) for question in questions))


def asks_openly(question: str) -> bool:
    """Whether its last clause plainly wants more than yes or no. Only English is recognised."""
    return bool(_OPEN_QUESTION.match(_SENTENCE_BREAK.split(question[-500:])[-1]))


@dataclass
class YesNoEvidence:
    words: int = 0
    """Rows whose gold is yes, no, maybe, true or false."""
    short: int = 0
    """Y, N, T, F, 1, 0 and the like."""
    others: int = 0
    has_digits: bool = False
    doubtful: tuple[int, str] | None = None
    """The first short gold that may answer its question with yes or no, and its row."""
    spellings: Counter[str] = field(default_factory=Counter)
    judged: list[tuple[str, str, str]] = field(default_factory=list)
    """Question, reply and gold, where the gold may be a verdict on the reply instead."""

    def add(self, row: int, question: str, reply: str | None, gold: str) -> None:
        if (word := gold.lower().removesuffix(".")) in UNLABELLED:
            return
        if reply and len(self.judged) < REPLIES_READ and (word == "maybe" or is_verdict(word)):
            self.judged.append((question[-500:], reply, word))
        if word in YES_OR_NO:
            self.words += 1
            return
        if len(word) < 40 and (word in self.spellings or len(self.spellings) < _SPELLINGS_COUNTED):
            self.spellings[word] += 1
        if short_yes_no(word) is None:
            self.others += not is_verdict(word)
            return
        self.short += 1
        if not asks_openly(question):
            self.has_digits |= word[0].isdigit()
            self.doubtful = self.doubtful or (row, gold)

    def reads_short_forms(self, column: str, is_chosen: bool) -> bool:
        """Whether Y, N and the like mean yes and no. Raises `InputError` where the file leaves a doubt."""
        if not is_chosen and self.words + self.short >= self.others and self._may_judge_replies(column):
            raise InputError(
                f'"{column}" may say whether each reply is right, or be the answer to a yes/no question. '
                f"For the first, pass --column correct={column}; for the second, --yes-no."
            )
        ways_out = f"For yes/no questions, pass --yes-no; for open ones, --column reference={column}."
        is_plain = self.doubtful is not None and not self.others and not self.has_digits
        if self.doubtful and not is_plain and (self.words or self.short > self.others):
            row, gold = self.doubtful
            raise InputError(f'the answer "{gold}" in row {row} may mean {short_yes_no(gold)}. {ways_out}')
        yes_no = self.words + self.short * is_plain
        for word, count in self.spellings.most_common(10) if yes_no else ():
            if count >= max(3, yes_no / 20) and not (is_plain and short_yes_no(word)):
                raise InputError(
                    f'{yes_no:,} answers are yes, no or maybe, and {count:,} are "{word}". Write them alike, '
                    'or give each row a "kind": yes-no or open.'
                )
        return is_plain

    def _may_judge_replies(self, column: str) -> bool:
        from asktwice.uncertainty.reading.answers import read_answer

        golds = {gold for _, _, gold in self.judged}
        if not golds or "maybe" in golds:
            return False
        unread = [question for question, reply, _ in self.judged if read_answer(reply, _ANY_YES_NO) is None]
        if sum(map(asks_openly, unread)) > len(self.judged) / 10:
            return True
        return len(unread) > len(self.judged) / 2 and (fold(column) == "label" or not golds <= {*YES_NO})
