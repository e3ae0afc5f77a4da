"""Gives each meaning one spelling, however it is written or said, and reads the result as a row of tokens."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from asktwice.prose.words import spelled_out, word_set
from asktwice.rules.drugs import drug_named
from asktwice.rules.measures import DAY, MEASURE, Measure, measure_of
from asktwice.rules.vocabulary import LIGHT, PHRASES, term_of

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = dict(zip(f"{_SMALL} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True))
_ZEROS = ("oh", "nought", "naught")
_SCALES = {"thousand": 1000, "million": 10**6, "billion": 10**9}
_ONES = f"(?:{'|'.join([*_SMALL.split()[:10], *_ZEROS])})"
_WORD = f"(?:{'|'.join([*_VALUES, 'hundred', *_SCALES])})"
_WHOLE = (
    rf"(?:{_WORD}|a(?= (?:hundred|thousand|million))|\d{{1,3}}(?:\.\d{{1,3}})?(?= (?:thousand|[mb]illion)))"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and |[ -]oh[ -]){_WORD}){{0,7}}\b"
)
_DECIMALS = rf"point (?:(?:{'|'.join(_TENS.split())})(?:[ -]{_ONES})?|{_ONES}(?:[ -]{_ONES}){{0,3}})\b"
# "At that point two doctors came" has no decimal point.
_NO_NOUN = "".join(f"(?<!{word} )" for word in ("this", "that", "some", "which", "the", "any", "at one"))
_SPOKEN = re.compile(
    rf"\b(?:(?:n[oa]ught |oh )?{_NO_NOUN}(?P<bare>{_DECIMALS})"
    rf"|(?P<whole>{_WHOLE})(?: {_NO_NOUN}(?P<decimals>{_DECIMALS})|(?P<half> and a half\b))?)",
    re.I,
)
# In "two ten milligram tablets" the first word counts the tablets.
_STRENGTH_OF_PIECES = re.compile(r"[ -](?:m?c?g|(?:milli|micro)?gram) (?:tab|cap|pill|patch)\w*?(s?)\b", re.I)

_VALUE = rf"(?:\d{{1,6}}(?:\.\d{{1,3}})?\b|{_WHOLE}(?: {_DECIMALS})?|{_DECIMALS}|once\b|twice\b)"
_PAUSE = r"(?:,| ?[-–—]{1,2}|\.\.\.|…) ?"
_MENDING = (
    r"(?:no|sorry|actually|i mean|rather|wait(?=,)|hang on|make (?:that|it)|let['’]s (?:say|do|make it)"
    r"|scratch that|correction)"
)
_FILLER = r"(?:u[mh]|er|erm|mm+|well|oh)"
_TAKEN_BACK = rf"{_PAUSE}(?:{_FILLER},? )?{_MENDING}\b(?:,? (?:{_MENDING}|{_FILLER})\b){{0,3}}[,:]? "
_SLIPS = (
    # The unit may be said with the first value alone: "ten milligrams, sorry, twenty".
    re.compile(
        rf"\b(?P<slip>{_VALUE})(?P<unit>(?: [a-z]{{1,12}}){{0,3}}?){_TAKEN_BACK}(?<!, no )(?P<meant>{_VALUE})"
        r"(?P<ends>(?=[,.;]|$))?",
        re.I,
    ),
    re.compile(
        rf"\b(?P<slip>left|right)(?P<unit> [a-z]{{2,12}}){_TAKEN_BACK}(?:the |my |your |his |her )?"
        r"(?P<meant>left|right)\b(?P<ends>(?: one)?(?=[,.;]|$))?",
        re.I,
    ),
)
_MAY_SLIP = re.compile(rf"{_PAUSE}(?:{_FILLER},? )?{_MENDING}\b", re.I)
_HESITATION = re.compile(
    r"(?<![\d] )\b(?:[Uu][mh]+|[Ee]rm|er|[Hh]mm+|y['’]know)\b[,.]* ?| ?, (?:like|you know),"
)
_STUTTER = re.compile(r"\b(?!no\b|had\b|that\b)([a-z'’]+(?: [a-z'’]+)?)(?:,? \1\b)+", re.I)
_Rewrites = list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]]


def without_hesitation(text: str) -> str:
    """Speech without its "um" and, where it has one, without the words that are said twice."""
    plain, hesitations = _HESITATION.subn("", text)
    return _STUTTER.sub(r"\1", in_plain_numbers(plain)) if hesitations and plain.strip() else text


def in_digits(text: str, fewest_words: int = 1) -> str:
    """With "point five" as 0.5, "six fifty" as 650 and "a hundred and one" as 101.

    Args:
        text: Any text.
        fewest_words: Numbers of fewer words than this stay as they are.
    """
    return _SPOKEN.sub(lambda m: _number(m) if len(_words(m[0])) >= fewest_words else m[0], text)


def without_slips(text: str) -> str:
    """With "ten, no, twenty milligrams" as "twenty milligrams", and so for left and right."""
    for pattern in _SLIPS if _MAY_SLIP.search(text) else ():
        text = pattern.sub(lambda found: found["meant"] + found["unit"] * (found["ends"] is not None), text)
    return text


def in_plain_numbers(text: str) -> str:
    """With a speaker's slips dropped, and "one twenty-five" as 125. A number of one word is plain enough."""
    return in_digits(without_slips(text), fewest_words=2)


