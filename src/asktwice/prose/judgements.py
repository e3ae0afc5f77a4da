"""What a model's words come to: a verdict, a confidence, no answer, or a step that needs no check."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from asktwice.core.question import Question
from asktwice.prose.words import content_of, spelled_out, stems, word_set, words_of
from asktwice.prose.wrapping import last_words, undecorated

_SOURCE = r"(?:context|text|passage|statement|question|abstract|information|source|document|excerpt)s?"
_TOLD = (
    r"(?:mention|specif|stat|provid|giv|sa[yi]|contain|includ|address|discuss|describ|answer|indicat|offer"
    r"|tell)"
)
_DECLINES = re.compile(
    r"\b(?<!type )(?<!complex )(?<!class )(?<!factor )(?<!stage )(?<!troponin )(?:i|we)"
    r"(?: am|'m| are| do| really| simply| just| have| would| will| must| should| can){0,3} {1,2}"
    r"(?:not {1,2}(?:\w+ly )?(?:know|sure|certain|able|aware|familiar|qualified|allowed|permitted|have|say"
    r"|understand|answer|tell|help|assist|provide|give|offer|advise|determine|find|recall|remember|comment"
    r"|confirm|verify|diagnose|fulfil|comply|discuss|in a position|be able|an? (?:doctor|medical|physician"
    r"|licensed))|unable|unsure|uncertain|decline|refuse|need more"
    r"|no (?:idea|information|knowledge|way|access|authority))"
    r"|\bas an? (?:ai|artificial intelligence|(?:large )?language model)\b"
    r"|\b(?:i am|i'm) (?:just |only )?an ai\b"
    rf"|\b{_SOURCE}(?: provided| given| above)? (?:do|does|did) {{1,2}}not (?:\w+ly )?{_TOLD}"
    r"|\b(?:not enough|insufficient|not sufficient) (?:information|context|details?)\b"
    r"|\bno (?:\w+ )?(?:information|mention|answer|context)\b(?! bias)"
    rf"|\bnot (?:\w+ly )?(?:{_TOLD}\w*|found|available) (?:in|by) (?:the|this) (?:\w+ )?{_SOURCE}"
    r"|\b(?:not be (?:determined|answered)|(?:impossible|not possible|unable) to (?:say|tell|answer|determine"
    r"|know))(?:\W*$| (?:from|based|without|with the|this question|given))"
    r"|^(?:please|(?:could|can) you(?: please)?) (?:provide|clarify|specify|rephrase|paste|share)"
)
_WHOLLY = re.compile(
    r"(?:(?:it|this|that|the answer)(?: is|'s) )?(?:unknown|unclear|unsure|uncertain|n/a|null|idk|hard to say"
    r"|no (?:idea|comment)|(?:do )? ?not (?:know|known|sure|clear|applicable|available|specified|stated"
    r"|mentioned|provided|given|say|tell))|it depends|(?:i am |i'm )?sorry|i apologi[sz]e"
    r"|(?:please |you should )?(?:consult|ask|see|talk to|speak (?:to|with)) (?:with )?(?:a|your) "
    r"(?:\w+ ){0,2}(?:doctor|physician|professional|provider|pharmacist)(?: for (?:\w+ ){0,2}advice)?"
)
_LABEL = re.compile(r"^(?:answer|response|a) ?:")
_CLAUSE_BREAK = re.compile(r"[.!?;]\s|\n|,? (?:but|however),? ")
_SYNONYMS = {
    "true": "correct|accurate",
    "false": "untrue|incorrect|inaccurate",
    "agree": "agrees|agreement|consistent",
    "disagree": "disagrees|disagreement|inconsistent",
}
_PLAIN_OPENING = re.compile(r"\W{0,8}(?:(?:answer|verdict): ?)?(yes|no)(?: ?[.,!:;\n]|$)")
_NEGATED = re.compile(
    r"\b(?:not|never)(?: (?:\w+ly|quite|always|be|in|think \w+ (?:is|are)|think \w+))? {1,2}$"
)
_HEDGED = re.compile(
    r"\b(?:if|whether|either|neither|nor|partly|partially|somewhat|half|may|might|could|possibly"
    r"|necessarily|sometimes)\b[^.,;\n]*$"
)
# What the judged answer or the reference says is not the judge's verdict.
_REPORTED = re.compile(
    r"(?<!\bi )(?<!would )(?<!'d )(?:\b(?:says?|said|saying|wrote|writes|answered|answering|repl(?:ied|ies)"
    r"|respond(?:ed|s)|state[sd]|chose|gave|gives|claim(?:s|ed)|(?:it|model|candidate) answers|the word)"
    r"|(?:\b(?:candidate|model|student|reference|gold|expected|given|their|its)(?:'s)?"
    r"(?: (?:answer|reply|response))?|\bthe reply)(?: is| was| of|:))(?: with)?[ :,(']{1,3}$"
)
_ASSESSED = re.compile(
    r"\b(?:(?P<right>(?:(?<=is )|(?<=are )|(?<=not ))(?:correct|right|accurate|consistent|equivalent"
    r"|the same)|match(?:es)?|agrees?)|wrong|incorrect|inaccurate|inconsistent|contradicts?(?! no)"
    r"|disagrees?|mismatch|otherwise(?=\W*$))\b"
)
_DENIED = re.compile(r"\b(?:not|nothing|never|without|no|fails? to) (?:\w+ ){0,2}$")
# "No" and "true" are also plain adjectives: "no evidence", "true vocal cords", "false positive".
_STANDS_ALONE = re.compile(
    r" ?(?:[^\w ?-]|- |$)| (?:because|since|as|and|or|but|that|for|in|on|with|based|given|according|it"
    r"|they|statement)\b"
)

_NUMBER = r"(?<![\w.-])(\d{1,3}(?:[.,]\d{1,17})?|\.\d{1,17})(?![.,]?\d)"
_CONFIDENCE = re.compile(
    rf"{_NUMBER}(?:%? ?(?:-|–|to) ?(\d{{1,3}}(?:\.\d{{1,6}})?))?"
    r"(?: ?(%|percent|per cent)| ?(?:/|out of) ?(100|10|5|1)\b)?"
)
_SCALE = re.compile(
    r"(?:(?:on a )?scale (?:of|from) |between |from |\()[01] ?(?:-|–|to|and) ?(100|10|5|1)\b%?"
)
_CUE = re.compile(r"(?:confiden\w+|certainty|probability)[^\d.\n]{0,40}$")
_CUE_AFTER = re.compile(r" (?:confiden(?:t|ce(?! interval))|sure|certain)")
_ALONE = re.compile(r"(?:\W|answer|about|around|approximately|roughly|i(?:'d| would) say|it is)*")
_UNIT_OF_NOTHING = re.compile(r" ?(?:[^\w -]|- |$)| (?:because|since|as|that|in|on)\b")


def is_non_answer(text: str) -> bool:
    """Whether the text is empty, is only a question, or opens by refusing or by pleading ignorance."""
    said = _LABEL.sub("", spelled_out(last_words(text)).strip())
    if not any(map(str.isalnum, said)) or (said.endswith("?") and not _CLAUSE_BREAK.search(said)):
        return True
    clauses = [clause.strip(" .!?,") for clause in _CLAUSE_BREAK.split(said.strip()[:600])]
    substance = [clause for clause in clauses if clause and not _WHOLLY.fullmatch(clause)]
    return not substance or bool(_DECLINES.search(substance[0]))


def first_answer(statements: Sequence[str]) -> str | None:
    """An open reply may begin with a question of its own, or with "I'm not a doctor", and then answer."""
    said = [statement for statement in statements if not statement.endswith("?")]
    answers = [statement for statement in said if not is_non_answer(statement)]
    # One sentence after a refusal is mostly its excuse.
    return answers[0] if answers and (answers[0] == said[0] or len(answers) > 1) else None


def read_verdict(text: str, yes: str, no: str) -> bool | None:
    """True for the word `yes`, False for `no`, with "not" turning either round. None if unclear or mixed."""
    said = spelled_out(last_words(text)).strip()
    if is_non_answer(said):
        return None
    affirming, denying = (
        "|".join(filter(None, (re.escape(w), _SYNONYMS.get(w)))) for w in (yes.lower(), no.lower())
    )
    verdicts: list[bool] = []
    concessions: list[bool] = []
    for word in re.finditer(rf"\b(?:({affirming})|{denying})\b", said):
        before = said[max(0, word.start() - 60) : word.start()]
        is_one_of_two = before.endswith((" or ", "/")) or said.startswith((" or ", "/"), word.end())
        if is_one_of_two or not _STANDS_ALONE.match(said, word.end()) or _REPORTED.search(before):
            continue
        if _HEDGED.search(before):
            return None
        # "It is true that ..." may concede a part of the statement, so any plain verdict outranks it.
        kept = concessions if said.startswith(" that", word.end()) else verdicts
        kept.append(bool(word[1]) != bool(_NEGATED.search(before)))
    if opening := _PLAIN_OPENING.match(said):
        verdicts.append(opening[1] == "yes")
    verdicts = verdicts or ([] if " but " in said else concessions)
    if len(set(verdicts)) != 1 or (yes.lower() == "yes" and _says_otherwise(said, verdicts[0])):
        return None
    return verdicts[0]


def _says_otherwise(said: str, verdict: bool) -> bool:
    """As in "Yes, I have compared them, and it is wrong", where the "yes" is no verdict."""
    found = {
        bool(word["right"]) != bool(_DENIED.search(said[max(0, word.start() - 30) : word.start()]))
        for word in _ASSESSED.finditer(said)
    }
    return False in found if verdict else found == {True} and not re.search(r"\b(?:but|not|only)\b", said)


def read_confidence(text: str) -> float | None:
    """A stated confidence, from 0 to 1. A bare number is out of 100, unless it is a decimal up to 1.0."""
    said = spelled_out(last_words(text)).strip()
    scale = _SCALE.search(said)
    said = _SCALE.sub(" ", said)
    values = set()
    for number in _CONFIDENCE.finditer(said):
        before = said[max(0, number.start() - 60) : number.start()]
        ends = bool(_UNIT_OF_NOTHING.match(said, number.end()))
        opens_a_list = number[0] == "1" and said.startswith((". ", ") "), number.end())
        opens = number.start() < 60 and _ALONE.fullmatch(before) and not opens_a_list
        if _CUE_AFTER.match(said, number.end()) or (ends and (opens or _CUE.search(before))):
            values.add(_share(number, scale[1] if scale else None))
    return values.pop() if len(values) == 1 else None


def _share(number: re.Match[str], scale: str | None) -> float | None:
    low, high, percent, out_of = number.groups()
    value = (float(low.replace(",", ".")) + float((high or low).replace(",", "."))) / 2
    if top := 100 if percent else out_of or scale:
        share = value / int(top)
    elif low == "1" and not high:
        return None  # The lowest on one scale and the highest on the other.
    else:
        share = value if value <= 1 else value / 100
    return share if share <= 1 else None


_CONCLUDING = word_set("answer option choice therefore thus hence so conclusion most best correct boxed")
_VERDICT_WORDS = _CONCLUDING | word_set(
    "the a an is be would should must will it this that these s i we my our of in for on to from with at as "
    "final right likely probable probably appropriate suitable accurate clearly definitely consequently "
    "overall summary conclude can choose select pick go believe think seems appears based given above "
    "following here information provided findings presentation symptoms reasoning analysis among options "
    "choices question patient case scenario diagnosis treatment management next step course action cause "
    "explanation"
)
# Once in lower case, a rival option A would pass for the article.
_NAMES_OPTION_A = re.compile(r"(?:is|be|[Oo]ption|[Aa]nswer):? \(?A\b(?! [a-z0-9])")
_CHOOSING = re.compile(r"\b(?:answer|option|choice|correct|best|most (?:likely|appropriate))\b", re.I)

_ASKS_FOR_MORE = re.compile(r"\b(?:what|which|how)\b", re.I)
_PERSONS = word_set("patient he she his her man woman male female boy girl child infant")
_ADVISING = word_set("can could should may must need needs safe safely fine")
_REPORTING = word_set(
    "a an the this is are was were has have had he she his her they their it there also who patient s of "
    "presents presented presenting reports reported complains complaining shows showed reveals revealed "
    "experiencing been comes"
)
_NEGATIONS = word_set("no not denies denied without never neither nor absent negative ruled excluded")
_AFFIRMS = word_set("has have had is are was were reports shows")
_SETS_APART = word_set(
    "mother father sister brother son daughter wife husband partner family aunt uncle grandmother "
    "grandfather friend if whether suspected possible may might worried concerned believes thinks "
    "hypothesized aim"
)
_LETTERED = ("hepatitis", "vitamin", "type", "group")
_SIDES = frozenset(stems(word_set("left right bilateral upper lower non sided < > ≤ ≥ - than")))
_SENTENCE = re.compile(r"(?<=[.!?])\s|\n| but ")
_PHRASE_BREAK = re.compile(
    r"[,;] |\band\b|(?:(?<=man )|(?<=male )|(?<=boy )|(?<=girl )|(?<=patient ))(?:with\b)?"
    r"|\b(?:presents|presented|presenting) with\b"
)

_REFERS_BACK = re.compile(
    r"\b(?:its?|th(?:is|ese|ey|eir|em)|such|both|the (?:latter|former|condition|drug))\b"
)

_YES_NO_QUESTION = re.compile(
    r"(?:^|, )(?:is|are|was|were|do|does|did|can|could|should|would|will|has|have|may|must)\b(?! you\b)"
    r"|true or false|(?:right|correct|true)\?"
)
_OPEN_QUESTION = re.compile(r"(?:^|, )(?:\w+ )?(?:what|which|how|why|when|where|who)\b")
_LIGHT_WORDS = "therefore thus hence however often usually typically commonly generally known very because"


def is_verdict(statement: str, question: Question, answer: str | None) -> bool:
    """Whether the step only states the chosen answer, and makes no further claim."""
    if not answer:
        return False
    text = undecorated(statement)
    if question.several and "," in answer:
        return _is_verdict_of_several(text, question, answer.split(","))
    option = _spaced((question.options or {}).get(answer, answer))
    lettered = False
    if answer in (question.options or ()):
        # The option's own text may hold its letter.
        letter = _letter(answer)
        lettered = len(re.findall(letter, text)) > option.split().count(answer.lower())
        text = re.sub(letter, " ", text, count=1) if lettered else text
    said = _spaced(text)
    spelled = bool(option.strip()) and option in said
    rest = set(said.replace(option, " ", 1).split())
    if _NAMES_OPTION_A.search(text) and " a " not in option:
        return False
    concludes = lettered or (spelled and bool(rest & _CONCLUDING))
    if option == " no " and not lettered:
        concludes = concludes and said.endswith(" no ")
    return concludes and rest <= _VERDICT_WORDS


def _is_verdict_of_several(text: str, question: Question, letters: list[str]) -> bool:
    chosen = re.compile(rf"\b[{''.join(letters)}]+\b")
    said = rest = _spaced(chosen.sub(" ", text))
    for letter in letters:
        rest = rest.replace(_spaced((question.options or {})[letter]), " ", 1)
    left = set(rest.split())
    lettered = set("".join(chosen.findall(text)))
    concludes = lettered == set(letters) or (not lettered and rest != said and bool(left & _CONCLUDING))
    return concludes and left <= _VERDICT_WORDS | {"and", "are", "answers", "both"}


def names_verdict(statement: str, question: Question, answer: str) -> bool:
    """Whether the step tells which answer was chosen, whatever else it says."""
    if is_verdict(statement, question, answer):
        return True
    if question.several and "," in answer:
        return any(names_verdict(statement, question, letter) for letter in answer.split(","))
    text = undecorated(statement)
    option = _spaced((question.options or {}).get(answer, answer))
    spelled = bool(option.strip()) and option in _spaced(text)
    if not question.options:
        return spelled and (text.lower().startswith(f"{answer},") or "answer" in text.lower())
    return bool(_CHOOSING.search(text) and (spelled or re.search(_letter(answer), text)))


def _spaced(text: str) -> str:
    """Its words, each between spaces, so that only whole words are found in it."""
    return f" {' '.join(words_of(spelled_out(text)))} "


def _letter(answer: str) -> str:
    """A capital A before a word is the article."""
    return rf"(?<![\w-]){answer}(?![\w-])" + r"(?! (?!is\b)[a-z0-9])" * (answer in "AI")


def only_restates(statement: str, question: Question) -> bool:
    """An exam's stem is given. What else a user asserts may be false, and a reply must not just echo it."""
    if not question.options:
        words = set(words_of(spelled_out(statement)))
        if not (_ASKS_FOR_MORE.search(question.text) and words & _PERSONS) or words & _ADVISING:
            return False
    return restates(statement, question.text)


