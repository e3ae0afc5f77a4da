"""The signs of a choice: where a reply declares its answer outright, and failing that, what it hints at."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from asktwice.core.question import YES_NO, Question
from asktwice.prose.words import is_english
from asktwice.uncertainty.reading import languages
from asktwice.uncertainty.reading.mentions import (
    DISMISSED,
    LINE_END,
    NO_SINGLE_OPTION,
    Mention,
    Scanner,
    choice_at,
    heads_a_list,
    lists_others_before,
)

# Declarations.
_LINK = (
    r"(?:(?:would|should|must|will|has to|appears to|seems to|is likely to|is going to) "
    r"(?:(?:most )?likely |probably |therefore |then )?be|is|remains)\b"
)
_SCOPE = (
    r"(?:,? (?:i think|i believe|here|then|therefore|thus|now|choice|option|letter|(?:to|for|in|among|from"
    r"|of) [^\n.:?]{1,60}?))?"
)
_AFTER_NOUN = rf"(?:{_SCOPE},? {_LINK}|(?: choice)? ?(?:[:=]|[-–—]+ |\n)| (?:to|as)(?= \(?[a-z]\b))"
_MARKER = re.compile(
    rf"answer{_AFTER_NOUN}|(?:answers|correct (?:option|choice|statement)s)(?: are\b| ?:)|boxed\b"
    rf"|correct (?:option|choice|one|response){_AFTER_NOUN}"
    rf"|final (?:option|choice|decision|verdict){_AFTER_NOUN}|right (?:option|choice){_AFTER_NOUN}"
    r"|correction:|ans[:.]"
)
_POSTFIX = re.compile(
    r" (?:the|my) (?:(?:most |single )?(?:correct|right|best|final|likely|appropriate) )?answer\b"
)
_POSTFIX_VERB = re.compile(
    r"[)\]', ]{0,3}(?:is|would be|must be|(?:seems|appears) to be)(?: therefore| likely)?$"
)
_WORD_START = re.compile(r"(?<![\w'-])\w")
_NOT_OURS = re.compile(
    r"(?:\bin|\bnot (?:the|an?) |(?:wrong|incorrect|other|tempting|possible|common|each|remaining"
    r"|permitted) )$"
)
_SUPPOSED = re.compile(
    r"\b(?:if|unless|whether|suppose|format|the form|for example|(?:end|finish) with|thought|initially"
    r"|at first|(?:first|initial|previous|earlier) (?=\w*$)"
    r"|(?:might|may|could) (?:think|say|assume|argue|guess)|tempt\w+|not think|n't think|not sure|cannot say)"
)
_NOT_THIS_BUT = re.compile(r" not \(?[a-z]\)?,? but(?: rather)? ")
_CONDITION = re.compile(r"[)\], ]{1,3}(?:only )?(?:if|unless)\b|[)\]]?\?")
_STOP = re.compile(r" ?(?:[.,;:!\n(–—]|- |$)| (?:because|since|but|as|depending)\b")
_REASON_FOLLOWS = re.compile(r"\. |,? (?:because|since)\b|, (?:as|not) ")
_NOT_A_REPLY = re.compile(
    r"\?|\W{1,3}(?:sorry, )?i(?: am|'m)? (?:can(?:not|'t)|won't|unable|do(?: not|n't) know)"
)
_PREDICATE = re.compile(r"[)\]]? (?:is|are|would|does|can|has|and|or)\b")
_CLOSING = re.compile(
    r"(?:^|[.!?,;\n] ?)(?:(?:so|therefore|thus|hence|overall|in (?:short|summary|conclusion)"
    r"|based on [\w ]{1,40},)[,:]? ){1,3}"
)

# Hints.
_BEST = r"most (?:likely|appropriate|probable|accurate|suitable|effective|plausible)|best|correct|closest"
_CHOOSING = re.compile(
    r"\b(?:i|we)(?:'d|'ll|'m| would| will| am)?(?: have to| going to)? "
    r"(?:choose|pick|select|say|answer|recommend|suggest|favou?r|opt for|lean(?:ing)? towards?"
    r"|(?:go|going) (?:with|for)|think(?= \(?[b-z]\b[).,]|\W+a[).,]))\b"
    r"|\b(?:which|that|this) leaves(?: us with)?(?= \(?[a-z][).])"
    r"|\bmy (?:choice|pick|guess|vote|selection)(?: is\b|:)"
    r"|(?:^|\n)(?:conclusion|verdict|decision|choice|option):"
)
_COPULA = re.compile(r" (?:is|are|be|was)\b|:(?=\s)|\bit's\b")
_PRAISE = re.compile(rf"\b(?:{_BEST}|of choice|most common|next step|greatest)\b")
_PRAISED = re.compile(
    r"[)\]',:.\-\n ]{1,4}"
    r"(?:(?:this (?:option |answer )?)?(?:is|are|seems|appears|would be)(?: to be)?"
    rf"(?: therefore)? (?:the )?|the )(?:{_BEST}|right\b|\w+ of choice)|[)\] ]{{1,2}}fits best"
)
_REJECTING = re.compile(
    r"\b(?:(?:other|remaining) (?:option|choice|answer)|incorrect|wrong|rule[sd]? out|exclud|eliminat"
    r"|le(?:ss|ast) likely|not(?: \w+)?:)"
)
_LETTER = re.compile(r"(?<![\w'./-])[A-Z](?!\w)")
_LETTER_LEAD = re.compile(
    r"(?:^|[,(\[:]|\b(?:option|choice|so|thus|therefore|hence|think|believe|that|making|makes)) ?$"
)
_LINE = re.compile(r"\n[\s#>(-]{0,6}|[.!] \(?(?=(?:[a-z]|yes|no|maybe)\W{0,2}$)")
_LONGEST_HINTED_REPLY = 20_000
_DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|neither|nor|without|unlike|than|least|less|unlikely|incorrect|wrong|against"
    r"|except|rules? out|ruled out|exclud\w+|eliminat\w+|avoid\w*|instead of"
    r"|if|whether|unless|thought|might|may|could|other|second|another|next most|one option)\b|n't"
)
_CLAUSE_END = re.compile(r" ?(?:[.,;!(\n]|$)| (?:because|since|first|immediately|rather)\b")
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
_MENTION_START = re.compile(rf"(?<![\w.-])\w|(?<=[ぁ-ゖ是为用予])[{languages.CJK}]")
_SHORT_REPLY = 400


class Declaration(NamedTuple):
    label: str
    start: int
    end: int
    supposed: bool = False


def declarations_in(scanner: Scanner) -> list[Declaration]:
    """In order of appearance."""
    declarations = [*_opening(scanner), *_marked(scanner), *_postfixed(scanner), *_closing(scanner)]
    return sorted(declarations, key=lambda declared: declared.start)


def _clause_before(text: str, position: int) -> str:
    """The sentence so far, or its last 120 characters."""
    window = text[max(0, position - 120) : position]
    return window[max(window.rfind(mark) for mark in (". ", "\n", "; ", "? ", " but ", " however")) + 1 :]


def _marked(scanner: Scanner) -> Iterator[Declaration]:
    """As in "Answer: B" and "the correct option is epinephrine"."""
    for marker in _MARKER.finditer(scanner.lower):
        before = _clause_before(scanner.lower, marker.start())
        if _NOT_OURS.search(before[-12:]) or (marker[0] in ("ans:", "ans.") and before[-1:].isalpha()):
            continue
        contrast = _NOT_THIS_BUT.match(scanner.lower, marker.end())
        if not (mention := choice_at(scanner, (contrast or marker).end())):
            continue
        if "," in mention.label and DISMISSED.match(scanner.lower, mention.end):
            mention = mention._replace(label=NO_SINGLE_OPTION)
        on_next_line = "\n" in scanner.lower[marker.end() - 1 : marker.end() + 3]
        if on_next_line and mention.lettered and heads_a_list(scanner, mention):
            continue
        if not _CONDITION.match(scanner.lower, mention.end) or _is_yes_no(scanner, mention):
            yield Declaration(mention.label, marker.start(), mention.end, bool(_SUPPOSED.search(before)))


def _postfixed(scanner: Scanner) -> Iterator[Declaration]:
    """As in "B is the correct answer"."""
    for postfix in _POSTFIX.finditer(scanner.lower):
        before = _clause_before(scanner.lower, postfix.start())
        if not before.endswith(("is", "be", "therefore", "likely")):
            continue
        for word in _WORD_START.finditer(scanner.lower, postfix.start() - len(before), postfix.start()):
            mention = choice_at(scanner, word.start())
            if mention and _POSTFIX_VERB.match(scanner.lower, mention.end, postfix.start()):
                if mention.lettered or mention.spelled:
                    yield Declaration(
                        mention.label, word.start(), postfix.end(), bool(_SUPPOSED.search(before))
                    )
                break


def _opening(scanner: Scanner) -> Iterator[Declaration]:
    """A reply that begins with its choice, rather than with a remark on an option."""
    text = scanner.lower
    if text.startswith("answer:") or not (mention := choice_at(scanner, 0)):
        return
    end = mention.end
    if "," in mention.label and "\n" in text[:end] and not scanner.several:
        return
    if DISMISSED.match(text, end) and not _is_yes_no(scanner, mention):
        return
    if mention.lettered:
        chooses = not (
            _PREDICATE.match(text, end) or _CONDITION.match(text, end) or heads_a_list(scanner, mention)
        )
    elif _is_yes_no(scanner, mention):
        chooses = not _NOT_A_REPLY.match(text, end) and bool(text[:5] != "maybe" or _STOP.match(text, end))
    else:
        # "Gout: needles. Pseudogout: rhomboids." and "Gout, a disease of urate, ..." only discuss an option.
        numbers_a_list = text[:end].isdigit() and not LINE_END.match(text, end)
        ends = LINE_END.match(text, end) or _REASON_FOLLOWS.match(text, end)
        chooses = bool(mention.spelled and ends and not numbers_a_list and not heads_a_list(scanner, mention))
    if chooses:
        yield Declaration(mention.label, 0, end)


def _closing(scanner: Scanner) -> Iterator[Declaration]:
    """A last sentence that is only a choice: "So, yes." or "In short: C"."""
    for lead in _CLOSING.finditer(scanner.lower, max(0, len(scanner.lower) - 100)):
        mention = choice_at(scanner, lead.end())
        if mention and len(scanner.lower) - mention.end < 3 and LINE_END.match(scanner.lower, mention.end):
            yield Declaration(mention.label, lead.end(), mention.end)


def _is_yes_no(scanner: Scanner, mention: Mention) -> bool:
    return scanner.texts.get(mention.label) in YES_NO


def hinted_labels(scanner: Scanner) -> list[str]:
    """What the strongest kind of sign in the reply points to; more than one label means no single choice."""
    if len(scanner.text) > _LONGEST_HINTED_REPLY:
        return []
    strong = [*_chosen(scanner), *_praised_letters(scanner)]
    if labels := [mention.label for mention in strong if mention.lettered] or _alone_on_a_line(scanner):
        return labels
    # When the question asks for the exception, the options that a reply affirms are the ones it rejects.
    if asks_for_exception(scanner.question) and scanner.letters:
        return _named_exception(scanner)
    return [mention.label for mention in strong] or _named_options(scanner)


def _chosen(scanner: Scanner) -> Iterator[Mention]:
    """As in "I would go with B" and "the most likely diagnosis is gout"."""
    text = scanner.lower
    for verb in _CHOOSING.finditer(text):
        if (mention := choice_at(scanner, verb.end())) and not DISMISSED.match(text, mention.end):
            yield mention
    for link in _COPULA.finditer(text):
        if not (mention := choice_at(scanner, link.end())) or DISMISSED.match(text, mention.end):
            continue
        before = _clause_before(text, link.end())
        if _DOUBT.search(before) or not (mention.lettered or mention.spelled):
            continue
        if mention.lettered:
            asserted = _PRAISE.search(before) or before.endswith(("it is", "it's", "must be", "would be"))
            # "The cause is B. Gout." as the first line needs no praise.
            opens = mention.spelled and link[0] == " is" and len(before) == link.end()
            asserted = asserted or bool(opens and LINE_END.match(text, mention.end))
            if asserted and not (text.startswith((":", "\n"), link.end()) and heads_a_list(scanner, mention)):
                yield mention
        elif _PRAISE.search(before) and _CLAUSE_END.match(text, mention.end):
            yield mention


def _praised_letters(scanner: Scanner) -> Iterator[Mention]:
    """As in "Of the four, D is the most likely"."""
    done = 0
    for letter in _LETTER.finditer(scanner.text):
        if letter.start() < done:
            continue
        mention = choice_at(scanner, letter.start())
        done = mention.end if mention and "," in mention.label else 0
        if mention and mention.lettered and _PRAISED.match(scanner.lower, mention.end):
            before = _clause_before(scanner.lower, letter.start())
            if _LETTER_LEAD.search(before.lstrip()[-12:]) and not _DOUBT.search(before.rpartition(",")[2]):
                yield _checked_against_text(scanner, mention, before)


def _checked_against_text(scanner: Scanner, mention: Mention, before: str) -> Mention:
    """In "heparin (option B) is best", the text before the letter must not be another option's."""
    if not before.endswith(("(", "(option ")):
        return mention
    name = before.rpartition("(")[0].rstrip()
    named = [label for label, text in scanner.texts.items() if name.endswith(text)]
    return mention if not named or mention.label in named else mention._replace(label=NO_SINGLE_OPTION)