def _words(text: str) -> list[str]:
    return re.split("[ -]", text.lower())


def _number(found: re.Match[str]) -> str:
    words = _words(found["whole"] or "zero")
    pieces = _STRENGTH_OF_PIECES.match(found.string, found.end())
    counts = pieces and words[1:] and 0 < _VALUES.get(words[0], 0) < 10 and words[1] in _VALUES
    if pieces and counts and (words[0] != "one") == bool(pieces[1]):
        whole = f"{_VALUES[words[0]]} {_whole(words[1:])}"
    else:
        whole = _whole(words)
    if decimals := found["bare"] or found["decimals"]:
        return f"{whole}.{''.join(str(round(group)) for group in _groups(_words(decimals)[1:]))}"
    return whole + ".5" * bool(found["half"])


def _whole(words: list[str]) -> str:
    match [round(group) for group in _groups(words)]:
        case [hundreds, rest] if 10 <= rest < 100 and (0 < hundreds < 10 or hundreds in (12, 19, 20)):
            return str(100 * hundreds + rest)  # "Twelve fifty" and years too, but not "ten twenty minutes".
        case [hundreds, tens, ones] if max(hundreds, tens, ones) < 10 and (tens == 0 or tens != hundreds + 1):
            return f"{hundreds}{tens}{ones}"  # "One oh four", "nine one one"; but not "two three four".
        case groups:
            return " ".join(map(str, groups))


def _groups(words: list[str]) -> list[float]:
    """The numbers that are said one after another: "one twenty-five" has 1 and 25."""
    groups: list[float] = []
    total, group, room = 0.0, 0.0, 1000
    for word in words:
        if word == "hundred":
            group, room = (group or 1) * 100, 100
        elif word in _SCALES:
            total, group, room = total + (group or 1) * _SCALES[word], 0, 1000
        elif word not in ("and", "a"):
            value = 0 if word in _ZEROS else _VALUES[word] if word in _VALUES else float(word)
            if value >= room or (not value and group):
                groups.append(total + group)
                total = group = 0
            group, room = group + value, 10 if value >= 20 else 0
    return [*groups, total + group]


def _compiled(*rewrites: tuple[str, str | Callable[[re.Match[str]], str]]) -> _Rewrites:
    return [(re.compile(pattern), replacement) for pattern, replacement in rewrites]


