"""The choice of a reply that never uses the word "answer", from the strongest sign to the weakest."""

import re
from collections.abc import Iterator

from asktwice.core.question import YES_NO, Question
from asktwice.text.claims import MARKER, clause_before
from asktwice.text.mentions import DISMISSED, LINE_END, NO_SINGLE_OPTION, Mention, Scanner

_BEST = r"most (?:likely|appropriate|probable|accurate|suitable|effective|plausible)|best|correct|closest"
_CHOOSING = re.compile(
    r"\b(?:i|we)(?:'d|'ll|'m| would| will| am)?(?: have to| going to)? "
    r"(?:choose|pick|select|say|answer|recommend|suggest|favou?r|(?:go|going) (?:with|for)|opt for|lean towards?)\b"
    r"|\bmy (?:choice|pick|guess|vote|selection)(?: is\b|:)|(?:^|\n)(?:conclusion|verdict|decision|choice|option):"
)
_LINK = re.compile(r" (?:is|are|be|was)\b|:(?=\s)|\bit's\b")
_PRAISE = re.compile(rf"\b(?:{_BEST}|of choice)\b")
_PRAISED = re.compile(
    rf"[)\]', ]{{1,3}}(?:(?:is|seems|appears|would be)(?: to be)?(?: therefore)? (?:the )?|the )"
    rf"(?:{_BEST}|right\b|\w+ of choice)|[)\] ]{{1,2}}fits best"
)
_DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|neither|nor|without|unlike|than|least|less|unlikely|incorrect|wrong|if|whether|unless"
    r"|other|except|rules? out|ruled out|exclud\w+|avoid\w*|instead of|thought|might|may|could|against)\b|n't"
)
_LETTER = re.compile(r"(?<![\w'./-])[A-Z](?!\w)")
_LETTER_LEAD = re.compile(
    r"(?:^|[,(\[:]|\b(?:option|choice|so|thus|therefore|hence|think|believe|that|making|makes)) ?$"
)
_LINE = re.compile(r"\n[\s#>(-]{0,6}")
_AFFIRMING = re.compile(
    r"(?:\b(?:is|are|has|have|be|give|use|start|needs?|requires?|suggests?|indicates?|confirms?|points? to"
    r"|(?:consistent|treat\w*) with|(?:typical|diagnostic|characteristic|diagnosis|case) of)|it's) (?:the |an? )?$"
)
_AFFIRMED = re.compile(
    r" (?:is (?:the (?!wrong|least|worst)|given first|first.line|indicated)|should be (?!avoid))"
)
_CLAUSE_END = re.compile(r" ?(?:[.,;!(\n]|$)| (?:because|since|first|immediately|rather)\b")
_ASKS_FOR_EXCEPTION = re.compile(r"\b(?:except|not|false|least|incorrect)\b[^.]{0,200}$", re.I)
_SHORT_REPLY = 400


def hinted_labels(scanner: Scanner, question: Question) -> list[str]:
    """What the strongest kind of sign in the reply points to; more than one label means no single choice."""
    strong = [*_chosen(scanner), *_praised_letters(scanner)]
    return (
        [mention.label for mention in strong if mention.lettered]
        or _alone_on_a_line(scanner)
        or [mention.label for mention in strong]
        or ([] if _ASKS_FOR_EXCEPTION.search(question.text[-200:]) else _affirmed_texts(scanner))
    )


def _chosen(scanner: Scanner) -> Iterator[Mention]:
    """As in "I would go with B" and "the most likely diagnosis is gout"."""
    text = scanner.lower
    for verb in _CHOOSING.finditer(text):
        if (mention := scanner.choice_at(verb.end())) and not DISMISSED.match(text, mention.end):
            yield mention
    for link in _LINK.finditer(text):
        if not (mention := scanner.choice_at(link.end())) or DISMISSED.match(text, mention.end):
            continue
        before = clause_before(text, link.end())
        if _DOUBT.search(before) or not (mention.lettered or mention.spelled):
            continue
        if mention.lettered and mention.spelled and not link[0].startswith(":"):
            yield mention
        elif _CLAUSE_END.match(text, mention.end + text.startswith(")", mention.end)):
            if _PRAISE.search(before) or (mention.lettered and before.endswith(("it is", "it's", "must be"))):
                yield mention


def _praised_letters(scanner: Scanner) -> Iterator[Mention]:
    """As in "Of the four, D is the most likely"."""
    for letter in _LETTER.finditer(scanner.text):
        mention = scanner.choice_at(letter.start())
        if mention and mention.lettered and _PRAISED.match(scanner.lower, mention.end):
            before = clause_before(scanner.lower, letter.start())
            if _LETTER_LEAD.search(before.lstrip()[-12:]) and not _DOUBT.search(before.rpartition(",")[2]):
                yield mention


def _alone_on_a_line(scanner: Scanner) -> list[str]:
    labels = []
    for line in _LINE.finditer(scanner.lower):
        mention = scanner.mention_at(line.end())
        if mention and LINE_END.match(scanner.lower, mention.end):
            is_last = len(scanner.lower) - mention.end < 3
            if is_last or (mention.lettered and mention.spelled):
                introduction = scanner.lower[max(0, line.start() - 60) : line.start()].rstrip()
                rejected = introduction.endswith(":") and _DOUBT.search(clause_before(introduction, 60))
                labels.append(NO_SINGLE_OPTION if rejected else mention.label)
    return labels if len(set(labels)) == 1 else []


def _affirmed_texts(scanner: Scanner) -> list[str]:
    """As in "The man has gout". A long reply names options in passing, so only a short one counts."""
    text = scanner.lower
    start = max((marker.end() for marker in MARKER.finditer(text)), default=0)
    if len(text) - start > _SHORT_REPLY:
        return []
    affirmed, others = [], set()
    for word in re.finditer(r"(?<![\w.-])\w", text[start:]):
        position = word.start() + start
        mention = scanner.text_at(position)
        if not mention or scanner.texts[mention.label] in YES_NO or mention.end - position < 2:
            continue
        before = clause_before(text, position)
        if _DOUBT.search(before) or DISMISSED.match(text, mention.end):
            continue
        if _AFFIRMED.match(text, mention.end) or (
            _AFFIRMING.search(before) and _CLAUSE_END.match(text, mention.end)
        ):
            affirmed.append(mention.label)
        elif not any(scanner.texts[mention.label] in scanner.texts[label] for label in affirmed):
            others.add(mention.label)
    return affirmed + sorted(others) if affirmed else []
