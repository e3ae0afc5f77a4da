"""The options that a reply names together at one position, as in "B or C" and "B. Iron and D. Zinc"."""

import re

from asktwice.uncertainty.reading.languages import AND, OR
from asktwice.uncertainty.reading.mentions import DISMISSED, LINE_END, NO_SINGLE_OPTION, Mention, Scanner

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
        return (
            second
            if second and second.lettered == last.lettered and LINE_END.match(text, second.end)
            else None
        )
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
