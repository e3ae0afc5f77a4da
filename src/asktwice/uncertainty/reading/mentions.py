"""Which options a reply names at one position, and whether it chooses them or only discusses them."""

import re
from collections.abc import Iterator
from itertools import islice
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
_EITHER = rf"and/or|or|vs\.?|versus|{OR}"
_BOTH = rf"and|as well as|plus|{AND}"
_JOINER = re.compile(rf"[ .)\]']{{0,3}}(?:(?:, ?)?(?P<word>{_EITHER}|{_BOTH})\b|[,/&+]|\(or\b) ?")
_LOOSE_JOINER = re.compile(r"[.)\]]?; ?|[)\]] ?(?=[(\[])")
_OFFERS_EITHER = re.compile(rf"\b(?:{_EITHER})\b|/")
_NEXT_LINE = re.compile(r"[ .)]{0,3}\n[\s(•-]{0,6}")
# After a letter come the option's words, perhaps reworded, and then the next letter.
_REWORDED = re.compile(
    r"[.):\]]? (?P<words>(?:[^\n.;]|(?<=\b\w)\.|\.\d){1,100}?)"
    rf"(?P<joiner>(?:[,;]? (?:{_EITHER}|{_BOTH}|&)(?: also)?|[,;]) "
    rf"|\n[\s•-]{{0,4}})(?:option )?\(?(?=[a-z][.):])"
)
_ARGUES = re.compile(
    r"\b(?:is|are|was|would|will|does|do|has|can|cannot|not|no|because|since|but|whereas|while|unlike|than"
    r"|over|instead|only|too|wrong|incorrect|exclud\w+|rul\w+ out)\b|n't"
)
_REST_OF_ITEM = re.compile(r"(?:[^\n.;,]|(?<=\b\w)\.|\.\d){0,100}")
_OWN_CLAUSE = re.compile(r"[)\] ]{1,2}(?:is|are|was|would|does|do|has|can|cannot|being)(?:n't)?\b")
_LETTER_AFTER_TEXT = re.compile(r",? ?[(\[](?:[Oo]ption |[Cc]hoice )?([A-Z])[)\]]")
_RUN_TOGETHER = re.compile(r"[\s:(\['\"]{0,4}(?:both )?((?:[A-Z] ?){1,9}[A-Z])(?= ?(?:[^\w -]|$))")
_BOTH_OF = re.compile(r"[\s:]{0,4}both ")
_REACH = 1500
_LISTED = re.compile(r"(?:\n[-• ]{0,3}|[.;,] )(?:Option (?=[A-Z]\b)|\(?(?=[A-Z][.):]))")
_LINE_START = re.compile(r"\n[\s•-]{0,4}(?:\(?[a-z][.)] )?")
_TURNS_TO_OTHERS = re.compile(
    r"explanation|\bwhy\b|reasoning:|\bothers\b|(?:other|remaining|incorrect|wrong) (?:option|choice|answer)"
)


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
        self.question = question
        self.several = bool(question.several)
        self.letters = question.options or {}
        options = question.options or {word: word for word in YES_NO}
        self._cased = {label: readable(option).strip(" .'([") for label, option in options.items()}
        self.texts = {label: option.lower() for label, option in self._cased.items() if option}
        self._any_text = tuple(self.texts.values())

    def rest(self, start: int) -> "Scanner":
        return Scanner(self.text[start:], self.question)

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
            ((len(text), self.text.startswith(self._cased[label], start), label == prefer), label)
            for label, text in self.texts.items()
            if self.lower.startswith(text, start)
            and not _WORD_GOES_ON.match(self.lower, start + len(text))
            and (text not in YES_NO or _AFTER_YES_NO.match(self.lower, start + len(text)))
            and (len(text) > 1 or _AFTER_LETTER.match(self.lower, start + 1))
        ]
        if not found:
            return None
        # By fit alone, so that of equals the first option wins.
        (length, *_), label = max(found, key=lambda each: each[0])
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


def choice_at(scanner: Scanner, start: int) -> Mention | None:
    """The options named from `start` on, past hedges. NO_SINGLE_OPTION if it wavers or rejects all."""
    if scanner.several:
        if together := _run_together(scanner, start):
            return together
        if (both := _BOTH_OF.match(scanner.lower, start)) and not scanner.text_at(both.end() - len("both ")):
            start = both.end()
    if not (first := _with_its_letter(scanner, scanner.mention_after(start))):
        return None
    named, last = {first.label}, first
    while last.label != NO_SINGLE_OPTION and (following := _next(scanner, last)):
        if following.label in named:
            break
        named.add(following.label)
        last = following
    if last is first:
        return first
    # Lines of options may only be a copy of the question's.
    if "\n" in scanner.text[first.end : last.end] and len(named) == len(scanner.letters):
        return first
    label = NO_SINGLE_OPTION if NO_SINGLE_OPTION in named else ",".join(sorted(named))
    return first._replace(label=label, end=last.end)


