"""Puts the few phrases that choose or reject an option into English, so that one set of rules reads them all.

The languages are Chinese, Japanese, Spanish, French, German and Portuguese.
"""

import re
import unicodedata

from asktwice.prose.wrapping import undecorated

CJK = "\u3040-\u30ff\u3400-\u9fff"
AND = "y|e|et|und|sowie"
OR = "o|ou|oder"
DOUBT = (
    r"\b(?:non|ni|nunca|pas|jamais|nicht|kein\w*|não|nem|sin|sans|sem|ohne|si|wenn|niet|nie|не|evit\w+"
    r"|évit\w+"
    r"|incorre\w+|fals\w+|fau\w+|errad\w+|descart\w+|exclu\w+|contraindi\w+|kontraindi\w+|contre-indi\w+)\b"
    r"|[不非无勿没未禁误错誤否]|排除|除外|ない|なく|ません|ず"
)

_LETTER = r"(?=[ (\[]{0,2}[A-Z](?![A-Za-z\d]))"
_AFTER_LETTER = r"(?:(?<=\b[A-Z])|(?<=\b[A-Z]\)))"
_ALONE = r"(?= ?(?:[.,;:!\n]|$))"
_OPENING = r"(?:^|(?<=Answer: ))[ ¡]{0,2}"
_RIGHT = (
    r"(?:(?:más |mais |la plus )?(?:correc?t|cert|exact|just|final|adecuad|adequad|appropri|prov|prob)\w*)"
)
_IS = (
    r"(?: (?:es|son|sería|est|sont|serait|é|são|seria|ist|sind|lautet|lauten|wäre)\b(?: donc| also"
    r"| daher)? ?:?| ?:)"
)
_ANSWER = r"(?:respuestas?|réponses?|antwort(?:en)?|respostas?|gabarito|lösung)"
_OPTION = r"(?:opci(?:ón|ones)|options?|propositions?|choix|alternativas?|opç(?:ão|ões)|letra|lettre)"
_Phrases = tuple[tuple[re.Pattern[str], str], ...]


def _compiled(*phrases: tuple[str, str]) -> _Phrases:
    return tuple((re.compile(pattern), english) for pattern, english in phrases)


