"""Entailment from a sequence classifier, batched across all questions in flight."""

import asyncio
import math
from collections.abc import Iterator, Mapping
from typing import Any

from asktwice.core.chat import Entailment
from asktwice.core.errors import ModelError, PromptTooLong, require_extra
from asktwice.core.loop import Once
from asktwice.models.compute import Pool, best_device, load_aside
from asktwice.models.hub import fetch
from asktwice.models.torch_device import is_out_of_memory, load_classifier, load_pretrained

_WINDOW = 512
_OVERLAP = 64
_MOST_CHARACTERS = 100_000
_KNOWN_PAIRS = [
    ("A man is asleep in his bed.", "A man is sleeping."),
    ("A man is asleep.", "A man is awake."),
]

_Pair = dict[str, list[int]]


class ClassifierNli:
    def __init__(self, name: str) -> None:
        self.name = name
        self.pool: Pool[_Pair, Entailment] = Pool(name, self._step)
        self._started = Once(lambda: load_aside(self._load))

    async def start(self) -> str:
        return await self._started()

    async def close(self) -> None:
        self._model: Any = None

    async def judge(self, premise: str, hypothesis: str) -> Entailment:
        """A long premise is read in overlapping windows, and the least neutral one decides."""
        await self.start()
        results = await asyncio.gather(*map(self.pool.submit, self._windows(premise, hypothesis)))
        return min(results, key=lambda result: result.neutral)

    def _load(self) -> str:
        require_extra("local", "torch", "transformers")
        try:
            folder, revision = fetch(self.name)
        except ModelError as error:
            raise ModelError(f"{error} --nli names another NLI model.") from None
        labels = load_pretrained("AutoConfig", self.name, folder).id2label
        self._roles = [_role(labels[index]) for index in sorted(labels)]
        if self._roles.count(0) != 1 or len(self._roles) not in (2, 3):
            raise ModelError(f"{self.name} is not an NLI model: none of its labels is entailment.")
        self._tokenizer = load_pretrained("AutoTokenizer", self.name, folder)
        self._window = min(self._tokenizer.model_max_length, _WINDOW)
        self._model = load_classifier(self.name, folder)
        self._batch_tokens = 1024 if best_device() == "cpu" else 32_768
        same, opposite = self._classify([self._windows(*pair)[0] for pair in _KNOWN_PAIRS])
        if not same.entails or opposite.entails:
            raise ModelError(
                f"{self.name} fails on a known pair: the labels in its config.json may be wrong."
            )
        return revision

    def _windows(self, premise: str, hypothesis: str) -> list[_Pair]:
        if len(premise) + len(hypothesis) > _MOST_CHARACTERS:
            raise PromptTooLong(f"The NLI model reads pairs of up to {_MOST_CHARACTERS:,} characters.")
        options: dict[str, Any] = {"split_special_tokens": True, "verbose": False}
        pair = self._tokenizer([premise], [hypothesis], **options)
        if len(pair["input_ids"][0]) > self._window:
            size = len(self._tokenizer(hypothesis, **options)["input_ids"])
            if size > self._window - _OVERLAP:
                raise PromptTooLong(f"A text of {size:,} tokens is too long for the window of the NLI model.")
            options |= {"max_length": self._window, "stride": min(_OVERLAP, (self._window - size) // 3)}
            pair = self._tokenizer(
                [premise], [hypothesis], truncation="only_first", return_overflowing_tokens=True, **options
            )
        names = [name for name in self._tokenizer.model_input_names if name in pair]
        return [{name: pair[name][row] for name in names} for row in range(len(pair["input_ids"]))]

    def _step(self, pairs: Mapping[int, _Pair]) -> Iterator[tuple[int, Entailment]]:
        """Classifies the oldest pair, with those nearest to it in length."""
        lengths = {ticket: len(pair["input_ids"]) for ticket, pair in pairs.items()}
        length = next(iter(lengths.values()))
        alike = [ticket for ticket in pairs if abs(lengths[ticket] - length) <= 8 + length // 5]
        batch = alike[: max(1, self._batch_tokens // length)]
        try:
            yield from zip(batch, self._classify([pairs[ticket] for ticket in batch]), strict=True)
        except RuntimeError as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
            self._batch_tokens = len(batch) * length // 2

    def _classify(self, pairs: list[_Pair]) -> list[Entailment]:
        import torch

        with torch.inference_mode():
            inputs = self._tokenizer.pad(pairs, return_tensors="pt").to(self._model.device)
            rows = self._model(**inputs).logits.float().softmax(-1).tolist()
        if not all(math.isfinite(value) for row in rows for value in row):
            raise ArithmeticError("its probabilities overflowed")
        return [
            Entailment(
                *(sum(p for p, role in zip(row, self._roles, strict=True) if role == r) for r in range(3))
            )
            for row in rows
        ]


def _role(label: str) -> int:
    """The label's place in `Entailment`. A two-label model's "not entailment" is neutral."""
    return 0 if label.lower().startswith("entail") else 2 if label.lower().startswith("contradict") else 1
