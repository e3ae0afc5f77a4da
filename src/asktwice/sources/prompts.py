"""Parts one prompt into the passages that an application put there, and the question that was asked."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asktwice.core.source import fields_as_title


class Block(NamedTuple):
    """The place of a passage, or of several that are numbered. An empty one is an empty retrieval."""

    start: int
    end: int
    citation: str | None = None
    title: str | None = None
    may_be_typed: bool = False
    """A few words under a bare "Context:" in a user's turn, which a person writes as often as a template."""


class Prompt(NamedTuple):
    blocks: list[Block]
    question: str


_RETRIEVED = (
    r"contexts?(?: information)?|sources?|passages?|documents?|docs?|references?|excerpts?|snippets?|chunks?"
    r"|evidence|knowledge(?: base)?|search results?"
)
# Bare "Guidelines:" and "Notes:" more often open rules for the assistant.
_RECORD = (
    r"transcripts?|transcription|chart|ehr|fhir|abstract|article|leaflet|dictation"
    r"|(?:clinic\w*|medical|retrieved|relevant|discharge|progress|patient(?:'?s)?|visit|encounter|admission"
    r"|consult\w*|referral|nursing|health|radiology|pathology|imaging|lab\w*|drug|product|medication|case)"
    r" (?:guidelines?|notes?|records?|summary|letter|reports?|results|data|information|history|label|list)"
)
_NOUN = rf"(?:{_RETRIEVED}|{_RECORD})"
_USERS_RECORD = r"notes?|records?|reports?|letter|labs?|dialog(?:ue)?|encounter|text"
_LINE = re.I | re.M