_EUROPEAN = _compiled(
    (rf"(?i)\b(?:mauvaises?|falschen?|otras?|autres?|anderen?|outras?) {_ANSWER}", "wrong answer"),
    (rf"(?i)\b(?:si la|se a|wenn die) (?={_ANSWER})", "if "),
    (rf"(?i)\b{_ANSWER}(?: {_RIGHT})?(?:{_IS}|(?= ?\n))", "Answer: "),
    (
        rf"(?i)\b(?:{_OPTION} (?!correct\b){_RIGHT}|(?:bon(?:ne)?|meilleure?|mejor|melhor|richtige"
        rf"|beste) {_OPTION}){_IS}",
        "Answer: ",
    ),
    (
        r"\b(?i:richtig (?:ist|sind)|la correcta es|a correta é|elijo|je choisis|ich wähle|escolho) ",
        "Answer: ",
    ),
    (rf"\b(?:(?i:las?|les|die|as?) |[Ll]')?(?i:{_OPTION}|{_ANSWER}) {_LETTER}", "option "),
    (rf"\b(?:las?|les?|die|a) {_LETTER}|(?<=Answer:  )(?:(?:el|l[aeo]s?|der|die|das) |l')", ""),
    (r" (?:no es|n'est pas|ist nicht|não (?:é|está)) (?:la |a )?(?:correc?t|richtig|bonne)\w*", " is wrong"),
    (r" (?:es|son|est|sont|ist|sind|é|são|est(?:á|ão)) (?:incorre|fals|fau|errad|inexact)\w*", " is wrong"),
    (
        rf" (?:es|son|est|sont|ist|sind|é|são|est(?:á|ão)) (?:la |a |die )?(?:{_ANSWER} )?(?:correc?t"
        r"|richtig|bonne|exact|cert)\w*",
        " is correct",
    ),
    (rf"{_AFTER_LETTER} (?:porque|pues|ya que|car|parce|puisque|weil|da|denn|pois)\b", " because"),
    (rf"{_OPENING}(?i:sí|oui|ja|sim){_ALONE}", "yes"),
    (rf"{_OPENING}(?i:non|nein|não){_ALONE}", "no"),
    (rf"{_OPENING}(?i:quizás?|tal vez|peut-être|vielleicht|talvez){_ALONE}", "maybe"),
)
_SOUNDS_EUROPEAN = re.compile(
    r"[à-ÿ]|\b(?:respuesta|antwort|resposta|gabarito|richtig|correcta|correta|incorreta|falsch|elijo|choisis"
    r"|escolho|alternativa\b|letra|porque|weil|parce|est\b|(?:oui|ja|sim|non|nein|tal ?vez"
    r"|vielleicht)\b(?!-))"
)
_ASIAN = _compiled(
    (r"(?:错误的?(?:答案|选项)|其他选项|不正解|誤答)(?:是|为|は)?", " wrong answer: "),
    (r"如果|假如|もし", " if "),
    (
        r"【?(?:答案|(?:正确|最佳|最合适)的?(?:选项|选择)|正解|正答|解答|回答|答え?)(?:】:?|(?:应该?"
        r"|应当)?(?:是|为|為|选)[:]?|は[,、:]?| ?:|(?= ?\n))",
        " Answer: ",
    ),
    (
        r"(?:(?<![不误勿错易])(?:故|应该?|本题|所以|因此|我)选择?|(?:^|(?<=[, \n]))选择?|正确的是"
        r"|(?:正しい|適切な)(?:もの|の|選択肢)は[、,]?):?(?=(?:选项|選択肢)?[ (]?[A-Z])",
        " Answer: ",
    ),
    (rf"(?:选项|選択肢){_LETTER}", " option "),
    (r"(?<=[A-Z])(?:选项|项)", ""),
    (r"(?<=[A-Z)]) ?(?:で[はも]な[いく]|ではありません)", "? "),
    (
        r"(?<=[A-Z)]) ?(?:[均都]?是?(?:错误|不正确|不对|不符合?)|[はも](?:誤り|不正解|不適切|間違い))",
        " are wrong ",
    ),
    (r"(?<=[A-Z)]) ?(?:[均都]?[是为]?正确|が(?:正解|正しい|最も適切))", " is correct "),
    (rf"(?:和|与|及|以及|と|および|及び|・){_LETTER}", " and "),
    (rf"(?:或者?|还是|または|又は|か){_LETTER}", " or "),
    (r"(?<=[A-Z)]) ?(?:です|である|だ|で(?=[、,しあ])|になります|となります|となる|と(?:考え|思))", ". "),
    (r"(?<=[A-Z]) ?の|、|[「」【】]", ", "),
    (rf"{_OPENING}(?:是的?|对|はい)(?:です)?{_ALONE}", "yes"),
    (rf"{_OPENING}(?:否|不是?|いいえ)(?:です)?{_ALONE}", "no"),
    (rf"{_OPENING}(?:可能|也许|たぶん|おそらく){_ALONE}", "maybe"),
    (rf"(?<=[{CJK}])(?=[A-Za-z\d])|(?<=[A-Za-z\d])(?=[{CJK}])", " "),
)
# Japanese exams letter their options in lower case.
_SMALL_LETTER = re.compile(r"(?<![A-Za-z\d/.'-])(?<![\da-z] )[a-e](?![A-Za-z\d/'-]|\.[a-z]| [a-z]{2})")
_IS_ASIAN = re.compile(f"[{CJK}]")
_FULL_WIDTH = re.compile("[\uff01-\uff5e\u3000]+")


def readable(text: str) -> str:
    """`text` undecorated, with those phrases in English. Options get the same, so that they still match."""
    if not text.isascii():
        text = _FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text.replace("．", ". "))
        text = unicodedata.normalize("NFC", text)
    if not text.isascii() and _IS_ASIAN.search(text):
        text = undecorated(text.replace("。", ". "))
        return _translated(_SMALL_LETTER.sub(lambda letter: letter[0].upper(), text), _ASIAN)
    text = undecorated(text)
    return _translated(text, _EUROPEAN) if _SOUNDS_EUROPEAN.search(text.lower()) else text


def _translated(text: str, phrases: _Phrases) -> str:
    for phrase, english in phrases:
        text = phrase.sub(english, text)
    return undecorated(text)
