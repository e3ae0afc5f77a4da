"""Cuts an explanation into steps: one per list item, otherwise one per sentence."""

import re
from collections.abc import Iterator

from asktwice.prose.words import FUNCTION_WORDS, content_stems, spelled_out, stems, word_set, words_of

_STEP_LABEL = r"step \d{1,3}(?: ?[:.)]| [-–—]|$)"
_MARKER = re.compile(
    r"(?:(?:[-*+•◦▪‣●·–—]|\(?\d{1,3}[.)]|\(?(?-i:[a-z])\))(?: |$)"
    rf"|[•◦▪‣●]|{_STEP_LABEL} ?|\d{{1,2}}[.)](?=(?-i:[A-Z]))){{1,3}}",
    re.I,
)
_INLINE_STEP = re.compile(rf"(?<=[.!?:;] )(?={_STEP_LABEL})", re.I)
_INLINE_NUMBER = re.compile(r"(?:^|(?<=[.!?:;] ))\(?(\d{1,2})[.)] ")
_OPTION_LINE = re.compile(r"\(?[A-Z][.)] (?![a-z])|Option [A-Z]\b")
_BOLD = re.compile(r"\*\*|(?<!\w)__(?=[^\W_])|(?<=[^\s_])__(?!\w)")
_ITALIC = re.compile(r"(?<![\w*])\*(\w[^*\n]{0,80})\*(?![\w*])")
_HEADING = re.compile(r"#{1,6} ")
_SENTENCE_END = re.compile(r"""[.!?]["'”’)\]]{0,2} (?=["'“‘(\[]?(\w{1,20}))|[。！？]""")
_NEVER_ENDS = re.compile(r"(?:^|[ (])(?:Dr|Mr|Mrs|Ms|Prof|St|[Vv]s|[Ee]\.g|[Ii]\.e|cf|viz|[Aa]pprox|incl)$")
_BEFORE_NUMBER = re.compile(r"(?:^|[ (])(?:figs?|no|ca|al|vol|pp?|ref|max|min|tab|eq)$", re.I)
_DOTTED = re.compile(r"(?:^|[ (])(?:[A-Za-z]\.){1,3}[A-Za-z]$")
_CHOSEN_LETTER = re.compile(r"(?:^|\b(?:is|be|[Oo]ption|[Aa]nswer|[Cc]hoice):? |: )[A-Z]$")
_OPENERS = word_set(
    "a an the this that these those it its he she his her they their there we i in on if so but however "
    "therefore thus hence because since then after when as answer final"
)
_TITLE_WORDS = word_set(
    "here let us me now first next then so therefore some each all other one two three sure okay about "
    "think reason consider look go through break down analyze analyse analysis evaluate assess assessment "
    "review explain explanation rationale justification solve determine approach work step process thought "
    "question problem answer option choice correct incorrect final conclusion summary overview background "
    "introduction detail brief key main common possible important relevant point note fact information "
    "given provided follow include below json format case clinical patient presentation history finding "
    "evidence result study mechanism action cause symptom sign diagnosis differential treatment management "
    "side effect risk factor dosage warning precaution recommendation"
)
_TITLE_STEMS = frozenset(stems(_TITLE_WORDS))


def cut_steps(explanation: str) -> list[str]:
    """Cut `explanation` into steps: its list items, or else its sentences.

    List markers, bold marks and titles that claim nothing are removed, and wrapped lines are joined.
    """
    steps: list[str] = []
    for is_item, lines in _blocks(explanation):
        text = " ".join(lines)
        steps += [text] if is_item else _sentences(text)
    return [step for step in steps if any(map(str.isalnum, step)) and not _only_introduces(step)]


def _blocks(explanation: str) -> list[tuple[bool, list[str]]]:
    """List items and paragraphs, each with its lines."""
    blocks: list[tuple[bool, list[str]]] = []
    is_open = False
    for indented, line in _lines(explanation):
        heading = _HEADING.match(line)
        line = line[heading.end() :] if heading else line
        if marker := _MARKER.match(line):
            blocks.append((True, [line[marker.end() :]] if line[marker.end() :] else []))
            is_open = True
        elif not line or (heading and _is_title(line)):
            is_open = bool(blocks) and not blocks[-1][1]
        elif heading:
            blocks.append((False, [line]))
            is_open = False
        elif is_open and _continues(blocks[-1][1], line, indented):
            blocks[-1][1].append(line)
        else:
            blocks.append((False, [line]))
            is_open = True
    return blocks


def _lines(explanation: str) -> Iterator[tuple[bool, str]]:
    for raw in _ITALIC.sub(r"\1", _BOLD.sub("", explanation)).splitlines():
        for part in _INLINE_STEP.split(" ".join(raw.split())):
            for item in _inline_items(part):
                yield raw[:1].isspace(), item.strip()


def _inline_items(line: str) -> list[str]:
    """Splits "1. This. 2. That." where the numbers count up from one."""
    starts: list[int] = []
    for number in _INLINE_NUMBER.finditer(line):
        if int(number[1]) == len(starts) + 1:
            starts.append(number.start())
    if len(starts) < 2:
        return [line]
    return [line[start:end] for start, end in zip([0, *starts], [*starts, len(line)], strict=True)]


def _continues(lines: list[str], line: str, indented: bool) -> bool:
    if not lines or indented or line[0].islower():
        return True
    last = lines[-1]
    if last[-1] in ".!?" or _OPTION_LINE.match(line):
        return bool(_NEVER_ENDS.search(last[-9:-1]))
    if last[-1] in ":," or not line[0].isupper() or last.rpartition(" ")[2] in FUNCTION_WORDS:
        return True
    # A capital after no full stop is a name in a wrapped sentence, unless the lines read as a list.
    return line.split()[0].strip(",:").lower() not in _OPENERS and "." in line


def _sentences(paragraph: str) -> list[str]:
    sentences, start = [], 0
    for end in _SENTENCE_END.finditer(paragraph):
        if not end[0].startswith(".") or _ends_sentence(
            paragraph[max(start, end.start() - 16) : end.start()], end[1]
        ):
            sentences.append(paragraph[start : end.end()].strip())
            start = end.end()
    return [*sentences, paragraph[start:].strip()]


def _ends_sentence(before: str, next_word: str) -> bool:
    # "pH" and "mRNA" may begin a sentence; "coli" and "placebo" do not.
    if (next_word.islower() and next_word.isalpha()) or _NEVER_ENDS.search(before):
        return False
    if next_word[0].isdigit():
        return not (_BEFORE_NUMBER.search(before) or _DOTTED.search(before) or _CHOSEN_LETTER.search(before))
    if _CHOSEN_LETTER.search(before) or before.endswith(("U.S", "U.K")):
        return next_word.lower() in _OPENERS and len(before) > 1
    return True


def _only_introduces(step: str) -> bool:
    return step.endswith(":") and _is_title(step)


def _is_title(text: str) -> bool:
    """As in "Here's why". Any other word may make a claim, which must not pass unchecked."""
    return len(text) < 100 and set(content_stems(words_of(spelled_out(text)))) <= _TITLE_STEMS
