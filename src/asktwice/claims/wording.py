"""Reads a run of words: where its sentences end, and whether each is a title, a lead-in or a pleasantry."""

import re
from collections.abc import Callable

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
    """`words` has no markup or line breaks.

    In doubt two stay together, since half a sentence may lose its "not" or its drug.
    """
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


_MORE = r"(?:(?:any|some) )?(?:(?:other|more|further|additional|follow-up) )?"
_ASK = (
    rf"(?:have {_MORE}questions?(?: or concerns)?|(?:need|want|would like|'d like) (?:anything else"
    rf"|{_MORE}(?:help|information|details?|clarification|assistance)))"
)
_TELL = r"(?:please |just )?(?:let me know|(?:feel free|don't hesitate|do not hesitate) to (?:ask|reach out))"
_OFFER = (
    r"(?:explain|elaborate|clarify|go into|tell you)(?: on)?"
    r"(?: (?:this|that|it|anything|any of (?:this|these)))?"
    r"(?: (?:else|further|(?:in )?more(?: details?| information)?))?"
    r"|(?:provide|give you) more (?:details?|information)"
)
_I_AM = (
    r"i(?:'m| am) (?:(?:just |only )?an? (?:ai(?: language model| assistant| model)?|language model)"
    r"(?:,? (?:and )?not a {0})?|not a {0})"
).format(r"(?:licensed )?(?:doctor|physician|pharmacist|(?:medical|health ?care) (?:professional|provider))")
_NO_ADVICE = (
    r"(?:(?:i )?(?:cannot|can't|can not)|(?:i'm|i am|am) (?:not able|unable) to) (?:provide|give|offer)"
    r"(?: you)? (?:personal(?:i[sz]ed)? |professional )?(?:medical advice|a diagnosis)"
    r"|this is(?: not|n't) (?:a substitute for )?(?:professional )?medical advice"
)
# Whole sentences from a closed list: one more word may make a claim.
_PLEASANTRY = re.compile(
    r"(?:(?:sure|certainly|of course|okay|ok|hello|hi(?: there)?|alright)(?:[,!] |$))?(?:"
    r"(?:(?:that|this)(?:'s| is) an? |what an? )?(?:very |really )?"
    r"(?:great|good|excellent|interesting|important) question"
    r"|(?:thanks|thank you)(?: for (?:asking|reaching out|(?:your|the) question))?|you're welcome"
    r"|(?:i )?hope (?:this|that|it)(?: information)? (?:helps(?: you)?|(?:is|was) helpful"
    r"|answers your question)"
    r"|(?:i'm |i am |i'd be |i would be )?(?:happy|glad) to (?:help|explain)(?: you)?(?: with that)?"
    rf"|{_TELL}(?: if you ?(?:{_ASK}))?|if you ?{_ASK},? {_TELL}|do you {_ASK}"
    r"|is there anything else (?:i can help(?: you)? with|you(?:'d| would) like to know)"
    r"|would you like (?:to know more|more (?:details?|information))"
    r"|(?:let's|let us|let me) (?:think|explain|break (?:it|this) down|(?:go|work) through (?:it|this))"
    r"(?: step.by.step)?|here(?:'s| is) (?:why|what you need to know|(?:an?|the|my) (?:brief |quick |short )?"
    r"(?:answer|breakdown|explanation|json|overview|summary))"
    rf"|(?:(?:would you like|do you want) me to|shall i) (?:{_OFFER})"
    r"|(?:does|did) (?:this|that) (?:make sense|answer your question)"
    r"|(?:how (?:else )?)?can i help(?: you)?(?: with anything else| today)?"
    rf"|(?:(?:disclaimer|note): |please note that )?(?:{_I_AM}(?:,? (?:and|so) (?:{_NO_ADVICE}))?"
    rf"|(?:as an ai(?: language model)?, )?(?:{_NO_ADVICE}))"
    r"|(?:i'm |i am )?(?:so |very |really )?sorry(?: to hear (?:that|this|about that)"
    r"|(?: to hear)?(?: that)? you(?:'re| are) (?:going through this|not feeling well|feeling unwell))"
    r"|i understand your concerns?"
    r"|take care|good luck|best wishes|(?:i hope you )?(?:feel better|get well) soon"
    r"|buena pregunta|espero que (?:esto )?te ayude|bonne question|j'espère que cela vous aide|gute frage"
    r"|ich hoffe, das hilft|(?:boa|ótima) pergunta|espero ter ajudado"
    r"|好问题|希望对[你您]有帮助|ご質問ありがとうございます"
    r")?"
)
_EXPLANATION = r"(?:step.by.step.)?(?:explanation|reasoning|thinking)|rationale|justification"
EXPLANATION_LABEL = re.compile(rf"(?:{_EXPLANATION}): ", re.I)
LABEL = re.compile(r"[^\s:：.!?,;][^:：!?;。]{0,60}?(?::(?=[ *_])|：)")
AMOUNT = re.compile(
    r"[\d¼½¾] ?(?:(?:[mµμn]|mc|micro|milli)?g(?:rams?)?|ml|m?mol|meq|i?u|units?|tab(?:let)?s?|puffs?|drops?)"
    r"(?![a-z]|/min)",
    re.I,
)
_VERB = re.compile(
    r"\b(?:is|are|was|were|has|have|does|can|cannot|may|must|should|will|cures|prevents|treats|lowers|raises"
    r"|reduces|increases|needs|requires|works|(?<=\w )causes(?! of| and))(?:n't)? \w"
    r"|^(?:(?:do not|don't|never|always) \w+|take|give|start|stop|avoid|double|inject|call"
    r"|use(?! in| of)) \w",
)
_ASKS = re.compile(r"(?:what|when|why|how|who|which|where|if|here)\b")
_POINTS_AHEAD = re.compile(r"\b(?:following|follows?|below|these|those|include[sd]?|including|such as)\b")
_UNFINISHED = re.compile(
    r"\b(?:is|are|have|has|be|you|if|of|to|with|for|by|in|from|as|when|that|take|cause)$"
)
_FORBIDS = re.compile(
    r"\b(?:not|never|avoid\w*|don'ts?|contraindicat\w+|myths?"
    r"|stop\w*|discontinued|allergies|family history)\b"
)
_SUMS_UP = re.compile(r"\W{0,4}(?:in (?:summary|short|conclusion)|overall|to sum|disclaimer|remember)\b")
_ASSENT = re.compile(r"(?:sure|certainly|of course|okay|ok|alright)\b|.*👍")
_REQUEST = re.compile(
    r"(?:(?:hi|hello|please|(?:can|could|would) you),? )*(?:summari[sz]e|write|draft|explain|describe|list"
    r"|translate|rewrite|simplify|extract|outline|compare|tell me about|what|which|how|why|when|where|who)\b"
)
_ASKS_WHETHER = re.compile(r"\b(?:if|whether|ok|okay|or not|right)\b")
_CONDITION = (
    r"(?:your|past|previous|prior|current|regular|usual|home|new|old|active|inactive|resolved|stopped|held|ceased"
    r"|discontinued|withheld|suspended|changed|unchanged|continued|continuing|discharge|admission|known|other"
    r"|family|social|medical|surgical|drug|medication|physical|clinical|lab|laboratory|common|serious|rare"
    r"|possible|differential|final|chief|presenting|vital|adverse|side|patient|general|special|acute|repeat)"
)
_MEDICINES = r"(?:medications?|medicines?|meds|drugs|prescriptions)"
_TOPIC = (
    rf"(?:{_CONDITION} ){{0,3}}(?:(?:history|hx)(?: of present(?:ing)? (?:illness|complaint))?|allergies"
    rf"|{_MEDICINES}(?: (?:stopped|started|held|changed|discontinued|on|at|to|not|that|we|you)"
    r"(?: [a-z]+){0,4})?|intolerances"
    r"|diagnos[ei]s|problems|problem list|complaints?|assessment|impression|plan|exam(?:ination)?|findings"
    r"|results|investigations|labs|vitals|signs|symptoms|effects|reactions|warnings|precautions|cautions"
    r"|(?:contra-?)?indications|interactions|directions|instructions|recommendations|dosage|administration"
    r"|overdos(?:ag)?e|follow.up|procedures|immuni[sz]ations|subjective|objective|review of systems|uses"
    r"|hospital course|addendum|monitoring|storage|pmhx?|hpi|[fsd]hx|ros|tto)"
)
_SECTION = re.compile(
    rf"{_TOPIC}(?:(?: and | ?[&/] ?|, ){_TOPIC}){{0,2}}(?: \(.{{1,40}}\))?"
    r"|(?:do not|don't) (?:use|take|give)(?: if| with)?|(?:stop|start|continue|keep) taking"
    r"|stop|stopped|discontinued|start|started|continue|unchanged|avoid|current|new|myths?|facts?|don'ts"
    r"|(?:in)?active|(?:with)?held|on hold|ceased|(?:no longer|not|now|still|currently) taking"
)
_RUN_IN_TITLE = re.compile(
    rf"{_TOPIC}|(?:\w+ )?(?:situations|measures|information|advice|populations|pregnancy|adults|children)"
    r"|(?:do not|don't|never) (?:give|use|take)(?: it| this medicine)?(?: if)?|stop (?:use|taking)(?: if)?"
    r"|(?:ask|see|call|tell) (?:a|your) \w+(?: first| before use| if)?"
    r"|(?:what|when|how|who|if|before)(?: [a-z']+){1,5}"
)
_DATED = re.compile(
    r"(?:(?:day|week|stage|phase|visit|pod) \d{1,3}|\d{1,4}[/-]\d{1,2}[/-]\d{1,4}|\d{1,2}(?:st|nd|rd|th)? "
    r"(?:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}(?: \d{4})?)"
    r"(?:,? (?:plan|notes?|[\d:]+|\(.*\)))?"
)
SPEAKER = re.compile(
    r"(?:[\[(]?\d[\d:.]{3,11}[\])]? )?(?:(?:[a-z]+ )?(?:doctor|patient|nurse|surgeon|registrar|practitioner"
    r"|[a-z]{3,}(?:ist|ician)|midwife|provider|caller|mother|father|parent|carer|caregiver|wife|husband|daughter"
    r"|son|interpreter|speaker)(?: \w{1,2})?|gp|pt|dr|(?:dr|mrs?|ms)\.? [\w'-]+):(?= )",
    re.I,
)
_NOW = r"(?: (?:right )?(?:now|away)| immediately| at once| straight away)?"
_REFERRAL = re.compile(
    r"(?:please )?(?:(?:(?:call|dial|ring|phone) (?:911|999|112|000|988|(?:for )?an ambulance|poison control"
    r"|(?:your local )?emergency (?:services|number))"
    r"|(?:go|get) to (?:the |your |an? )?(?:nearest )?(?:ER|ED|A&E|emergency (?:room|department))"
    r"|(?:seek|get) (?:urgent|emergency|immediate) (?:medical )?(?:help|care|attention))"
    rf"{_NOW}(?:,? or |[.!]*$)){{1,3}}",
    re.I,
)
# What chat pages ask a model for in the background.
_ABOUT_THE_CHAT = re.compile(
    r"(?:chat.?)?title|tags?|topics?|keywords|emoji|(?:search.?)?quer(?:y|ies)"
    r"|(?:follow.?up|suggested|related).?(?:s|questions)|questions|suggestions"
)
_JUDGES = re.compile(
    r"\b(?:(?:un)?safe|ok(?:ay)?|fine|harmless|dangerous|fatal|toxic|(?:in)?effective|better|best|no|not|never"
    r"|yes|(?:contra)?indicated|recommended|approved|cure|cause|prevent|heals?|helps?|kills?|daily|weekly|twice)\b"
)
_PLAIN_QUESTION = re.compile(
    r"(?:what|when|where|which|who|how|do|does|did|is|are|have|has|can|any)\b[^\d:;]{1,120}\?"
)
_TELLS_AS_IT_ASKS = re.compile(
    r"\b(?:know|aware|realis|realiz|about\b|tried|consider|since|because|given|that\b|not\b)|n['’]t\b"
)
_CITATIONS = re.compile(r"\[\^?\d[\d, –-]{0,20}\]")
_EDGES = " .!?:,¡¿。！？：😊🙂👍"


