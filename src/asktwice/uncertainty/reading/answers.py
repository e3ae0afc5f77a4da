"""The option that a reply chooses. A misread is worse than no reading, so doubt gives None."""

import re
from itertools import islice, pairwise

from rapidfuzz import fuzz

from asktwice.core.question import Question
from asktwice.prose.judgements import is_non_answer
from asktwice.prose.wrapping import json_fields, last_words, shown_text
from asktwice.uncertainty.reading.mentions import NO_SINGLE_OPTION, Scanner
from asktwice.uncertainty.reading.signs import Declaration, asks_for_exception, declarations_in, hinted_labels

_ANSWER_PREFIX = re.compile(r"[*_]{0,2}A ?[:：][*_]{0,2}\s*(?=\S)")
_SECOND_CAPTION = re.compile(r"^[*_]{0,2}B ?[:：]", re.M)
_UNDECIDED = re.compile(
    r"\b[A-Z]\)?,? or (?:option )?\(?[A-Z]\b|(?i:\bnone of (?:the|these) (?:above|(?:\w+ )?(?:options"
    r"|choices|answers))"
    r"|\bcannot (?:choose|decide)\b)"
)
_ANSWER_TAG = re.compile(r"<(?:final_)?answer>", re.I)
_CLOSING_TAG = re.compile(r"</(?:final_)?answer>", re.I)
_CORRECTION = re.compile(
    r"\b(?:wait|sorry|oops|hmm+|hold on|actually|correction|apolog\w+|mistake|misread|i was wrong|i meant?"
    r"|on (?:second thoughts?|reflection)|(?:let me|after|upon|on) re-?(?:consider|think|check|read|view)\w*"
    r"|scratch that|chang\w+ my|revised?|corrected|final (?:answer|choice|option|decision|verdict))\b"
)
_SECOND_THOUGHTS = re.compile(
    r"[.!,\n] ?(?:(?:no,? )?(?:wait|sorry|oops|hmm+|hold on|actually|i meant?|on second thoughts?"
    r"|on reflection|i was wrong|scratch that"
    r"|no(?=, \(?[a-z]\b[).,]|, it(?:'s| is) \(?[a-z][).,]))\b[ ,.:!]{0,4}){1,3}"
)
_CONCLUSION = re.compile(
    r"[.\n] ?(?:therefore|thus|hence|so|in conclusion),? "
    r"(?=(?:the (?:most|best|correct) |option |i )(?:[^.\n]|(?<=\b[a-z])\.)*\.?$)"
)
_RETRACTION = re.compile(
    r"\b(?:wait|sorry|actually|no)\b[ ,.]{1,4}(?:no\b|(?:that|this)(?:'s| is| was) "
    r"(?:wrong|incorrect|not (?:right|correct)))|\bi was wrong|\bscratch that|\bi take (?:that|it) back"
)
_QUESTION_LABEL = re.compile(
    r"(?:^[ \t#*>]{0,8}(?:\d{1,3}[.)] )?|(?<=[.)] ))(?:(?:(?:next|new|another|follow-up) )?"
    r"(?:q|question|pregunta|frage|pergunta|questão|问题|题目|問題|質問)(?: ?#?\d{1,4}\."
    r"| ?#?\d{0,4}[* ]{0,3}[:：]| \d{1,4}\W{0,3}$)"
    r"|the following are multiple.choice questions)",
    re.I | re.M,
)
_NEXT_SPEAKER = re.compile(
    r"^(?:user|human|### instruction):|<\|im_start\|>user|<\|start_header_id\|>user|<start_of_turn>user",
    re.I | re.M,
)
_OPTIONS = re.compile(
    r"[?？:][ *]{0,3}\n\s{0,4}(?:options:\s{1,4})?\(?A[.)] ([^\n]{1,200}?)\s{1,4}\(?B[.)] ([^\n]{1,200}?)"
    r"(?:\n| \(?C[.)] )",
    re.I,
)
_ALIKE = 85
_REACH = 3000
_MOST_RESTATEMENTS = 5
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
_NUMBER = rf"\b(?:\d\d?|{'|'.join(_ROMAN)})\b"
_NUMBERS = rf"{_NUMBER}(?:(?:, |,? (?:and|or) | ?/ ?){_NUMBER}){{0,9}}"
# "2.5 mg", "2 days" and "i.v." are no labels.
_ENDS = r"(?=[*_]{0,2}(?:[ \t]*$|[)\]]|[.,:;](?!\w)| [-–—] (?!\d)| \(| (?:is|because|since)\b))"
_NAMED = r"\b(?:options?|choices?|number|no\.)"
_CHOSEN = re.compile(
    rf"(?:(?P<named>{_NAMED})|\banswers?(?: is| are)?|\b(?:it's|it is))[\s*_:#(\[\"]{{1,8}}"
    rf"(?P<numbers>{_NUMBERS}){_ENDS}",
    re.I | re.M,
)
# A reply may also open with the first item of a list, which chooses nothing.
_OPENING = re.compile(rf"\A[*_(\[]{{0,3}}(?P<numbers>{_NUMBER})(?=[*_)\].]{{0,4}}\Z)", re.I)