_SHORTHAND = {
    "bid bd": "2 times daily",
    "tid tds": "3 times daily",
    "qid qds": "4 times daily",
    "qd": "1 times daily",
    "qod eod": "every 2 days",
    "qw qwk": "1 times weekly",
    "biw": "2 times weekly",
    "tiw": "3 times weekly",
    "qh": "every 1 hour",
    "qhs hs nocte": "at bedtime",
    "qam mane": "every morning",
    "qpm nightly": "every night",
    "fortnightly": "every 2 weeks",
    "quarterly": "every 3 months",
    "ivp": "iv push",
    "ruq": "right upper quadrant",
    "rlq": "right lower quadrant",
    "luq": "left upper quadrant",
    "llq": "left lower quadrant",
    "prn": "as needed",
    "twice": "2 times",
    "thrice": "3 times",
}
_LONGHAND = {short: long for shorts, long in _SHORTHAND.items() for short in shorts.split()}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "sixth": 6, "seventh": 7}
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii")
_NUMBERED = "type|stage|grade|class|factor|phase|nerve|angiotensin|complex|chromosome|trisomy|level"
_PERIOD = "(?:second|minute|hour|day|week|month|year)"
_Q_PERIODS = {"h": "hours", "d": "days", "w": "weeks", "mi": "minutes", "mo": "months"}
_NUMBER_NEXT = r"(?= ?(?:(?:the )?age (?:of )?|about )?-?\d)"
_DOSED = (
    r"(?:(?<=\dmg)|(?<=\d mg)|(?<=\d g)|(?<=mcg)|(?<=units)|(?<=tablet)|(?<= po)|(?<= sc)|(?<= iv)|(?<= im))"
)