def _normal(text: str) -> str:
    return text.lower().replace("’", "'").strip(_EDGES)


def _finds(pattern: str) -> Callable[[str], bool]:
    """Whether a text holds the pattern, whatever its letter case and the marks at its ends."""
    compiled = re.compile(pattern)
    return lambda text: bool(compiled.search(_normal(text)))


is_bare_label = _finds(
    rf"^(?:{_EXPLANATION}|(?:final |short )?answer|response|summary|overview|introduction|conclusion)$"
)
is_title = _finds(
    r"^(?:(?:what|when|why|how|who|if|things|reasons|signs|before|after|during|for)\b"
    r"|.*\b(?:to avoid|not to)\b|(?:day|week|stage|phase|step|visit) \d)"
)
"""An unfinished line is worded as a title, as "What not to do" is."""
names_drug = _finds(r"^(?:(?:drug|medication|medicine|agent|test)(?: name)?|(?:generic )?name)$")
names_subject = _finds(
    r"^(?:(?:drug|generic|medication|patient|age|test|dos(?:e|age)).?)?(?:name|drug|medication|medicine|agent"
    r"|test|group|population|patient|age|weight|route|indication|condition|egfr|crcl|unit)s?(?: \(.*)?$"
)
"""A column or key says what, or whom, the rest of its row or object is about."""
names_aspect = _finds(
    r"^(?:note|tip|important|warning|caution|avoid|monitor|max|example|route|frequency|duration|contraindic)"
    r"|\b(?:dos(?:e|age|ing)|effects|risks?|interactions)$"
)
"""A label only says what is told of the subject before it, as "Side effects:" does."""
is_main_section = _finds(
    r"history|hx|allerg|medic(?:ation|ine)s|meds|assessment|impression|plan|exam|pmh|^(?:continue|stop|start)"
)
"""A section stands beside the others of a note, and never within one."""


