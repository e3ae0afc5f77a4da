"""Where sentences end. In doubt two stay together, since half a sentence may lose its "not" or its drug."""

import re

from asktwice.claims.markup import Placed
from asktwice.prose.words import word_set

_CLOSERS = r"""["'”’»)\]」』）]{0,3}"""
_CITATION = (
    r"(?: ?\[\^?\d[\d, –-]{0,20}\]|\[\^\w{1,20}\]| ?【[^【】]{1,30}】"
    r"| ?\[(?i:source|doc|document|ref|passage)s? ?\d[\d, –-]{0,20}\]"
    r"|\^\d[\d,–-]{0,12}|[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹,⁻–-]{0,12})"
)
_END = re.compile(
    rf"(?:[.!?](?: »)?{_CLOSERS}(?:{_CITATION}{{1,12}}\.?|(?<=[a-z]{{3}}\.)\d{{1,2}}(?:[,–-]\d{{1,2}})*)?"
    r"(?= [^\w\s]{0,3} ?(?P<next>\w{1,20}))"
    r"|(?<=[a-z]{3})[.!?](?=(?P<tight>[A-Z][a-z]{1,20}) )"
    rf"|(?:[。！？]{{1,3}}|(?<![\dA-ZＡ-Ｚａ-ｚ])．){_CLOSERS}{_CITATION}{{0,12}})"
)
STOP = re.compile(rf"[.!?。！？．]{_CLOSERS}{_CITATION}{{0,12}}[*_]{{0,3}}$")
_WORD_START = r"(?:^|[ (\[/])"
_NEVER_ENDS = re.compile(
    rf"{_WORD_START}(?:Dra?|Mrs?|Ms|Prof|St|Sra?|Mme|[Vv]s|[Ee]\.g|[Ii]\.e|cf|viz|[Aa]pp?rox|in[ck]l|esp"
    r"|Tabs?|Caps?|Inj|Syp|Syr|Susp|Oint|Inf|Neb|Supp|TAB|CAP|INJ|[Vv]it"
    r"|z\. ?B|d\. ?h|u\. ?a|z|bzw|ggf|evtl|vgl|sog|p\. ?e[jx])$"
)
_BEFORE_NUMBER = re.compile(
    rf"{_WORD_START}(?:figs?|nos?|nr|ca|al|vol|pp?|ref|max|máx|min|tab|eq|env|wt|jan|feb|aug|sept?|oct|nov|dec)$",
    re.I,
)
_DOTTED = re.compile(rf"{_WORD_START}(?:[A-Za-z]\.){{1,3}}[A-Za-z]$")
_ROUTE = re.compile(rf"{_WORD_START}(?:i\.[vm]|s\.[cl]|p\.[or]|u\.[sk])$", re.I)
_INITIAL = re.compile(r"(?:^|[ (])[A-Z]$")
_NAMED_BY_LETTER = re.compile(
    r"(?:vitamin|hepatitis|type|group|class|category|factor|protein|grade|stage|phase|\d|\band|\bor) [A-Z]$",
    re.I,
)
_AFTER_NUMBER = re.compile(r"(?:^|\b(?:am|im|ab|dem|der|den|zum|vom|jeden) )\d{1,3}$")
OPENERS = word_set(
    "a an the this that these those it its he she his her they their there we i you your in on if so but "
    "however therefore thus hence because since then after when as do don never avoid take give stop use for"
)


def sentences(words: Placed) -> list[Placed]:
    """`words` has no markup or line breaks."""
    found, start = [], 0
    for end in _END.finditer(words.text):
        before = words.text[max(start, end.start() - 16) : end.start()]
        if _ends_sentence(before, end[0], end["next"] or end["tight"]):
            found.append(words[start : end.end()].strip())
            start = end.end() + words.text.startswith(" ", end.end())
    return [sentence for sentence in (*found, words[start:].strip()) if sentence]


def is_finished(text: str) -> bool:
    return bool(STOP.search(text[-60:]))


def ends_in_abbreviation(line: str) -> bool:
    return line.endswith(".") and bool(_NEVER_ENDS.search(line[-12:-1]))


def _ends_sentence(before: str, mark: str, next_word: str | None) -> bool:
    if next_word is None:
        return True
    # "pH" and "mRNA" may begin a sentence; "coli" does not, unless the writer uses no capitals.
    if next_word.islower() and next_word.isalpha():
        return next_word in ("it", "he", "she", "they", "patient") and before[-4:].isalpha()
    if mark[0] != "." or mark[-1] in "])】":
        return True
    if _NEVER_ENDS.search(before) or (before.isdigit() and len(before) < 3):
        return False
    if next_word[0].isdigit():
        return not (_BEFORE_NUMBER.search(before) or _DOTTED.search(before) or _INITIAL.search(before))
    initial = _INITIAL.search(before) and not _NAMED_BY_LETTER.search(before)
    if initial or _ROUTE.search(before) or _AFTER_NUMBER.search(before):
        return next_word.lower() in OPENERS and len(before) > 1
    return True