# Letter case tells a million units from a thousandth of one.
_MEGAUNITS = re.compile(r"(?<=\d) ?MI?U\b(?!/)")
_SIDE = re.compile(
    r"\b([LR])t?\.? (?=knee|hip|eye|ear|arm|leg|hand|foot|ankle|wrist|shoulder|kidney|lung|side)"
)
_AFTER_DOSE = {
    "od": "1 times daily", "pr": "rectally", "pv": "vaginally", "it": "intrathecally", "io": "intraosseously",
    "ac": "before meals", "om": "every morning", "pc": "after meals",
}  # fmt: skip
_UNITS = {"mm hg": "mmhg", "per cent": "%", "international unit": "unit"}
_EYES = {"od": "right eye", "os": "left eye", "ou": "both eyes"}
_SIGNS = {"≥": ">", "≤": "<", "×": "x", "·": ".", "≈": "~", "⁻": "-", "º": "°", "‐": "-"}
_NOT_ASCII = _compiled(
    (r"(\d)? ?([¼-¾⅐-⅞])", lambda m: f"{m[1] or ''} {unicodedata.normalize('NFKC', m[2])}".replace("⁄", "/")),
    (r"(?<=10)[⁰¹²³⁴-⁹]{1,2}", lambda m: "^" + unicodedata.normalize("NFKC", m[0])),
    (r"[^\x00-\x7f]", lambda m: _SIGNS.get(m[0]) or unicodedata.normalize("NFKC", m[0]).lower()),
    (r"(?<=\d) ?[–—] ?(?=\d)|(?<=\w)–(?=\w)", "-"),
)
_WORDS = _compiled(
    (r"https?://\S+|\[\d[\d, -]{0,20}\]|(?m:^ ?\d{1,2}[.)] (?=\S))", " "),
    (r"\b(?:[a-z]\.){1,3}[a-z]\b\.?", lambda m: m[0].replace(".", "")),
    (r"\b(s/c|i/m|i/v|s/l)\b", lambda m: m[0].replace("/", "")),
    (r"\b(to|of|for|is|and)(?=\d)", r"\1 "),
    (r"\b(?:twice|2 times) (?=the (?:\w+ )?dose)", "double "),
    (r"\bhalf (?:of )?(?=(?:the|your) (?:\w+ )?dose)", "halve "),
    (r"\b(?:every |each |in the )?morning and (?:in the |at )?(?:evening|night)\b", "twice daily"),
    (rf"\ban? ({_PERIOD}) and a half\b", r"1.5 \1s"),
    (r"\b(?:every|each) meal\b", "meals 3 times daily"),
    (r"\b(?:a )?fortnight\b", "2 weeks"),
    (r"(?:^|(?<=take ))a (?=tablet|capsule|teaspoon|tablespoon)", "1 "),
    (r"\b(drops?|gtts?) (o[dsu])\b", lambda m: f"{m[1]} {_EYES[m[2]]}"),
    (r"^(pr|pv|od|ac|pc)\.?$", lambda m: _AFTER_DOSE[m[1]]),
    (rf"\b(?:{'|'.join(_LONGHAND)})\b(?!-(?:crp|c?tn|trop))", lambda m: _LONGHAND[m[0]]),
    (r"\bevery (?:other|second(?= day| week))\b|\b(?:on )?alternate(?= days| weeks)", "every 2"),
    (r"\bonce or 2 times", "1-2 times"),
    (r"\bonce(?=[ -](?:an? |per |each |every |daily|weekly|monthly|yearly))", "1 times"),
    (r"\b(?:no|the|this|that|which|each|any) one\b(?![ -]\w+ (?:dose|course))|\bone (?=of\b|another)", " "),
    (r"(?<=\d)(?:(?<!\b0),(?=\d{3}(?!\d))| (?=000(?!\d)))", ""),
    (r"\ba (?:single(?! dose)|whole) ", "1 "),
)  # fmt: skip
_FRACTIONS = _compiled(
    (rf"\b({_NUMBERED}) ({'|'.join(_ROMAN)})\b", lambda m: f"{m[1]} {_ROMAN.index(m[2]) + 1}"),
    (r"\b(\d{1,6}) and (?:a |1[ -])half\b", r"\1.5"),
    (
        r"\b(?:(?:a|([1-4]))[ -](half|third|quarter|fourth|fifth|tenth)s?|(?<!first )(?<!second )(half))\b"
        r"(?:(?: of)? an?\b|(?(2)(?= of\b| tab| dose|[.,;)]|$)|(?![ -]li[fv]e)))",
        lambda m: f"{m[1] or 1}/{_PARTS[m[2] or m[3]]}",
    ),
    (rf"(^|\b(?:for|within|after|than|about|over|to|in|least|lasts?) )an? (?={_PERIOD}\b)", r"\g<1>1 "),
    (rf"\ban? (?={_PERIOD} (?:later|after|before|ago|or 2|or so)\b)(?<!times a )", "1 "),
    (
        rf"\b(?:({'|'.join(_ORDINALS)})|(\d{{1,2}})(?:st|nd|rd|th))[ -](trimester|degree|generation|line)\b",
        lambda m: f"{m[3]} #{m[2] or _ORDINALS[m[1]]}",
    ),
)
_NUMBERS = _compiled(
    (r"\b(?:passage|step|figure|table|source|document)s? \d{1,2}\b(?:(?:-|,? and |, )\d\b){0,5}", " "),
    (r"(?<=\d),(?=\d{1,3}(?![\d,]))", "."),
    (r"(?<![\w.)])\.(?=\d)", "0."),
    (r"\b(\d{1,3}) ([1-7])/([2348])\b", lambda m: f"{int(m[1]) + int(m[2]) / int(m[3]):g}"),
    (rf"\ban? (?=\d{{1,3}}[ -]{_PERIOD}\b)", ""),
    (r"\beach (\d{1,2} ?ml)\)?:? (?:contains |has )?((?:[a-z]+ ){0,2}[\d.]+ ?m?c?g)\b", r"\2/\1"),
    (r"\b(\d{1,3}/\d{2,4}) (?=tab|cap)", r"\1 strength "),  # "25/100 tablet" is no quarter of one.
    (r"\b(\d{1,3})k\b", r"\g<1>000"),
    (r" ?x ?10(?:\^|e)(\d{1,2})\b", r"e\1"),
    (r"\bq ?(\d{1,3}(?:-\d{1,3})?) ?(h|d|w|mi|mo)[a-z]{0,5}\b", lambda m: f"every {m[1]} {_Q_PERIODS[m[2]]}"),
    (r"\b(\d{1,2}(?:-\d{1,2})?)[ -](hour|week|month)ly", r"every \1 \2s"),
    (rf"{_DOSED} (od|om|pr|pv|io|ac|pc|it(?=[.,;]|$))\b", lambda m: f" {_AFTER_DOSE[m[1]]}"),
    (r"[ .](kg|min|h|day|l|ml)-1\b", r"/\1"),
    (r"(?:degrees? |° ?)(c|f)(?:elsius|entigrade|ahrenheit)?\b", r"°\1"),
    (r"mm hg|per cent|international unit|square met(?:er|re)|m\^2|m\(2\)", lambda m: _UNITS.get(m[0], "m2")),
    (r"\b(vitamin [a-k])[ -](?=\d{1,2}\b(?! ?(?:m|g|u|iu|\.\d)))", r"\1"),
    (r"\bbetween ((?:[a-z]{1,12} ){0,3}\d[\d.]{0,12}(?: ?[a-z%/°]{1,8})??) and (?=\d)", r"\1 to "),
    (r"(?:±|\+/-) ?\d[\d.]{0,9}|\bp(?: value)? ?[<>=]{1,2} ?0\.\d+|\b9[059] ?% ?(?=ci\b|confidence)", " "),
    (rf"\bno (?:more|greater|higher|longer|later) than{_NUMBER_NEXT}", "<"),
    (rf"\bno (?:less|fewer|lower|sooner|earlier) than{_NUMBER_NEXT}", ">"),
    (
        r"(?:>=|\b(?:above|(?:more|greater|higher|older|longer|larger) than(?: or equal to)?|at least"
        rf"|exceed(?:s|ed|ing)?|in excess of|beyond)){_NUMBER_NEXT}",
        ">",
    ),
    (
        r"(?:<=|\b(?:below|under|(?:less|lower|fewer|younger|shorter|smaller) than(?: or equal to)?|at most"
        rf"|up to|within|as (?:many|much|high) as)){_NUMBER_NEXT}",
        "<",
    ),
    (r"< ?([2-9])(?=[ -]?(?:times|x|doses) (?:daily|weekly|an? |per |each |every |in 24))", r"1-\1"),
    (r"([<>]) ?((?:the )?age (?:of )?|about )", r"\2\1"),
)  # fmt: skip
_DIGIT = re.compile(r"\d")