def read_answer(reply: str, question: Question) -> str | None:
    """The answer that `reply` gives to `question`: an option's letter, or yes, no or maybe.

    It is None if the reply gives no single answer, and for an open question. If `question.several` is set,
    the chosen letters are sorted and joined by commas, as in "A,C".
    """
    labels = _labels(reply, question)
    if not labels or NO_SINGLE_OPTION in labels or ("," in labels[0] and not question.several):
        return None
    return labels[0] if all(question.same_answer(labels[0], label) for label in labels) else None


def is_unsure(reply: str, question: Question) -> bool:
    """Whether `reply` may choose an option of `question` in a way that the rules cannot see.

    False if it was read, and if it plainly has no single answer: it gives two, rejects them all, or refuses.
    False too for a question with several right options, or one that asks for the exception.
    """
    if question.kind == "open" or question.several or _labels(reply, question):
        return False
    # Which option such a reply chooses depends on the question, and not on the reply alone.
    if question.options and asks_for_exception(question):
        return False
    text = own_turn(reply, question)
    said = " ".join(fields) if (fields := json_fields(text, "answer")) else text
    return not is_non_answer(said) and not _UNDECIDED.search(text)


def _labels(reply: str, question: Question) -> list[str]:
    """All that the strongest signs in the reply point to."""
    if question.kind == "open":
        return []
    text = _in_letters(own_turn(reply, question), question)
    # "A:" may be short for "Answer:", as in a prompt of "Q:" and "A:" lines.
    if (prefix := _ANSWER_PREFIX.match(text)) and not _SECOND_CAPTION.search(text):
        text, whole = text[prefix.end() :], text
        own = Scanner(text, question).text_at(0)
        return _signs(text, question) or (_signs(whole, question) if own and own.label == "A" else [])
    if not (labels := _signs(text, question)) and (shown := shown_text(reply).strip()) != last_words(reply):
        return _signs(own_turn(shown, question), question)
    return labels


def _signs(text: str, question: Question) -> list[str]:
    scanner = Scanner(_answering_part(text), question)
    if scanner.text in scanner.letters:
        return [scanner.text]
    declared = declarations_in(scanner)
    if meant := [one for one in declared if not one.supposed]:
        labels = _afterthought(scanner, meant[-1].end) or _still_standing(meant, scanner.lower)
        return labels + _conclusion(scanner, meant[-1].end)
    labels = [one.label for one in declared if _is_forced_choice(one, scanner.lower)]
    labels += hinted_labels(scanner)
    if question.several and labels and NO_SINGLE_OPTION not in labels:
        return [",".join(sorted({letter for label in labels for letter in label.split(",")}))]
    return labels


def _afterthought(scanner: Scanner, start: int) -> list[str]:
    """What the reply turns to after its last outright answer, as in "Actually, it's C"."""
    cues = list(_SECOND_THOUGHTS.finditer(scanner.lower, start))
    if not cues:
        return []
    rest = scanner.rest(cues[-1].end())
    # After "Wait," a "yes" or "no" that goes on is an interjection, not an answer.
    restated = [one.label for one in declarations_in(rest) if rest.letters or len(rest.text) - one.end < 3]
    return restated or hinted_labels(rest)


