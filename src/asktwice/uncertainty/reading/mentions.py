"""Which option, if any, a reply names at one position: by letter, by text or by both."""

import re
from typing import NamedTuple

from rapidfuzz import fuzz

from asktwice.core.question import YES_NO, Question
from asktwice.uncertainty.reading.languages import AND, OR, readable

NO_SINGLE_OPTION = "?"

_HEDGES = (
    r"(?:most |very |almost )?(?:likely|probably|certainly)|definitely|clearly|possibly|perhaps|actually"
    r"|indeed"
    r"|therefore|thus|still|again|then|simply|obviously|also|(?:going )?to be|that|of course"
    r"|(?:the |an? )?(?:option|choice|letter|answer)s?|the|an?(?: (?:qualified|cautious|clear|definite"
    r"|firm))?"
)
_FILLER = re.compile(rf"[\s:,=>#'(\[]{{1,12}}|[-–—•]+ |(?:{_HEDGES})\b")
_CONNECTIVES = (
    r"because|since|as|but|although|though|however|given|based|due|and|or|if|with|which|for|in|here"
)
_LETTER = re.compile(r"[A-Za-z](?![\w+]|[-'.]\w|/[a-z]{2})")
# Anything else makes the letter a word ("A man", "I think") or part of a term ("B cells", "C. difficile").
_AFTER_LETTER = re.compile(
    rf" ?(?:[^\w ]|$)| (?:{_CONNECTIVES}|is|are|seems|appears|would|fits|the|not|vs)\b"
    rf"| (?:{AND}|{OR}) (?:option )?\(?[A-Z]\b"
)
_SPECIES = re.compile(
    r"\. (?:coli|diff(?:icile)?|cereus|albicans|jejuni|tetani|botulinum|perfringens|anthracis|pertussis"
    r"|fragilis|burgdorferi|histolytica|faec(?:alis|ium)|trachomatis|neoformans|diphtheriae|fumigatus|pylori"
    r"|aureus|influenzae|pneumoniae|pyogenes|aeruginosa)\b"
)
_AFTER_SMALL_LETTER = re.compile(
    r"[)\]]|\.? ?(?:\n|$)|\. |(?<!a)(?:,| (?:because|since)\b)|(?:,| and) ?[b-h]\b"
)
_AFTER_YES_NO = re.compile(
    rf" ?(?:[^\w -]|-\W|$)| (?:{_CONNECTIVES}|it|they|there|this|the|is|(?<!maybe )not)\b"
)
_BEFORE_TEXT = re.compile(r"(?:[ .:,'()\[\]–—=]|-(?!\d)){0,8}(?:(?:which is|that is|i\.e\.|namely|or),? )?")
_ARTICLE = re.compile(r"(?:the|an?) ")
_WORD_GOES_ON = re.compile(r"(?<=\w)(?:[^\Wぁ-ゖ]|-\w|\+)|(?<=\d)[.,/:]\d")
LINE_END = re.compile(r"[ .)\]!']{0,4}(?:\n|$)")
DISMISSED = re.compile(
    r"[)\].:,\-\n ]{1,4}(?:(?:this (?:option |answer |choice )?)?(?:is|are|was|seems|would be|can be) )?"
    r"(?:wrong|incorrect|unlikely|(?:the )?le(?:ss|ast) likely|ruled out|excluded|tempting|too \w+"
    r"|not (?:correct|right|likely|indicated)\b)|[)\] ]{1,2}is not the\b"
)
_NONE_OF_THEM = re.compile(
    r"none of|all of (?:the|these)|n?either\b|both\b|not (?:among|listed|provided|given|available|one of"
    r"|in the)"
)
_PHRASE = re.compile(r"(?:[^\n.;]|\.\d){1,200}")


class Mention(NamedTuple):
    label: str
    """One label, or several joined by commas."""
    end: int
    lettered: bool = False
    spelled: bool = False


