"""Reads gold answers. One row cannot tell what "2", "D" or "N" means, but a file's rows together may."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from asktwice.core.question import YES_NO, Question
from asktwice.datasets.cells import SHORT_YES_NO, UNLABELLED, VERDICTS, word
from asktwice.datasets.columns import fold

YES_OR_NO = {"true": "yes", "false": "no", **{answer: answer for answer in YES_NO}}
# Columns whose numbers are never an option's text.
_POSITION_COLUMNS = ("cop", "answeridx", "answerindex", "ra")
_NUMBER = re.compile(r"(-1|[0-9]{1,2})(?:[.,]0+)?")
_MARKED_LETTER = re.compile(r"(?:option |choice )?\(?([a-z])(?:[.):]\s*+(.*))?", re.IGNORECASE | re.DOTALL)
_LETTER_JOIN = re.compile(r"\s*+(?:[,;|/&+、，]|\band\b|\s)[\s,]*+(?:and\s++)?")
_OPEN_QUESTION = re.compile(r"(?i)\W*(?:what|which|how|why|when|where|who|list|describe|explain|tell)\b")
_SENTENCE_BREAK = re.compile(r"[.!?:,\n]\s")
_ANY_YES_NO = Question(text="?", kind="yes-no")
_REPLIES_READ = 200
_SPELLINGS_COUNTED = 1000


@dataclass
class ChoiceGold:
    """For rows with options, whose gold is a letter, an option's text or a position.

    `add` each row and `settle` before any is read. `column` is the folded name of the gold's column.
    """

    base: int | None = None
    """The number of the first option; None if gold numbers are options' texts."""
    forms: set[str] = field(default_factory=set)
    """Which of "letter" and "text" some row's gold can only be."""
    must_be_positions: int = 0
    may_be_positions: int = 0
    """Rows whose number is also an option's text."""
    cannot_be_positions: int = 0
    first_row_proving: dict[int, int] = field(default_factory=dict)
    """For each base."""
    customary: set[int | None] = field(default_factory=set)

    def add(self, row: int, gold: str, options: Mapping[str, str], column: str, custom: int | None) -> None:
        if len(readings := _readings(gold, options)) == 1:
            self.forms.update(readings)
        number = _position(gold)
        if number == -1 or gold.lower() in UNLABELLED:
            return
        # MedMCQA always has four options, though a copy may have lost a last one that read "None".
        count = max(len(options), 4 * (column == "cop"))
        if number is None or number > count:
            self.cannot_be_positions += column not in _POSITION_COLUMNS
            return
        if column in _POSITION_COLUMNS or number not in map(_position, options.values()):
            self.must_be_positions += 1
        else:
            self.may_be_positions += 1
        self.customary.add(custom)
        if number in (0, count):
            self.first_row_proving.setdefault(1 if number else 0, row)

    def settle(self, published: bool) -> None:
        """Finds the base, unless it was given. Raises ValueError where the file leaves a doubt."""
        rows, must_be, cannot_be = self.first_row_proving, self.must_be_positions, self.cannot_be_positions
        bases: set[int | None] = set(rows) or self.customary
        if self.base is not None or not bases:
            return
        if must_be <= self.may_be_positions + cannot_be and not (published and not cannot_be):
            if cannot_be or not must_be:
                return
            doubt = "some of them could be the options' texts instead"
        elif len(bases) == 1 and None not in bases:
            [self.base] = bases
            return
        elif rows:
            doubt = f"row {rows[0]} counts them from 0 and row {rows[1]} from 1"
        else:
            doubt = "its values do not show whether the first is 0 or 1"
        raise ValueError(
            f"the gold column gives options by number, and {doubt}. "
            "Pass --gold-base 0 or --gold-base 1, or write gold as letters."
        )

    def read(self, golds: list[str], options: Mapping[str, str], column: str) -> list[str]:
        """Letters, or else texts for `Question` to match or refuse."""
        if len(golds) == 1 and 1 < len(gold := golds[0]) < 200 and "text" not in _readings(gold, options):
            letters = [part.strip("().").upper() for part in _LETTER_JOIN.split(gold)]
            # As in "ACD". Where the file spells out options, "ACE" is rather an enzyme.
            if len(letters) == 1 and "text" not in self.forms and list(gold) == sorted(set(gold)):
                letters = list(gold)
            if len(letters) > 1 and options.keys() >= set(letters):
                return letters
        return [label for gold in golds if (label := self._read_one(gold, options, column))]

    def _read_one(self, gold: str, options: Mapping[str, str], column: str) -> str | None:
        readings, number, base = _readings(gold, options), _position(gold), self.base
        if len(set(readings.values())) == 2:
            if column in _POSITION_COLUMNS or (column == "gold" and not self.forms):
                return readings["letter"]
            if len(self.forms) == 1:
                return readings[min(self.forms)]
            raise ValueError(
                f'the answer "{gold}" is both a letter and the text of option {readings["text"]}; '
                f'write "({readings["letter"]})" or "({readings["text"]})"'
            )
        if gold in options:
            return gold
        if number is not None and (base is not None or column in _POSITION_COLUMNS):
            if number == -1:
                return None
            if base is None or not 0 <= number - base < len(options):
                raise ValueError(
                    f"the answer {number} is not the number of one of its {len(options)} options"
                )
            return list(options)[number - base]
        if "text" in readings:
            return gold
        if number is not None and (same := [k for k, text in options.items() if _position(text) == number]):
            return same[0]
        if number == -1 or gold.lower() in UNLABELLED:
            return None
        if (marked := _MARKED_LETTER.fullmatch(gold)) and (letter := marked[1].upper()) in options:
            return letter if (marked[2] or "").casefold() in ("", options[letter].casefold()) else gold
        return gold


