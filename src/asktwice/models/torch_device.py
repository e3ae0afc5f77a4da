"""Loads models with transformers, on the best device and in its fast precision."""

import os
import re
from pathlib import Path
from typing import Any

from asktwice.core.errors import ModelError
from asktwice.models.compute import best_device

_CLASSIFIER = "AutoModelForSequenceClassification"
# Only CUDA's has a type of its own. These are the words of MPS and of the CPU's allocator.
_NO_MEMORY = re.compile("out of memory|Invalid buffer size|can't allocate memory")


def fast_dtype() -> str:
    """Half precision where the hardware has it. Elsewhere it is emulated, and slower than float32."""
    import torch

    device = best_device()
    if device == "cpu":
        return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
    return "bfloat16" if device == "cuda" and torch.cuda.is_bf16_supported(False) else "float16"


def is_out_of_memory(error: RuntimeError) -> bool:
    import torch

    return isinstance(error, torch.OutOfMemoryError) or bool(_NO_MEMORY.search(str(error)))


def chat_class(name: str, folder: Path) -> str:
    """The class of transformers that loads this model to write text. It reads config.json alone."""
    from transformers.models.auto import modeling_auto

    model_type = load_pretrained("AutoConfig", name, folder).model_type
    if model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return "AutoModelForCausalLM"
    if model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        return "AutoModelForImageTextToText"
    raise ModelError(f"{name} is not a chat model: transformers cannot write text with a {model_type} model.")


def load_chat_model(name: str, folder: Path, dtype: str) -> Any:
    """On the best device. A `dtype` of "auto" is the one that the model was published in."""
    config = load_pretrained("AutoConfig", name, folder)
    # Gemma's activations overflow float16.
    if (
        "gemma" in config.model_type
        and str(config.dtype if dtype == "auto" else dtype).removeprefix("torch.") == "float16"
    ):
        dtype = "bfloat16" if best_device() == "mps" or fast_dtype() == "bfloat16" else "float32"
    return on_device(name, load_pretrained(chat_class(name, folder), name, folder, dtype=dtype))


def load_classifier(name: str, folder: Path) -> Any:
    """On the best device, in its fast precision."""
    import torch

    if best_device() == "cpu":
        # torch keeps megabytes of kernels for each shape of batch, and batches seldom have the same shape.
        for cache in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
            os.environ.setdefault(cache, "32")
        if load_pretrained("AutoConfig", name, folder).model_type == "deberta-v2":
            return skip_unread_work(_with_words_on_disk(name, folder, getattr(torch, fast_dtype())))
    return on_device(name, load_pretrained(_CLASSIFIER, name, folder, dtype=fast_dtype()))


def on_device(name: str, model: Any) -> Any:
    try:
        return model.to(best_device()).eval()
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
    way_out = ', or set CUDA_VISIBLE_DEVICES="" to run on the CPU' if best_device() == "cuda" else ""
    raise ModelError(f"{name} does not fit in the GPU's free memory. Use a smaller model{way_out}.")


def _with_words_on_disk(name: str, folder: Path, dtype: Any) -> Any:
    """Word embeddings are most of a DeBERTa-v3, and few are ever used: a row is converted as it is looked up.

    Some other architectures take their precision from their embeddings, and would fail.
    """
    model = load_pretrained(_CLASSIFIER, name, folder)
    words = model.get_input_embeddings()
    words.register_forward_hook(lambda _module, _tokens, rows: rows.to(dtype))
    for weights in model.parameters():
        if weights is not words.weight:
            weights.data = weights.data.to(dtype)
    # A second, unread mapping of the file lets go of the first, whose pages were just read.
    words.weight = load_pretrained(_CLASSIFIER, name, folder).get_input_embeddings().weight
    return model.eval()


def load_pretrained(auto_class: str, name: str, folder: Path, **options: Any) -> Any:
    """`transformers.<auto_class>.from_pretrained`, quietly, and never running a model's own code."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=False, **options)
    # Each file format's library has errors of its own.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"Could not load the model {name}: {cause}") from None


def skip_unread_work(model: Any) -> Any:
    """Spares a DeBERTa-v3 classifier the work whose results it never reads. Only rounding can differ."""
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
