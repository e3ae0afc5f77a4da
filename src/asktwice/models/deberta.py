"""Spares a DeBERTa-v3 classifier the work whose results it never reads. Only rounding can differ."""

from typing import Any


def skip_unread_work(model: Any) -> Any:
    layers = model.deberta.encoder.layer
    for layer in layers:
        if layer.attention.self.relative_attention:
            _read_near_distances(layer.attention.self)
    # The classifier reads the first token alone. In a first layer, a convolution may need the others.
    if len(layers) > 1:
        layers[-1].attention.register_forward_hook(lambda _module, _inputs, out: (out[0][:, :1], *out[1:]))
    return model


def _read_near_distances(attention: Any) -> None:
    """Each layer scores every token against all 512 distances, though a short text has far fewer."""
    farthest = attention.pos_ebd_size

    def narrow(_: Any, inputs: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, Any]:
        span = attention.pos_ebd_size = min(inputs[0].shape[-2], farthest)
        return inputs, named | {"rel_embeddings": named["rel_embeddings"][farthest - span : farthest + span]}

    attention.register_forward_pre_hook(narrow, with_kwargs=True)