def _conclusion(scanner: Scanner, start: int) -> list[str]:
    """A last sentence such as "So the most likely diagnosis is gout", which must agree with the answer."""
    last = _CONCLUSION.search(scanner.lower, max(start, len(scanner.lower) - 250))
    return hinted_labels(scanner.rest(last.end())) if last else []


def _answering_part(text: str) -> str:
    """A field or tag that is set aside for the answer outranks the reasoning before it."""
    if fields := json_fields(text, "answer"):
        return "\n".join(f"Answer: {field}" for field in fields)
    if tag := _ANSWER_TAG.search(text):
        return _ANSWER_TAG.sub("Answer: ", _CLOSING_TAG.sub("\n", text[tag.start() :]))
    return text


def _still_standing(declarations: list[Declaration], text: str) -> list[str]:
    """A later answer replaces earlier ones only if the reply says that it is correcting itself."""
    labels = [declarations[0].label]
    for earlier, declared in pairwise(declarations):
        if declared.label != earlier.label and _CORRECTION.search(text, earlier.end, declared.end):
            labels.clear()
        labels.append(declared.label)
    end = declarations[-1].end
    return [NO_SINGLE_OPTION] if _RETRACTION.search(text, end, end + 200) else labels


def _is_forced_choice(declared: Declaration, text: str) -> bool:
    before = text[max(0, declared.start - 120) : declared.start]
    return "if i had" in before or "if forced" in before


def own_turn(reply: str, question: Question) -> str:
    """`reply` less its thinking, and less all from where it turns from `question` to one of its own."""
    text = last_words(reply)
    labels = [label for pattern in (_QUESTION_LABEL, _NEXT_SPEAKER) for label in pattern.finditer(text)]
    for count, label in enumerate(sorted(labels, key=re.Match.start)):
        if count >= _MOST_RESTATEMENTS or _is_another(text, label, question):
            text = text[: label.start()]
            break
    for listed in islice(_OPTIONS.finditer(text), _MOST_RESTATEMENTS):
        start = text.rfind("\n", 0, listed.start())
        if start > 0 and listed[0][0] != ":" and not _are_ours(listed, question):
            return text[:start].strip()
    return text.strip()


def _is_another(text: str, label: re.Match[str], question: Question) -> bool:
    asked = text[label.end() : label.end() + _REACH].strip("* \n")
    if not label.start():
        listed = _OPTIONS.search(asked)
        return bool(listed) and not _are_ours(listed, question) and not _repeats(asked, question)
    if _repeats(asked, question):
        return False
    return not _are_ours(_OPTIONS.search(asked), question) or "answer" in text[: label.start()].lower()


def _repeats(asked: str, question: Question) -> bool:
    """A question that differs in one word, as "warfarin" for "heparin", is another question."""
    ours, theirs = (re.findall(r"\w+", text.lower()) for text in (question.text[:_REACH], asked))
    return ours[:30] == theirs[: len(ours[:30])]


def _are_ours(listed: re.Match[str] | None, question: Question) -> bool:
    pairs = zip(listed.groups() if listed else (), (question.options or {}).values(), strict=False)
    return any(fuzz.partial_ratio(said.lower(), option[:200].lower()) >= _ALIKE for said, option in pairs)


def _in_letters(text: str, question: Question) -> str:
    """With "Answer: 2" as "Answer: B", if the question's options were numbered."""
    if not question.numbered or not (options := question.options):
        return text
    letters = {str(place): letter for place, letter in enumerate(options, start=1)}
    letters |= dict(zip(_ROMAN, options, strict=False))

    def lettered(found: re.Match[str]) -> str:
        def letter(number: re.Match[str]) -> str:
            chosen = letters.get(number[0].lower(), number[0])
            # Among the options "2" and "4", "Answer: 2" may mean either.
            same_text = [each for each, words in options.items() if words == number[0]]
            return " or ".join(dict.fromkeys([chosen, *same_text * (found.groupdict().get("named") is None)]))

        before = text[found.start() : found.start("numbers")]
        return re.sub(r"number|no\.|#", "option ", before, flags=re.I) + re.sub(
            _NUMBER, letter, found["numbers"], flags=re.I
        )

    return (_OPENING if _OPENING.match(text) else _CHOSEN).sub(lettered, text)