def states_nothing(text: str, under_a_lead: bool = False) -> bool:
    """A pleasantry, or a label such as "Explanation:". In a table, "OK" and "Take care" are advice."""
    if under_a_lead and len(text.split()) <= 2 and not text.endswith(("!", ":")):
        return False
    return len(text) < 120 and (is_bare_label(text) or bool(_PLEASANTRY.fullmatch(_normal(text))))


def assents(pleasantry: str) -> bool:
    """Whether it may mean yes, as "Of course." does."""
    return bool(_ASSENT.match(pleasantry.lower().lstrip(_EDGES.replace("👍", ""))))


def takes_no_yes(question: str) -> bool:
    """Whether "Sure!" could not answer it: it is empty, or only sets a task or asks an open question."""
    parts = re.split(r"(?<=[.?!])\s+|\n+", question.strip().lower())
    asked = [part for part in parts if part.endswith("?")] or parts[:1]
    return not parts[0] or all(_REQUEST.match(part) and not _ASKS_WHETHER.search(part) for part in asked)


def names_section(line: str) -> bool:
    """Whether the line is wholly the name of a section of a note or label, as "Family history" is."""
    return len(line) < 80 and bool(_SECTION.fullmatch(_normal(line)))


def is_run_in_title(sentence: str) -> bool:
    """As "Contraindications." and "12 March." are to the rest of their paragraph."""
    text = _normal(sentence) if len(sentence) < 50 and sentence.endswith(".") else ""
    # Not any short sentence: "Ibuprofen is an NSAID." must not stand over the dose of the next drug.
    return bool(_RUN_IN_TITLE.fullmatch(text) or _DATED.fullmatch(text))


