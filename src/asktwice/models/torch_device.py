"""Where torch models run, and in what precision."""

from pathlib import Path
from typing import Any

from asktwice.core.errors import ModelError


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def fast_dtype() -> str:
    """Half precision where the hardware has it. Elsewhere it is emulated, and slower than float32."""
    import torch

    device = best_device()
    if device == "cpu":
        return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
    return "bfloat16" if device == "cuda" and torch.cuda.is_bf16_supported(False) else "float16"


def load_classifier(name: str, folder: Path) -> Any:
    """On the best device, in its fast precision."""
    import torch

    auto_class, dtype = "AutoModelForSequenceClassification", getattr(torch, fast_dtype())
    if best_device() != "cpu":
        return load_pretrained(auto_class, name, folder, dtype=dtype).to(best_device()).eval()
    # The word embeddings can be most of the model, and few are ever used. So they stay in their file, and a
    # row is converted when it is looked up.
    model = load_pretrained(auto_class, name, folder)
    words = model.get_input_embeddings().weight
    for module in model.modules():
        if getattr(module, "weight", None) is words:
            module.register_forward_hook(lambda _module, _tokens, rows: rows.to(dtype))
    for weights in model.parameters():
        if weights is not words:
            weights.data = weights.data.to(dtype)
    # A second, unread mapping of the file lets go of the first, whose pages were just read.
    words.data = load_pretrained(auto_class, name, folder).get_input_embeddings().weight.data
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
