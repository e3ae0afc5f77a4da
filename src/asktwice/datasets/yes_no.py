"""Whether the gold of rows without options answers yes/no questions. One row cannot tell; all may.

If one spelling of an answer were read as yes/no and another as an open question's reference, the rows
would be sorted by their label, and accuracy and every guarantee would be measured on one sort alone.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from asktwice.core.errors import InputError
from asktwice.core.question import YES_NO, Question
from asktwice.datasets.gold import UNLABELLED, YES_OR_NO, short_yes_no
from asktwice.datasets.labels import is_verdict
from asktwice.datasets.names import fold

REPLIES_READ = 200
_SPELLINGS_COUNTED = 1000
_OPEN_QUESTION = re.compile(r"(?i)\W*(?:what|which|how|why|when|where|who|list|describe|explain|tell)\b")
_SENTENCE_BREAK = re.compile(r"[.!?:,\n]\s")
_ANY_YES_NO = Question(text="?", kind="yes-no")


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
