"""The weakest sign of a choice: a short reply names one option, and says nothing against it."""

import re
from collections.abc import Iterator

from asktwice.core.question import YES_NO, Question
from asktwice.prose.language import is_english
from asktwice.uncertainty.reading import languages
from asktwice.uncertainty.reading.choices import choice_at
from asktwice.uncertainty.reading.declarations import MARKER, clause_before
from asktwice.uncertainty.reading.mentions import DISMISSED, NO_SINGLE_OPTION, Mention, Scanner

DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|neither|nor|without|unlike|than|least|less|unlikely|incorrect|wrong|against"
    r"|except|rules? out|ruled out|exclud\w+|eliminat\w+|avoid\w*|instead of"
    r"|if|whether|unless|thought|might|may|could|other|second|another|next most|one option)\b|n't"
)
CLAUSE_END = re.compile(r" ?(?:[.,;!(\n]|$)| (?:because|since|first|immediately|rather)\b")
_RESERVATION = re.compile(
    r"\b(?:but|however|although|though|whereas|while|instead|differ\w*|only|too|rarely|seldom|despite|none"
    r"|contraindicated|(?:in|un)(?:effective|appropriate|safe|necessary|suitable|related|sure|clear)|useless"
    r"|harmful|dangerous|risks?|wors\w+|fail\w*|stop|discontinue|withhold|hold|tempting|either|mimics?"
    r"|let's|let me)\b|\?"
)
_FOREIGN_DOUBT = re.compile(languages.DOUBT)
_AFFIRMING = re.compile(
    r"(?:\b(?:is|are|has|have|be|give|use|start|needs?|requires?|suggests?|indicates?|confirms?|points? to"
    r"|(?:consistent|treat\w*) with|(?:typical|diagnostic|characteristic|diagnosis|case) of)|it's)"
    r" (?:the |an? )?$"
)
_AFFIRMED = re.compile(
    r" (?:is (?:the (?!wrong|least|worst)|given first|first.line|indicated)|should be (?!avoid))"
)
_ONLY_DEFINED = re.compile(r" (?:is|are) an? ")
_DENIED = re.compile(
    r"\)? (?:(?:is|are|does|do|has|can) ?(?:not|n't|no|never)|is the (?:exception|only|least))\b"
)
_ASKS_FOR_EXCEPTION = re.compile(
    r"\b(?:except|not|false|least|incorrect)\b[^.]{0,200}$|誤って|でない|不是|不属于|错误", re.I
)
_WORD_START = re.compile(rf"(?<![\w.-])\w|(?<=[ぁ-ゖ是为用予])[{languages.CJK}]")
_SHORT_REPLY = 400


def asks_for_exception(question: Question) -> bool:
    return bool(_ASKS_FOR_EXCEPTION.search(question.text[-200:]))


def named_options(scanner: Scanner, question: Question) -> list[str]:
    """As in "The man has gout, not pseudogout" and "Start oral vancomycin". Empty if it names two."""
    text = scanner.lower
    mentions = list(_mentions(scanner))
    kept = [
        (start, mention)
        for start, mention in mentions
        if not DOUBT.search(clause_before(text, start).removesuffix("no " if mention.lettered else ""))
        and not DISMISSED.match(text, mention.end)
    ]
    if len({mention.label for _, mention in kept}) != 1:
        return []
    if any(_is_affirmed(text, start, mention) for start, mention in kept):
        return [kept[0][1].label]
    start, mention = kept[0]
    if mention.label == NO_SINGLE_OPTION or _ONLY_DEFINED.match(text, mention.end):
        return []
    if mention.lettered:
        rest = text[:start].removesuffix("no ").rpartition(". ")[2] + text[mention.end :]
    elif is_english(scanner.text) and text[start : mention.end] not in question.text.lower():
        rest = text.replace(text[start : mention.end], " ")
    else:
        return []
    # Only a finished sentence: one that was cut off may have been about to reject the option.
    is_finished = text.endswith((".", "!", ")")) or mention.end == len(text)
    doubted = DOUBT.search(rest) or _RESERVATION.search(rest) or _FOREIGN_DOUBT.search(rest)
    return [mention.label] if is_finished and not doubted else []


def named_exception(scanner: Scanner) -> list[str]:
    """As in "C. Amlodipine is not a beta blocker", where the question asks which one is not."""
    mentions = [mention for _, mention in _mentions(scanner)]
    denied = {one.label for one in mentions if _DENIED.match(scanner.lower, one.end)}
    if (
        len({one.label for one in mentions}) == 1
        and scanner.mention_at(0) in mentions
        and mentions[0].lettered
    ):
        denied.add(mentions[0].label)
    is_withdrawn = re.search(r"\bnot the (?:answer|exception|correct|right)", scanner.lower)
    return list(denied) if len(denied) == 1 and not is_withdrawn else []


def _is_affirmed(text: str, start: int, mention: Mention) -> bool:
    if not mention.spelled or mention.lettered:
        return False
    follows_a_verb = _AFFIRMING.search(clause_before(text, start)) and CLAUSE_END.match(text, mention.end)
    return bool(follows_a_verb or _AFFIRMED.match(text, mention.end))


def _mentions(scanner: Scanner) -> Iterator[tuple[int, Mention]]:
    """A long reply names options in passing, so only a short one counts, or its end after "the answer is"."""
    text = scanner.lower
    done = max((marker.end() for marker in MARKER.finditer(text)), default=0)
    if len(text) - done > _SHORT_REPLY:
        return
    for word in _WORD_START.finditer(text, done):
        start = word.start()
        if start < done or not (mention := scanner.mention_at(start)):
            continue
        if mention.lettered and not mention.spelled:
            # Alone, a letter may be part of a term, as in "vitamin D".
            if not text.endswith(("option ", "choice ", " ("), 0, start) or scanner.text[start].islower():
                continue
        elif mention.end - start < 2 or (not mention.lettered and scanner.texts.get(mention.label) in YES_NO):
            continue
        if mention.lettered or scanner.several:
            mention = choice_at(scanner, start) or mention
        done = mention.end
        yield start, mention