_TAG = re.compile(r"<(/?)([a-z][\w-]{0,40})(\s[^<>]{0,1000})?>", re.I)
_ATTRIBUTE = re.compile(r"""\b([\w-]{1,40})=(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
_SOURCE_TAG = re.compile(rf"(?:\w+ )?{_NOUN}(?: \d+| text| content)?")
_QUESTION_TAG = re.compile(r"(?:user )?(?:question|query)")

_RULE = re.compile(r'^[ \t]*(?:-{3,}|={3,}|\*{3,}|#{3,}|"{3}|`{3}\w*)[ \t]*$', re.M)
_POINTER = re.compile(rf"\b{_NOUN}\b", re.I)
_HEADING = re.compile(
    rf"^[ \t]{{0,16}}(?:#+ (?:\w+ ){{0,2}}{_NOUN}:?[ \t]*$|\**(?:\w+ ){{0,2}}{_NOUN}\**:\**"
    rf"|\W{{0,5}}(?:start|begin)(?: of)? {_NOUN}(?: block)?[^\w\n]{{0,5}}$"
    rf"|[\[=-]+ ?(?:\w+ ){{0,2}}{_NOUN} ?[\]=-]+[ \t]*$"
    rf"|[^\n]{{0,200}}\b{_NOUN}\b(?![^\n]{{0,60}}(?:rules|steps|format|instructions))[^\n.]{{0,60}}:[ \t]*$)",
    _LINE,
)
# These open passages with no heading: they begin after a colon, or with the next paragraph.
_THEN_TEXT = r"(?:[^\n.:]{0,60}:|(?:[^\n]|\n(?![ \t]*\n)){0,600}\n[ \t]*\n)"
_ANNOUNCEMENT = re.compile(rf"\bthe following (?:\w+ ){{0,3}}{_NOUN}\b{_THEN_TEXT}", re.I)
_TASK = r"summar(?:y of|i[sz]e)|rewrite|simplify|explain|translate|extract|write|draft"
_TASK_ON_TEXT = re.compile(
    rf"\b(?:{_TASK})\b[^\n.:?]{{0,60}}?\b(?:the following|below|this(?=:)"
    rf"|this(?: \w+)? (?:{_USERS_RECORD}))\b{_THEN_TEXT}",
    re.I,
)
# These open passages only before a labelled question or a task.
_LOOSE_HEADING = re.compile(
    rf"^\W{{0,4}}(?:(?:{_USERS_RECORD}|background|content|data)\**:|.{{0,100}}\binformation\b.{{0,40}}:$)",
    _LINE,
)
# What a system prompt says under such a heading is for the assistant.
_RULE_FOR_THE_ASSISTANT = re.compile(
    r"\s*(?:you(?: are|'re| will) (?:an?|the|deployed|help\w*|talking)\b|<\w+>$)", _LINE
)
_FORMAT = re.compile(r"\b(?:like this|format|for example)\W*\Z", re.I)
NUMBERED = re.compile(r"^(?:\[(\d{1,3})\]|(?:passage|source|document) ?(\d{1,3}) ?:) ?", _LINE)
_SPEAKER = re.compile(
    r"^[ \t]*\[?(?:(doctor|dr|clinician|physician|nurse|provider)|patient|pt|parent|speaker ?\w)"
    r"\b[^\n:\]]{0,20}[:\]].*",
    _LINE,
)
_LABEL = re.compile(
    r"^[^\w\n]{0,6}(?:(?P<question>(?:the )?(?:(?:user|patient)(?:'s)? |original )?(?:question|query)"
    r"(?: is as follows)?|user(?:'s)? (?:message|input)"
    r"|(?:user|human)(?=:.*\n\s{0,9}(?:assistant|ai):\s*\Z))"
    r"|conversation (?:so far|history)|(?:previous|prior|current) conversation"
    r"|(?P<answer>answer)"
    r"|(?:helpful|final|new|refined|original|(?:we have provided an )?existing) answer|chat history"
    r"|(?:concise )?summary(?=\W*\Z)"
    # A leaflet has instructions too.
    r"|(?:instructions?|task)(?=\W{1,6}(?:be\b|[^\n]{0,200}\b(?:answer|respond|reply|summar|write|cite)))"
    r")[^\w\n]{0,3}:\**",
    _LINE,
)
_EXAMPLE_END = re.compile(
    r"\bexamples?:\n(?:.*\n){1,40}?Answer: \S.*|^FINAL ANSWER: \S.*(?:\nSOURCES:.*)?", re.M
)
_REQUEST = re.compile(rf"(?:please |now )?(?:{_TASK}|answer|based on|using the)\b", re.I)
_HEARSAY = re.compile(
    r"\b(?:I|we)(?:['’]ve| have| just| was| were)* (?:read|told that|heard (?:that|this|from|it|on)|googled"
    r"|(?:saw|seen|found|came across|got)\b[^\n.]{0,60}\b(?:online|internet|web ?site|blog|video|post))\b"
    r"|\b(?:my|our|a) (?:\w+ )?(?:neighbou?r|friend|co-?worker|colleague|mum|mom|mother|dad|father|sister"
    r"|brother|aunt|uncle|cousin|wife|husband|partner|grand\w+)(?:['’]s \w+)? (?:says|said|told|tells|swears"
    r"|thinks|claims|sent|gave me)\b|\b(?:someone|somebody|people) (?:told|tell|says?|said)\b"
    r"|\b(?:that|this)(?:['’]s| is) what [^\n.]{1,40} (?:says?|said|told|heard)\b"
    r"|, (?:apparently|supposedly)\b|\baccording to my\b|\b(?:from|on|in) (?:an? |the |this )?"
    r"(?:forum|reddit|tiktok|facebook|instagram|youtube|whatsapp|chatgpt)\b",
    re.I,
)
# A leaflet may ask "What should I do?".
_OWN_VOICE = re.compile(
    r"\b(?:I(?:['’]\w+| am| have| had| was| think| take| weigh)|[Mm]y)\b(?![^\n.]{0,200}\?)"
)
_HERE_IS = r"here(?: is|['’]s) "
_ASIDE = re.compile(
    rf"\W*(?:{_HERE_IS})?(?:\w+ )?(?:(?:some|for|more|quick|little|bit of) context|bit of background.*)\W*\Z",
    re.I,
)
_BARE_HEADING = re.compile(rf"\W*(?:{_HERE_IS})?(?:\w+ )?(?:{_RETRIEVED})\W*", re.I)
_SUPPLIED = re.compile(
    rf"\b(?:the|provided|given|supplied|following|retrieved) (?:\w+ )?(?:{_RETRIEVED})\b"
    rf"|\b(?:{_RETRIEVED}) (?:provided|given|above|below)\b",
    re.I,
)
_MOST_TYPED_WORDS = 60
_ONLY_DOUBTS = re.compile(
    r"(?:(?:is|are) (?:all )?(?:\w+|(?:the following|this|these) (?:claim|statement)s?) (?:all |really )?)?"
    r"(?:true|right|correct)\W*",
    re.I,
)


def read_prompt(text: str, *, from_user: bool, tags: Sequence[str] = ()) -> Prompt:
    """With `tags`, only those elements hold passages.

    In a user's turn an application's template must be told from what a person typed, which bears out nothing.
    """
    start = max((found.end() for found in _EXAMPLE_END.finditer(text)), default=0)
    if not any(label["question"] for label in _LABEL.finditer(text, start)):
        start = 0
    prompt = _tagged(text, from_user, tags)
    if not prompt and not tags:
        prompt = _ruled(text, start) or _headed(text, start, from_user)
    if not prompt:
        return Prompt([], text.strip())
    lead_in = text[start : prompt.blocks[0].start]
    is_hearsay = _HEARSAY.search(lead_in.replace(_labelled_question(lead_in), ""))
    is_doubted = _ONLY_DOUBTS.fullmatch(prompt.question) and lead_in.startswith(prompt.question)
    if from_user and not tags and (is_hearsay or is_doubted):
        return Prompt([], text.strip())
    return prompt


class _Element(NamedTuple):
    name: str
    opening: re.Match[str]
    closing: re.Match[str]


def _tagged(text: str, from_user: bool, tags: Sequence[str]) -> Prompt | None:
    def holds_passages(name: str) -> bool:
        words = re.sub("[_-]", " ", name)
        usual = _SOURCE_TAG.fullmatch(words) or (from_user and re.fullmatch(_USERS_RECORD, words))
        return name in tags if tags else bool(usual)

    elements = _elements(text)
    outer = _outermost([each for each in elements if holds_passages(each.name) or "example" in each.name])
    if not (outer := [each for each in outer if holds_passages(each.name)]):
        return None
    passages = []
    for each in outer:
        # <documents> and <context> may only gather the elements that are cited.
        inner = _outermost(_elements(text, each.opening.end(), each.closing.start()))
        is_list = len({part.name for part in inner}) == 1 and _SOURCE_TAG.fullmatch(inner[0].name)
        rest = "".join(_between(text, inner, each.opening.end(), each.closing.start()))
        passages += inner if is_list and not rest.strip() and not each.opening[3] else [each]
    blocks = []
    for number, each in enumerate(passages, start=1):
        pairs = _ATTRIBUTE.findall(each.opening[3] or "")
        fields = {name.lower(): "".join(value) for name, *value in pairs}
        citation = fields.get("id") or fields.get("index") or (str(number) if len(passages) > 1 else None)
        blocks.append(Block(each.opening.end(), each.closing.start(), citation, fields_as_title(fields)))
    asked = [each for each in elements if _QUESTION_TAG.fullmatch(each.name.replace("_", " "))]
    if asked := [each for each in _outermost(asked + outer) if not holds_passages(each.name)]:
        return Prompt(blocks, text[asked[-1].opening.end() : asked[-1].closing.start()].strip())
    return Prompt(blocks, _question_among(list(_between(text, outer, 0, len(text)))))


def _elements(text: str, start: int = 0, end: int | None = None) -> list[_Element]:
    """An instruction may name a tag before any is opened, so each end takes the latest opening."""
    opened: dict[str, re.Match[str]] = {}
    found = []
    for tag in _TAG.finditer(text, start, len(text) if end is None else end):
        name = tag[2].lower()
        if not tag[1]:
            opened[name] = tag
        elif name in opened:
            found.append(_Element(name, opened.pop(name), tag))
    return found


def _outermost(elements: list[_Element]) -> list[_Element]:
    kept: list[_Element] = []
    for each in sorted(elements, key=lambda each: each.opening.start()):
        if not kept or each.opening.start() >= kept[-1].closing.end():
            kept.append(each)
    return kept


def _between(text: str, elements: list[_Element], start: int, end: int) -> Iterator[str]:
    for each in elements:
        yield text[start : each.opening.start()]
        start = each.closing.end()
    yield text[start:end]


def _ruled(text: str, start: int) -> Prompt | None:
    """Passages under a line of dashes, as LlamaIndex and LangChain write them."""
    if not (first := _RULE.search(text, start)):
        return None
    lead_in, line = text[start : first.start()].rstrip(), first[0].strip()
    heading = _HEADING.search(lead_in) or NUMBERED.search(lead_in)
    if heading and heading.end() < len(lead_in):
        return None  # The line parts two passages.
    is_announced = _POINTER.search(lead_in[-300:]) and re.search("(?i)below|following|:$", lead_in[-300:])
    labels = _labels(text, start)
    if not is_announced and not (line.startswith("=") and any(label["question"] for label in labels)):
        return None
    end = next((label.start() for label in labels if label.start() > first.end()), len(text))
    closing = [rule for rule in _RULE.finditer(text, first.end(), end) if line.startswith(rule[0].strip())]
    # Where no question follows, a last line may be one more divider.
    if closing and (len(closing) == 1 or end < len(text) or not text[closing[-1].end() :].strip()):
        end = closing[-1].start()
        return Prompt([Block(first.end(), end)], _question_among([lead_in, text[closing[-1].end() :]]))
    return Prompt([Block(first.end(), end)], _question_among([lead_in, text[end:]]))


def _headed(text: str, start: int, from_user: bool) -> Prompt | None:
    """Passages that run from a heading to the question, or to the end."""
    labels = _labels(text, start)
    is_template = any(label["question"] for label in labels)
    if not (opening := _opening(text, start, labels, from_user)):
        return None
    before, begin = opening
    end = next((label.start() for label in labels if label.start() >= begin), len(text))
    if from_user and end == len(text):
        end = _closing_request(text, begin)
    question = _question_among([text[start:before], text[end:]])
    heading, body = text[before:begin], text[begin:end]
    if not from_user:
        is_rule = _RULE_FOR_THE_ASSISTANT.match(body) or _FORMAT.search(text[:begin][-40:])
        return None if is_rule else Prompt([Block(begin, end)], question)
    # On a single line, the passage cannot be told from the question.
    is_one_line = not body and text[begin:].partition("\n")[0].strip()
    if (
        is_one_line
        or _ONLY_DOUBTS.fullmatch(question)
        or _is_the_askers(heading, body, text[end:], is_template)
    ):
        return None
    is_bare = _BARE_HEADING.fullmatch(heading) and not (is_template or speaks_of_passages(question))
    block = Block(begin, end, may_be_typed=bool(is_bare and 0 < len(body.split()) <= _MOST_TYPED_WORDS))
    return Prompt([block], question or (heading.strip() if _TASK_ON_TEXT.match(heading) else ""))


def speaks_of_passages(instruction: str) -> bool:
    """Whether it tells of passages that were supplied, as "Cite your sources" does not."""
    return bool(_SUPPLIED.search(instruction))


def _is_the_askers(heading: str, body: str, after: str, is_template: bool) -> bool:
    """A record, too, is written in the first person and tells what others said."""

    def names(nouns: str) -> bool:
        return bool(re.search(rf"\b(?:{nouns})\b", heading, re.I))

    if names(f"{_RECORD}|letter|report") or _SPEAKER.match(body):
        return False
    typed = _SPEAKER.sub("", body)
    if _HEARSAY.search(typed if is_template else typed + after) or _ASIDE.match(heading.strip()):
        return True
    if names(f"{_USERS_RECORD}|{_TASK}"):
        return names("explain") and not names(_USERS_RECORD)
    return (not is_template or names("background")) and bool(_OWN_VOICE.search(typed))


def _opening(text: str, start: int, labels: list[re.Match[str]], from_user: bool) -> tuple[int, int] | None:
    """Where what announces the passages begins, and where they do."""
    places = {label.start() for label in labels}
    headings = [found for found in _HEADING.finditer(text, start) if found.start() not in places]
    # "Answer from the context:" may come before the question, and a second heading after it.
    filled = [found for found in headings if not _LABEL.match(text[found.end() : found.end() + 400].lstrip())]
    numbered = NUMBERED.search(text, start)
    is_trusted = not from_user or any(label["question"] for label in labels)
    if numbered and not (is_trusted or _POINTER.search(text, start, numbered.start())):
        numbered = None
    if (heading := next(iter(filled or headings), None)) and not (
        numbered and numbered.start() < heading.start()
    ):
        return heading.span()
    if numbered:
        return numbered.start(), numbered.start()
    if announcement := _ANNOUNCEMENT.search(text, start) or _TASK_ON_TEXT.search(text, start):
        return announcement.span()
    is_task = from_user and (labels or _REQUEST.match(text.rstrip().rpartition("\n")[2]))
    if is_task and (loose := _LOOSE_HEADING.search(text, start)):
        return loose.span()
    speakers = list(_SPEAKER.finditer(text, start))
    if (
        len({bool(line[1]) for line in speakers}) == 2
        and "example" not in text[: speakers[0].start()].lower()
    ):
        return speakers[0].start(), speakers[0].start()
    return None


def _labels(text: str, start: int = 0) -> list[re.Match[str]]:
    """Those that end the passages. A question with its answer filled in is a passage's own."""
    labels = list(_LABEL.finditer(text, start))
    ends = [*(label.start() for label in labels[1:]), len(text)][: len(labels)]
    answered = {
        at
        for at, (label, end) in enumerate(zip(labels, ends, strict=True))
        if at and label["answer"] and labels[at - 1]["question"] and text[label.end() : end].strip()
    }
    return [label for at, label in enumerate(labels) if at not in answered and at + 1 not in answered]


def _closing_request(text: str, begin: int) -> int:
    """Where a last paragraph or line that asks for something begins; else the end."""
    body = text.rstrip()
    for separator in ("\n\n", "\n"):
        at = max(body.rfind(separator, begin), begin)
        last = body[at:].strip()
        if (
            (at > begin or separator == "\n")
            and not _SPEAKER.search(last)
            and ("?" in last or _REQUEST.match(last))
        ):
            return at
    return len(text)


def _labelled_question(text: str) -> str:
    labels = _labels(text)
    if not (asked := [label for label in labels if label["question"]]):
        return ""
    rest = text[asked[-1].end() :]
    stops = (pattern.search(rest, 1) for pattern in (_LABEL, _RULE, _HEADING, _TAG))
    return rest[: min((stop.start() for stop in stops if stop), default=None)].strip()


def _question_among(parts: list[str]) -> str:
    """`parts` are what stands before, between and after the passages."""
    if question := next(filter(None, map(_labelled_question, reversed(parts))), None):
        return question
    texts = [text for part in parts if (text := _LABEL.sub("", part).strip(' \t\n"'))]
    return next((text for text in reversed(texts) if "?" in text), "\n".join(texts))