def _respelled(text: str) -> str:
    """The text in lower case, with numbers in digits, "bid" as "2 times daily" and "at least" as ">"."""
    text = _SIDE.sub(lambda found: {"L": "left ", "R": "right "}[found[1]], text)
    text = spelled_out(_MEGAUNITS.sub(" million units", text))
    if not text.isascii():
        text = _rewritten(text, _NOT_ASCII)
    text = _rewritten(in_digits(_rewritten(in_plain_numbers(text), _WORDS)), _FRACTIONS)
    return _rewritten(text, _NUMBERS) if _DIGIT.search(text) else text


def _rewritten(text: str, rewrites: _Rewrites) -> str:
    for pattern, replacement in rewrites:
        text = pattern.sub(replacement, text)
    return text


_TOKEN = re.compile(
    rf"{MEASURE}|[^\W_]+(?:-\d+\b(?![.,]\d|[ -](?:day|week|month|year)))?|[.!?](?!\w)|[,;:()\n—–~↑↓]"
)
_JOINED_PREFIX = re.compile(r"\b(co|non|hypo|hyper|pre|post|intra|sub)-(?=[a-z]{3})")
_BRITISH = re.compile(
    r"(?<!^t)(?<!^sh)[ao](?=e[a-z]{2})|(?<=[a-z]{2}o)u(?=rs?$)|(?<=sul)ph|(?<=[a-z]{3}[iy])s(?=e|at)"
)
_LONGEST = {phrase[0]: len(phrase) for phrase in sorted(PHRASES, key=len)}
_ONCE_A_DAY = {
    ("at", "bedtime"),
    *((each, time) for each in ("each", "every") for time in ("morning", "night", "evening")),
}
_WEEKDAYS = word_set("monday tuesday wednesday thursday friday saturday sunday")
_ROUTE_ADJECTIVES = {"rectal": "rectally", "vaginal": "vaginally", "nasal": "intranasal"}
_FORMS = word_set("route administration gel cream tablet tablets")
_STATES = {"high": "high", "elevated": "high", "raised": "high", "excess": "high", "low": "low"}
_TREATING = re.compile(r"(?:treat|control|manag|prevent|correct|slow|lower|reduc|rais)\w*|for|with")


