"""The tokens that a hosted checker is sent for a 20-claim answer, against those that `two-phase` sends.

python -m benchmarks.hosted_tokens

The server is the tests' scripted one, and SmolLM3's tokenizer counts its requests. `two-phase` gets an NLI
model of its own, so none of its tokens go to judging entailment.
"""

from tokenizers import Tokenizer

from asktwice import Assessor, Question
from asktwice.claims import cut_claims
from asktwice.core import defaults
from asktwice.models.hub import fetch
from asktwice.testing import ScriptedNli
from benchmarks.measuring import LONG_ANSWER, LONG_SOURCE, print_row
from tests.support.reading import hosted_checker
from tests.support.server import ScriptedServer

TOKENS_A_TURN = 4


def sent(row, method, tokenizer, doubts_all=False, logprobs=True):
    """The calls, and the tokens of their prompts."""
    with ScriptedServer(hosted_checker(lambda *_: not doubts_all), logprobs=logprobs) as server:
        settings = {"base_url": server.url, "cache": False, "methods": [method], "nli": ScriptedNli()}
        with Assessor("openai:hosted", **settings) as assessor:
            assert None not in assessor.assess(row).scores.values()
    texts = [message["content"] for body in server.requests for message in body["messages"]]
    return len(server.requests), sum(len(each.ids) + TOKENS_A_TURN for each in tokenizer.encode_batch(texts))


def main():
    tokenizer = Tokenizer.from_file(
        str(fetch(defaults.CHECKER.removeprefix("local:")).folder / "tokenizer.json")
    )
    reply, source = (path.read_text(encoding="utf-8") for path in (LONG_ANSWER, LONG_SOURCE))
    print(f"{len(cut_claims(reply))} claims")
    print_row("source, words", "server", "calls", "tokens", "two-phase: calls", "tokens", "share")
    cases = {
        "": {},
        "doubts every claim": {"doubts_all": True},
        "the same, with no log-probabilities": {"doubts_all": True, "logprobs": False},
    }
    for context in (source, source[: len(source) // 4], None):
        row = Question(text="What is the plan after discharge?", reply=reply, context=context)
        calls, tokens = sent(row, "two-phase", tokenizer)
        for label, options in cases.items():
            ours = sent(row, "built-in", tokenizer, **options)
            print_row(len((context or "").split()), label, *ours, calls, tokens, f"{ours[1] / tokens:.3f}")


if __name__ == "__main__":
    main()