def _run_together(scanner: Scanner, start: int) -> Mention | None:
    """As in "ACD"."""
    found = _RUN_TOGETHER.match(scanner.text, start)
    if not found or scanner.text_at(found.start(1)):
        return None
    letters = list(found[1].replace(" ", ""))
    if letters != sorted(set(letters) & scanner.letters.keys()):
        return None
    return Mention(",".join(letters), found.end(), lettered=True)


def _with_its_letter(scanner: Scanner, mention: Mention | None) -> Mention | None:
    if mention and not mention.lettered and (after := _LETTER_AFTER_TEXT.match(scanner.text, mention.end)):
        fits = scanner.texts.get(after[1]) == scanner.texts.get(mention.label)
        return Mention(after[1] if fits else NO_SINGLE_OPTION, after.end(), lettered=True, spelled=True)
    return mention


def _next(scanner: Scanner, last: Mention) -> Mention | None:
    """As in "B or C" and in a list of options, but not in "B, and C is wrong"."""
    text = scanner.lower
    if joiner := _JOINER.match(text, last.end) or (scanner.several and _LOOSE_JOINER.match(text, last.end)):
        second = _with_its_letter(scanner, scanner.mention_after(joiner.end()))
        if not last.lettered and joiner[0] == " or ":
            return Mention(NO_SINGLE_OPTION, last.end)
        if second and second.label == NO_SINGLE_OPTION and scanner.several and last.lettered:
            return second if second.end <= joiner.end() + 2 else None
        if not second or not (second.lettered or second.spelled) or second.label == last.label:
            return _after_rewording(scanner, last)
        shares_verb = text.startswith((" are", ") are"), second.end)
        if _OWN_CLAUSE.match(text, second.end) and not (shares_verb and last.lettered and second.lettered):
            return None
        return second._replace(label=NO_SINGLE_OPTION) if _OFFERS_EITHER.search(joiner[0]) else second
    if line := _NEXT_LINE.match(text, last.end):
        second = scanner.mention_at(line.end())
        is_alike = second and second.lettered == last.lettered and LINE_END.match(text, second.end)
        return second if is_alike else None
    return _after_rewording(scanner, last)


def _after_rewording(scanner: Scanner, last: Mention) -> Mention | None:
    between = last.lettered and _REWORDED.match(scanner.lower, last.end)
    if not between or _ARGUES.search(between["words"]):
        return None
    second = scanner.mention_at(between.end())
    if not second or not second.lettered or DISMISSED.match(scanner.lower, second.end):
        return None
    rest = _REST_OF_ITEM.match(scanner.lower, second.end)
    assert rest
    if _ARGUES.search(rest[0]):
        return None
    # On a line of its own, a sentence or a caption discusses its option.
    if "\n" in between["joiner"] and re.search(r": | - |\.$", scanner.lower[second.end + 1 : rest.end() + 1]):
        return None
    return second._replace(label=NO_SINGLE_OPTION) if _OFFERS_EITHER.search(between["joiner"]) else second


def heads_a_list(scanner: Scanner, first: Mention) -> bool:
    """Whether another option follows in the same layout, with nothing to say that the reply has moved on."""
    if not first.lettered:
        lines = islice(_LINE_START.finditer(scanner.lower, first.end, first.end + _REACH), 4)
        following = (scanner.text_at(line.end()) for line in lines)
        return any(other and other.label not in first.label.split(",") for other in following)
    stands_alone = bool(LINE_END.match(scanner.lower, first.end))
    for item, other in islice(_listed(scanner, first.end, first.end + _REACH), 4):
        if other and other.lettered and other.label not in first.label and (other.spelled or "\n" in item[0]):
            if _has_moved_on(scanner, first, item.start(), other):
                return False
            is_caption = scanner.lower.startswith((":", " -"), first.end)
            if not is_caption and _TURNS_TO_OTHERS.search(scanner.lower, first.end, item.start()):
                return False
            return not stands_alone or bool(LINE_END.match(scanner.lower, other.end))
    return False


def _has_moved_on(scanner: Scanner, first: Mention, position: int, other: Mention) -> bool:
    """Whether prose follows the first option, and then a new list: after a lead-in, or laid out anew."""
    line, _, prose = scanner.lower[first.end : position].strip(" .").partition("\n")
    if not prose.strip() or any(one and "\n" in at[0] for at, one in _listed(scanner, first.end, position)):
        return False
    if prose.rstrip().endswith(":"):
        return True
    next_line = scanner.text.find("\n", other.end, other.end + _REACH)
    is_tight = next_line > 0 and _LISTED.match(scanner.text, next_line)
    return not line.strip(")") and bool(is_tight or other.label < first.label)


def lists_others_before(scanner: Scanner, position: int, label: str) -> bool:
    if (first := scanner.text_at(0)) and LINE_END.match(scanner.lower, first.end):
        return first.label != label
    listed = _listed(scanner, max(0, position - _REACH), position)
    return any(other and other.lettered and other.label != label for _, other in listed)


def _listed(scanner: Scanner, start: int, end: int) -> Iterator[tuple[re.Match[str], Mention | None]]:
    """Each place where a lettered item may begin, with the option that it names."""
    return ((item, scanner.mention_at(item.end())) for item in _LISTED.finditer(scanner.text, start, end))
