"""Numbers as they are spoken, and the slips that a speaker corrects at once."""

import re

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = dict(zip(f"{_SMALL} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True))
_ZEROS = ("oh", "nought", "naught")
_SCALES = {"thousand": 1000, "million": 10**6, "billion": 10**9}
_DIGIT = f"(?:{'|'.join([*_SMALL.split()[:10], *_ZEROS])})"
_WORD = f"(?:{'|'.join([*_VALUES, 'hundred', *_SCALES])})"
_WHOLE = (
    rf"(?:{_WORD}|a(?= (?:hundred|thousand|million))|\d{{1,3}}(?:\.\d{{1,3}})?(?= (?:thousand|[mb]illion)))"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and |[ -]oh[ -]){_WORD}){{0,7}}\b"
)
_DECIMALS = rf"point (?:(?:{'|'.join(_TENS.split())})(?:[ -]{_DIGIT})?|{_DIGIT}(?:[ -]{_DIGIT}){{0,3}})\b"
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

    def digits(found: re.Match[str]) -> str:
        return _number(found) if len(_words(found[0])) >= fewest_words else found[0]

    return _SPOKEN.sub(digits, text)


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
