"""A scripted checker for `claim-support`, and a note to check against."""

import re
import zlib

import asktwice
from asktwice import Question
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case
from asktwice.claims import cut_claims
from asktwice.core.exchange import Exchange
from asktwice.core.source import passages_of
from asktwice.testing import Completion, ScriptedModel
from tests.support.script import doctor, prompt_kind

NOTE = (
    "Admitted with a gastrointestinal bleed while on warfarin. Warfarin was stopped. "
    "Start aspirin 81 mg daily from day 7. Pantoprazole 40 mg PO bid for 8 weeks. Clinic in 2 weeks."
)
FAITHFUL = "Pantoprazole is to be taken by mouth twice a day for eight weeks."


def parts_of(prompt):
    """The source and the claim that a checker was shown."""
    source, _, rest = prompt.removeprefix("Source:\n").partition("\nClaim: ")
    return source, rest.partition("\n")[0]


def reader(supports=lambda source, claim: 0.99, contradicts=0.1):
    """`supports` gives the probability of a yes. By default it believes everything."""

    def respond(request):
        prompt = request.messages[-1].content
        yes = contradicts if "source contradict the" in prompt else float(supports(*parts_of(prompt)))
        return Completion("", choice_probabilities={"Yes": yes, "No": 1 - yes})

    return ScriptedModel(respond)


def check(reply, context=NOTE, model=None, **options):
    return asktwice.check(reply, context=context, model=model or reader(), **options)


def case_of(reply, context=NOTE, question=""):
    """What a checker is given. `context` is a text, or a list of passages."""
    sources = tuple(passages_of([context] if isinstance(context, str) else context))
    exchange = Exchange(Question(text=question, reply=reply), (), reply, "supplied", sources)
    return Case.of(exchange, cut_claims(reply, question), SourceIndex(sources))


def statuses(assessment):
    return [claim.status for claim in assessment.claims]


def hosted_checker(supports=lambda source, claim: True, line="{number}. {verdict}"):
    """For `ScriptedServer`. It gives numbered verdicts too, and finds each denied claim contradicted."""

    def respond(messages):
        prompt = messages[-1]["content"]
        if prompt_kind(messages) in ("plan", "replan"):
            # As from a real model, no two claims get one question, so no call is shared.
            return f"Question: What does the plan say of item {zlib.crc32(prompt.encode()) % 1000}?"
        if not prompt.startswith("Source:"):
            return doctor(messages)

        def verdict(source, claim):
            return "Yes" if "source contradict" in prompt or supports(source, claim) else "No"

        source, is_numbered, listed = prompt.partition("\nClaims:\n")
        if not is_numbered:
            return verdict(*parts_of(prompt))
        claims = re.findall(r"^(\d+)\. (.*)", listed, re.M)
        return "\n".join(line.format(number=n, verdict=verdict(source, claim)) for n, claim in claims)

    return respond
