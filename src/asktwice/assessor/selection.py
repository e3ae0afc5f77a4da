"""Which methods run: from the names that the user gave, what the model allows, and each question."""

from asktwice.core.chat import Feature
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.evidence.sample import FEWEST_SAMPLES
from asktwice.evidence.toolkit import Toolkit
from asktwice.methods import Method, describe, list_methods
from asktwice.methods.registry import PAPER

_FEATURES: dict[Feature, str] = {
    "logprobs": "log-probabilities",
    "choice-probabilities": "the log-probabilities of each choice",
    "token-entropies": "each token's distribution",
}


class Selection:
    """Methods that were asked for by name always get a score or a reason. The rest run where they apply."""

    def __init__(self, tools: Toolkit, of_policy: tuple[str, ...]) -> None:
        self._tools = tools
        given = [name.strip().lower() for name in tools.settings.methods]
        named = [each for name in given if name != "all" for each in (PAPER if name == "paper" else [name])]
        implied = [method.name for method in list_methods()] if "all" in given else []
        if not given and not of_policy:
            named, implied = (
                (["two-phase"], []) if tools.model else ([], ["answer-agreement", "option-probability"])
            )
        self.beside_policy = frozenset(named + implied)
        self._named = {name: describe(name) for name in [*of_policy, *named]}
        if "two-phase" in self._named and not tools.settings.preset:
            implied.append("conclusion")
        for method in self._named.values():
            if lack := self._lack(method):
                raise InputError(f"{method.name} needs {lack}.")
        self.methods = self._named | {
            name: describe(name) for name in implied if not self._lack(describe(name))
        }

    def _lack(self, method: Method) -> str | None:
        tools = self._tools
        if tools.model is None:
            return "a language model, and --model is none" if "model" in method.needs else None
        if "verifier" in method.needs and not tools.verifiers:
            return "another model: name one with --verifier"
        if "samples" in method.needs and tools.settings.samples < FEWEST_SAMPLES:
            return f"--samples {FEWEST_SAMPLES} or more"
        return None

    async def fit_model(self) -> None:
        """Refuses a named method that the started model cannot serve, and drops an implied one."""
        model = self._tools.model
        if model is None:
            return
        features: set[Feature] = set()
        for feature, words in _FEATURES.items():
            needing = [name for name, method in self.methods.items() if feature in method.needs]
            # Log-probabilities are free, and keeping them lets a later method reuse this reply.
            if (needing or feature != "token-entropies") and await model.supports(feature):
                features.add(feature)
                continue
            for name in needing:
                if name in self._named:
                    raise InputError(
                        f"{name} needs {words}, which {model.name} does not give. Choose another model, or a "
                        "method that needs only text, such as two-phase or discrete-semantic-entropy."
                    )
                del self.methods[name]
        self._tools.features = frozenset(features)

    @property
    def needs_nli(self) -> bool:
        """At the start. Open questions, and implied methods on recorded rows, load it when they come."""
        by_nli = not self._tools.refinements.group_by_answer
        methods = self.methods if self._tools.model else self._named
        return any(
            "nli" in m.needs or (by_nli and m.name.endswith("semantic-entropy")) for m in methods.values()
        )

    def for_question(self, question: Question) -> list[Method]:
        return [m for name, m in self.methods.items() if name in self._named or self._applies(m, question)]

    def check(self, question: Question) -> None:
        for method in self._named.values():
            if "options" in method.needs and not question.labels:
                raise InputError(f"{method.name} needs a question with options, or --yes-no.")

    def _applies(self, method: Method, question: Question) -> bool:
        needs = set(method.needs)
        if ("options" in needs and not question.labels) or (
            method.name.startswith("option-shuffle") and not question.options
        ):
            return False
        if self._tools.model:
            return question.reply is None or method.name not in ("perplexity", "mean-token-entropy")
        if "choice-probabilities" in needs:
            return bool(question.option_probabilities)
        return bool(question.samples) and (
            "logprobs" not in needs or any(s.logprobs for s in question.samples or ())
        )