def needs_no_check(claim: str, json_key: str) -> bool:
    """Whether it only sends the reader to emergency care, asks a plain question back, or labels a chat."""
    value, lower = claim.removeprefix(json_key), claim.lower()
    only_asks = _PLAIN_QUESTION.fullmatch(lower) and not _TELLS_AS_IT_ASKS.search(lower)
    if only_asks or _REFERRAL.fullmatch(claim):
        return True
    if not _ABOUT_THE_CHAT.fullmatch(_normal(json_key)) or AMOUNT.search(value):
        return False
    if value.endswith(("?", "？")):
        return len(value) < 200
    return not (states_something(re.sub(r"^\W+", "", value)) or _JUDGES.search(value.lower()))


def is_only_marks(text: str) -> bool:
    return not _CITATIONS.sub("", text).strip(" .,:;*_`#|=~\\$—–•{}[]()\"'。")


def states_something(title: str) -> bool:
    """Whether a heading or lead-in could be wrong by itself, whatever stands under it."""
    text = _normal(title)
    if AMOUNT.search(text):
        return True
    if title.endswith(("?", "？")):
        return False
    if is_finished(title):
        return True
    if _ASKS.match(text) or _POINTS_AHEAD.search(text) or is_unfinished(text):
        return len(text.split()) > 20
    return bool(_VERB.search(text)) or len(text.split()) > 10


def is_unfinished(lead_in: str) -> bool:
    return bool(_UNFINISHED.search(_normal(lead_in)[-12:]))


def points_ahead(sentence: str, is_last: bool) -> bool:
    """Whether a finished sentence introduces the list after its paragraph, as "Avoid these drugs." does."""
    text = _normal(sentence)
    if is_last:
        return bool(_POINTS_AHEAD.search(text) or _FORBIDS.search(text))
    return bool(re.search(r"\bthe following\b|\bbelow$|\bavoid these\b", text))


def ends_with_its_list(title: str, paragraph: str) -> bool:
    """Whether `title` would give a false sense to the `paragraph` that follows its list."""
    return bool(_FORBIDS.search(_normal(title)) or _SUMS_UP.match(paragraph[:40].lower()))
