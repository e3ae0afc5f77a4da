"""DeBERTa-v3 in transformers, for CUDA."""

from collections.abc import Sequence

import torch
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from asktwice.models.compute import best_device
from asktwice.models.encoder import CLASSES, Row, Scores, Weights
from asktwice.models.torch_device import fast_dtype, is_out_of_memory, on_device


class TorchNetwork:
    def __init__(self, weights: Weights) -> None:
        self.batch_tokens = 16_384
        config = DebertaV2Config.from_dict(weights.config | {"id2label": dict(enumerate(CLASSES))})
        model = DebertaV2ForSequenceClassification(config)
        model.words = torch.nn.Linear(config.hidden_size, 1)
        for name, parameter in model.named_parameters():
            parameter.data = torch.from_numpy(weights[name])
        self._model = on_device(weights.settings.base, model)
        self._device = best_device()
        # As in training.
        self._is_mixed = self._device == "cuda" and fast_dtype() == "bfloat16"

    def score(self, rows: Sequence[Row]) -> list[Scores]:
        """A batch that does not fit in memory is halved, and so are later ones."""
        try:
            return self._score(rows)
        except RuntimeError as error:
            if len(rows) == 1 or not is_out_of_memory(error):
                raise
        self.batch_tokens = sum(len(row.ids) for row in rows) // 2
        return self.score(rows[: len(rows) // 2]) + self.score(rows[len(rows) // 2 :])

    def _score(self, rows: Sequence[Row]) -> list[Scores]:
        width = -(-max(len(row.ids) for row in rows) // 8) * 8
        ids = torch.tensor([row.ids + [0] * (width - len(row.ids)) for row in rows], device=self._device)
        with torch.inference_mode():
            with torch.autocast(self._device, torch.bfloat16, enabled=self._is_mixed):
                states = self._model.deberta(input_ids=ids, attention_mask=(ids != 0).long())[0].float()
            logits = self._model.classifier(self._model.pooler(states)).cpu().numpy()
            wrong = self._model.words(states)[..., 0].cpu().numpy()
        return [row.scores(logits[at], wrong[at, row.judged]) for at, row in enumerate(rows)]