def _position(gold: str) -> int | None:
    match = _NUMBER.fullmatch(gold)
    return int(match[1]) if match else None


def _readings(gold: str, options: Mapping[str, str]) -> dict[str, str]:
    """The option that gold names as a "letter", and as a "text". "D" may be a vitamin."""
    found = {"letter": gold.upper()} if gold.upper() in options else {}
    if same := [letter for letter, text in options.items() if text.casefold() == gold.casefold()]:
        found["text"] = gold.upper() if gold.upper() in same else same[0]
    return found


@dataclass
class OptionlessGold:
    """For rows whose gold is yes, no, maybe, or an open question's answer. It is used as `ChoiceGold` is."""

    reads_short_forms: bool = False
    """Whether Y, N and the like mean yes and no."""
    words: int = 0
    """Rows whose gold is yes, no, maybe, true or false."""
    short: int = 0
    """Y, N, T, F, 1, 0 and the like."""
    others: int = 0
    has_digits: bool = False
    doubtful: str | None = None
    """Names the first short gold that may answer its question with yes or no."""
    spellings: Counter[str] = field(default_factory=Counter)
    judged: list[tuple[str, str, str]] = field(default_factory=list)
    """Question, reply and gold, where the gold may be a verdict on the reply instead."""

    def add(self, row: int, gold: str, question: str, reply: str | None) -> None:
        if (said := word(gold)) in UNLABELLED:
            return
        if reply and len(self.judged) < _REPLIES_READ and (said == "maybe" or said in VERDICTS):
            self.judged.append((question[-500:], reply, said))
        if said in YES_OR_NO:
            self.words += 1
            return
        if len(said) < 40 and (said in self.spellings or len(self.spellings) < _SPELLINGS_COUNTED):
            self.spellings[said] += 1
        self.others += said not in VERDICTS
        self.short += said in SHORT_YES_NO
        if said in SHORT_YES_NO and not asks_openly(question):
            self.has_digits |= said[0].isdigit()
            self.doubtful = self.doubtful or f'the answer "{gold}" in row {row} may mean {SHORT_YES_NO[said]}'

    def settle(self, column: str, is_chosen: bool) -> None:
        if not is_chosen and self.words + self.short >= self.others and self._may_judge_replies(column):
            raise ValueError(
                f'"{column}" may say whether each reply is right, or be the answer to a yes/no question. '
                f"For the first, pass --column correct={column}; for the second, --yes-no."
            )
        self.reads_short_forms = bool(self.doubtful) and not self.others and not self.has_digits
        if self.doubtful and not self.reads_short_forms and (self.words or self.short > self.others):
            raise ValueError(
                f"{self.doubtful}. For yes/no questions, pass --yes-no; "
                f"for open ones, --column reference={column}."
            )
        yes_no = self.words + self.short * self.reads_short_forms
        for said, count in self.spellings.most_common(10) if yes_no else ():
            if count >= max(3, yes_no / 20) and not (self.reads_short_forms and said in SHORT_YES_NO):
                raise ValueError(
                    f'{yes_no:,} answers are yes, no or maybe, and {count:,} are "{said}". Write them alike, '
                    'or give each row a "kind": yes-no or open.'
                )

    def _may_judge_replies(self, column: str) -> bool:
        from asktwice.uncertainty.reading.answers import read_answer

        golds = {gold for _, _, gold in self.judged}
        if not golds or "maybe" in golds:
            return False
        unread = [question for question, reply, _ in self.judged if read_answer(reply, _ANY_YES_NO) is None]
        if sum(map(asks_openly, unread)) > len(self.judged) / 10:
            return True
        return len(unread) > len(self.judged) / 2 and (fold(column) == "label" or not golds <= {*YES_NO})

    def read(self, gold: str, kind: str | None) -> str | None:
        if (said := word(gold)) in UNLABELLED:
            return None
        if kind == "open":
            return gold
        if said in SHORT_YES_NO and (kind == "yes-no" or self.reads_short_forms):
            return SHORT_YES_NO[said]
        if said in ("a", "b", "c", "d", "e") and kind != "yes-no":
            raise ValueError(
                f'the answer "{gold}" is a letter, but the row has no options (name their columns with '
                "--column options=FIRST,SECOND,..., or read no gold with --column gold=)"
            )
        return YES_OR_NO.get(said, gold)


def asks_openly(question: str) -> bool:
    """Whether its last clause plainly wants more than yes or no. Only English is recognised."""
    return bool(_OPEN_QUESTION.match(_SENTENCE_BREAK.split(question[-500:])[-1]))
