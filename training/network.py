"""An NLI encoder with a low-rank adapter, a fourth class, and a head that marks wrong words."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification

RANK, SCALE = 16, 2
_ADAPTED = re.compile(r".*\.layer\.\d+\..*(?:query_proj|key_proj|value_proj|dense)")


class _Adapted(nn.Module):  # type: ignore[misc]
    def __init__(self, base: nn.Linear) -> None:
        super().__init__()
        self.base = base
        self.lora_A = nn.Linear(base.in_features, RANK, bias=False)
        self.lora_B = nn.Linear(RANK, base.out_features, bias=False)
        nn.init.zeros_(self.lora_B.weight)

    def forward(self, states: Tensor) -> Tensor:
        return self.base(states) + self.lora_B(SCALE * self.lora_A(states))


class Network(nn.Module):  # type: ignore[misc]
    """Until it is trained it answers as the NLI model does. It never uses dropout."""

    def __init__(self, base: Path, *, bfloat16: bool) -> None:
        super().__init__()
        nli = AutoModelForSequenceClassification.from_pretrained(base, dtype=torch.float32)
        nli.requires_grad_(False)
        self.deberta, self.pooler, self.bfloat16 = nli.deberta, nli.pooler, bfloat16
        for name, layer in list(self.named_modules()):
            if _ADAPTED.fullmatch(name):
                self.set_submodule(name, _Adapted(layer.bfloat16() if bfloat16 else layer))

        # "No fact" starts as a much less likely "neutral".
        order = [nli.config.label2id[name] for name in ("entailment", "neutral", "contradiction", "neutral")]
        self.classifier = nn.Linear(nli.classifier.in_features, len(order))
        self.classifier.weight.data = nli.classifier.weight[order]
        self.classifier.bias.data = nli.classifier.bias[order] - torch.tensor([0.0, 0.0, 0.0, 4.0])
        self.words = nn.Linear(nli.config.hidden_size, 1)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.to(self.device).eval()

    def forward(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """The log-probabilities of the classes, and each token's log-odds of being in a wrong word."""
        ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            states = self.deberta(input_ids=ids, attention_mask=(ids != 0).long()).last_hidden_state.float()
        return self.classifier(self.pooler(states)).log_softmax(1), self.words(states)[..., 0]

    def adapter(self) -> dict[str, Tensor]:
        """What is trained, under the names that a checker's weights file uses."""
        return {
            re.sub(r"(lora_[AB])", r"\1.default", name): weight
            for name, weight in self.named_parameters()
            if weight.requires_grad
        }

    def start_from(self, saved: Mapping[str, Tensor]) -> None:
        with torch.no_grad():
            for name, weight in self.adapter().items():
                weight.copy_(saved[name])