class Scanner:
    """An undecorated reply beside its question's options. A look costs the same however long the reply."""

    def __init__(self, text: str, question: Question) -> None:
        self.text = readable(text).strip()
        self.lower = self.text.lower()
        self.several = bool(question.several)
        self.letters = question.options or {}
        options = question.options or {word: word for word in YES_NO}
        self._cased = {label: readable(option).strip(" .'([") for label, option in options.items()}
        self.texts = {label: option.lower() for label, option in self._cased.items() if option}
        self._any_text = tuple(self.texts.values())

    def mention_after(self, start: int) -> Mention | None:
        for _ in range(8):
            if mention := self.mention_at(start):
                return mention
            if none := _NONE_OF_THEM.match(self.lower, start):
                return Mention(NO_SINGLE_OPTION, none.end())
            if not (filler := _FILLER.match(self.lower, start)):
                break
            start = filler.end()
        return None

    def mention_at(self, start: int) -> Mention | None:
        spelled = self.text_at(start)
        if not self.letters or not _LETTER.match(self.text, start):
            return spelled
        lettered = self._letter_at(start)
        if spelled and spelled.end > start + 1:
            # "E. coli" and "A and B" are options' texts, unless the letter's own text says more.
            explains_more = lettered and lettered.spelled and lettered.end >= spelled.end
            return lettered if explains_more else spelled
        return lettered if lettered and self.text[start].upper() in self.letters else spelled or lettered

    def text_at(self, start: int, prefer: str = "") -> Mention | None:
        """The longest option text that begins here. Case decides only between texts that differ in it."""
        if not self.lower.startswith(self._any_text, start):
            return None
        found = [
            (
                len(text),
                self.text.startswith(self._cased[label], start),
                label == prefer,
                -ord(label[0]),
                label,
            )
            for label, text in self.texts.items()
            if self.lower.startswith(text, start)
            and not _WORD_GOES_ON.match(self.lower, start + len(text))
            and (text not in YES_NO or _AFTER_YES_NO.match(self.lower, start + len(text)))
            and (len(text) > 1 or _AFTER_LETTER.match(self.lower, start + 1))
        ]
        if not found:
            return None
        length, *_, label = max(found)
        return Mention(label, start + length, spelled=True)

    def _letter_at(self, start: int) -> Mention | None:
        letter, end = self.text[start].upper(), start + 1
        small = self.text[start].islower()
        if small and not _AFTER_SMALL_LETTER.match(self.text, end):
            return None
        gap = _BEFORE_TEXT.match(self.lower, end)
        tail = gap.end() if gap else end
        spelled = self.text_at(tail, letter)
        if not spelled and (article := _ARTICLE.match(self.lower, tail)):
            spelled = self.text_at(article.end(), letter)
        if spelled and spelled.label == letter:
            return Mention(letter, spelled.end, lettered=True, spelled=True)
        if not _AFTER_LETTER.match(self.text, end) or _SPECIES.match(self.text, end):
            return None
        if self.text.startswith("I would", start):
            return None
        if letter not in self.letters:
            return None if small or letter in "IX" else Mention(NO_SINGLE_OPTION, end)
        if spelled and not self._begins_a_dismissal(end, spelled.end):
            return Mention(NO_SINGLE_OPTION, spelled.end, lettered=True)
        if not spelled and self._resembles_another(letter, tail):
            return Mention(NO_SINGLE_OPTION, end, lettered=True)
        return Mention(letter, end, lettered=True)

    def _begins_a_dismissal(self, letter_end: int, text_end: int) -> bool:
        """As in "B. Steroids would be slow", where the other option's text opens a new sentence."""
        if not self.text.startswith(". ", letter_end):
            return False
        return bool(DISMISSED.match(self.lower, text_end)) or self.lower.startswith(" would ", text_end)

    def _resembles_another(self, letter: str, start: int) -> bool:
        """Whether the words after a letter are another option's, respelled, or "none of the above"."""
        if not (phrase := _PHRASE.match(self.lower, start)):
            return False
        likeness = {label: fuzz.ratio(phrase[0], text[:200]) for label, text in self.texts.items()}
        own = likeness.pop(letter, 0)
        if phrase[0].startswith(("none of the above", "all of the above")):
            return self.texts.get(letter, "")[:3] != phrase[0][:3]
        return max(likeness.values(), default=0) > max(own + 5, 80)
