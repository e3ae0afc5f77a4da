"""What transformers makes of a model's tokenizer files, kept so that later starts need not import it."""

import hashlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError

from asktwice.core.errors import ModelError
from asktwice.core.storage import cache_folder, private_folder, write_whole
from asktwice.models.torch_device import load_pretrained

_RECIPE = "tokenizer-v1"


class TokenizerFile(BaseModel):
    tokenizer: str
    """In the JSON of the tokenizers library."""
    template: str
    special_tokens: dict[str, str]
    """By the names that a template knows them by."""
    window: int
    end_tokens: set[int]


def tokenizer_file(name: str, folder: Path) -> TokenizerFile:
    """Made again when a file of the model changes, or transformers does."""
    files = sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.glob("*.*"))
    key = hashlib.sha256(ascii([str(folder), files, version("transformers")]).encode()).hexdigest()[:16]

    def path() -> Path:
        return private_folder(cache_folder() / "models") / f"{key}-{_RECIPE}.json"

    with suppress(OSError, ValidationError):
        return TokenizerFile.model_validate_json(path().read_bytes())
    made = _from_transformers(name, folder)
    # A read-only cache costs time, and no result.
    with suppress(OSError):
        write_whole(path(), made.model_dump_json())
    return made


def _from_transformers(name: str, folder: Path) -> TokenizerFile:
    tokenizer = load_pretrained("AutoTokenizer", name, folder)
    if not tokenizer.chat_template:
        raise ModelError(f"{name} is not a chat model: it has no chat template.")
    fast = tokenizer if tokenizer.is_fast else load_pretrained("TokenizersBackend", name, folder)
    config = load_pretrained("AutoConfig", name, folder).get_text_config()
    window = getattr(config, "max_position_embeddings", tokenizer.model_max_length)
    if (folder / "generation_config.json").exists():
        config = load_pretrained("GenerationConfig", name, folder)
    ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
    return TokenizerFile(
        tokenizer=fast.backend_tokenizer.to_str(),
        template=tokenizer.get_chat_template(),
        special_tokens=tokenizer.special_tokens_map,
        window=window,
        end_tokens={*ends, tokenizer.eos_token_id} - {None},
    )