class Token(NamedTuple):
    written: str
    term: str = ""  # empty for a word that carries no content; in capitals for a mark such as "NOT"
    measure: Measure | None = None
    is_drug: bool = False


def tokens_of(text: str) -> list[Token]:
    tokens: list[Token] = []
    words: list[str] = []
    for found in _TOKEN.finditer(_JOINED_PREFIX.sub(r"\1", _respelled(text))):
        if found.lastgroup and (measure := measure_of(found)):
            tokens += [*_phrases(words), Token(measure.shown, measure=measure)]
            words = []
        else:
            words.append(found[0])
    return [*tokens, *_phrases(words)]


def terms(text: str) -> list[str]:
    """The content of a text, in order: stems, with one spelling for each drug, quantity, frequency and route.

    Args:
        text: Any text. "40 mg PO bid" and "40 mg by mouth twice a day" give the same terms.
    """
    found = []
    for token in tokens_of(text):
        if token.measure:
            found.append(token.measure.term)
            if every := token.measure.every:
                found.append(Measure("interval", *every, "").term)
        elif token.term in ("STOP", "CONTINUE", "AVOID", "MAX", "MIN"):
            found.append(token.term.lower())
        elif token.term and not token.term.isupper():
            found.append(token.term)
    return found


def _phrases(words: list[str]) -> Iterator[Token]:
    start = 0
    while start < len(words):
        word, pair = words[start], tuple(words[start : start + 2])
        if pair in _ONCE_A_DAY or (word == "every" and pair[-1] in _WEEKDAYS):
            period = 7 * DAY if pair[-1] in _WEEKDAYS else DAY
            yield Token(word, measure=Measure("interval", period, period, " ".join(pair), role="time of day"))
        ends = range(min(start + _LONGEST.get(word, 0), len(words)), start, -1)
        end = next((end for end in ends if tuple(words[start:end]) in PHRASES), start + 1)
        phrase = tuple(words[start:end])
        if len(phrase) == 1 and (term := _by_neighbours(word, words[max(start - 2, 0) : start], pair[1:])):
            yield Token(word, term)
        elif phrase in PHRASES:
            yield from (Token(" ".join(phrase), _in_phrase(term)) for term in PHRASES[phrase])
        else:
            yield _word(word)
        start = end


def _by_neighbours(word: str, before: list[str], after: tuple[str, ...]) -> str | None:
    """There is no route in "rectal bleeding", and no rise in "treats high cholesterol"."""
    if word in _ROUTE_ADJECTIVES:
        is_route = all(w in LIGHT or w in _FORMS or not w.isalpha() or drug_named(w) for w in after)
        return _ROUTE_ADJECTIVES[word] if is_route else None
    if word in _STATES:
        verb = next((w for w in reversed(before) if w not in ("a", "an", "of")), "")
        return _STATES[word] if _TREATING.fullmatch(verb) else None
    return None


def _in_phrase(term: str) -> str:
    return term if term.isupper() or "-" in term or (term,) in PHRASES else _word(term).term


@lru_cache(maxsize=65_536)
def _word(word: str) -> Token:
    if word in LIGHT:
        return Token(word)
    if drug := drug_named(word):
        return Token(word, drug, is_drug=True)
    american = _BRITISH.sub(lambda found: {"ph": "f", "s": "z"}.get(found[0], ""), word.replace("-", ""))
    return Token(word, term_of(american))