def _alone_on_a_line(scanner: Scanner) -> list[str]:
    """An option that completes a lead-in ending in a colon, or that is the whole last line or sentence."""
    text, labels, done = scanner.lower, [], 0
    for line in _LINE.finditer(text):
        if line.end() < done:
            continue
        mention = scanner.mention_at(line.end())
        if mention and scanner.several and (mention := choice_at(scanner, line.end())):
            done = mention.end
        if not mention or not LINE_END.match(text, mention.end):
            continue
        is_last = len(text) - mention.end < 3
        lead_in = _clause_before(text[max(0, line.start() - 120) : line.start()].rstrip(), 120)
        if lead_in.endswith(":"):
            named = mention.lettered or is_last
            if named and not _REJECTING.search(lead_in) and not heads_a_list(scanner, mention):
                labels.append(mention.label)
        elif is_last and "-" not in line[0] and not lists_others_before(scanner, line.start(), mention.label):
            labels.append(mention.label)
    return labels


def asks_for_exception(question: Question) -> bool:
    return bool(_ASKS_FOR_EXCEPTION.search(question.text[-200:]))


def _named_options(scanner: Scanner) -> list[str]:
    """As in "The man has gout, not pseudogout" and "Start oral vancomycin". Empty if it names two."""
    text = scanner.lower
    mentions = list(_mentions(scanner))
    kept = [
        (start, mention)
        for start, mention in mentions
        if not _DOUBT.search(_clause_before(text, start).removesuffix("no " if mention.lettered else ""))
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
    elif is_english(scanner.text) and text[start : mention.end] not in scanner.question.text.lower():
        rest = text.replace(text[start : mention.end], " ")
    else:
        return []
    # Only a finished sentence: one that was cut off may have been about to reject the option.
    is_finished = text.endswith((".", "!", ")")) or mention.end == len(text)
    doubted = _DOUBT.search(rest) or _RESERVATION.search(rest) or _FOREIGN_DOUBT.search(rest)
    return [mention.label] if is_finished and not doubted else []


def _named_exception(scanner: Scanner) -> list[str]:
    """As in "C. Amlodipine is not a beta blocker", where the question asks which one is not."""
    mentions = [mention for _, mention in _mentions(scanner)]
    denied = {one.label for one in mentions if _DENIED.match(scanner.lower, one.end)}
    is_only = len({one.label for one in mentions}) == 1
    if is_only and scanner.mention_at(0) in mentions and mentions[0].lettered:
        denied.add(mentions[0].label)
    is_withdrawn = re.search(r"\bnot the (?:answer|exception|correct|right)", scanner.lower)
    return list(denied) if len(denied) == 1 and not is_withdrawn else []


def _is_affirmed(text: str, start: int, mention: Mention) -> bool:
    if not mention.spelled or mention.lettered:
        return False
    follows_a_verb = _AFFIRMING.search(_clause_before(text, start)) and _CLAUSE_END.match(text, mention.end)
    return bool(follows_a_verb or _AFFIRMED.match(text, mention.end))


def _mentions(scanner: Scanner) -> Iterator[tuple[int, Mention]]:
    """A long reply names options in passing, so only a short one counts, or its end after "the answer is"."""
    text = scanner.lower
    done = max((marker.end() for marker in _MARKER.finditer(text)), default=0)
    if len(text) - done > _SHORT_REPLY:
        return
    for word in _MENTION_START.finditer(text, done):
        start = word.start()
        if start < done or not (mention := scanner.mention_at(start)):
            continue
        if mention.lettered and not mention.spelled:
            # Alone, a letter may be part of a term, as in "vitamin D".
            if not text.endswith(("option ", "choice ", " ("), 0, start) or scanner.text[start].islower():
                continue
        elif mention.end - start < 2 or (not mention.lettered and _is_yes_no(scanner, mention)):
            continue
        if mention.lettered or scanner.several:
            mention = choice_at(scanner, start) or mention
        done = mention.end
        yield start, mention