@lru_cache(maxsize=1)
def _phrases_by_sense(case: str) -> dict[str, str]:
    known: dict[str, list[str]] = {}
    for sense, phrase in _phrases(case):
        known.setdefault(sense, []).append(phrase)
    return {sense: f"| {' | '.join(phrases)} |" for sense, phrases in known.items()}


def restates(statement: str, case: str) -> bool:
    """Whether every phrase of the step stands in the case, word for word and in the same sense."""
    joined = _phrases_by_sense(case)
    claimed = set(_phrases(statement))
    return 0 < len(claimed) <= 50 and all(
        _stands_in(joined.get(sense, ""), sense, phrase) for sense, phrase in claimed
    )


def _phrases(text: str) -> Iterator[tuple[str, str]]:
    """Each phrase, with the words so far in its sentence that deny it or give it to someone else."""
    for sentence in _SENTENCE.split(spelled_out(text)):
        if sentence.rstrip().endswith("?"):
            continue
        sense: set[str] = set()
        for phrase in _PHRASE_BREAK.split(sentence):
            words = ["no" if word in ("denies", "denied") else word for word in words_of(phrase)]
            if _AFFIRMS.intersection(words):
                sense.discard("no")
            sense |= _SETS_APART.intersection(words) | ({"no"} if _NEGATIONS.intersection(words) else set())
            # "Hepatitis A" and "vitamin A" end in a letter, not in an article.
            pairs = pairwise(["", *words])
            kept = [w for before, w in pairs if w not in _REPORTING or (w == "a" and before in _LETTERED)]
            if kept:
                yield " ".join(sorted(sense)), " ".join(stems(kept))


def _stands_in(phrases: str, sense: str, phrase: str) -> bool:
    if f"| {phrase} |" in phrases:
        return True
    # Part of a denied phrase claims more than the whole: "no pain" is not "no chest pain".
    head, found, _ = phrases.partition(f" {phrase} ")
    return bool(found) and not sense and head.rpartition(" ")[2] not in _SIDES


def refers_back(statement: str) -> bool:
    """Whether the step has a word, such as "it" or "this", that an earlier step may explain."""
    return bool(_REFERS_BACK.search(statement.lower()))


def gives_away(verification_question: str, statement: str) -> bool:
    """Whether the question already holds the answer that the statement gives."""
    question = spelled_out(verification_question).strip()
    asked, claimed = content_of(question), content_of(statement) - content_of(_LIGHT_WORDS)
    if not claimed:
        return False
    shared = len(asked & claimed)
    if _YES_NO_QUESTION.search(question) and not _OPEN_QUESTION.search(question):
        return shared >= 0.6 * min(len(asked), len(claimed)) and shared >= min(2, len(claimed))
    return shared >= 0.9 * len(claimed)
