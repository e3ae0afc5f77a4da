"""What a model's name, such as `openai:gpt-4o`, says of it, and how much of the name may be shown."""

import re
from pathlib import Path

OWN_ADDRESS = re.compile(r"@(?=https?://)")
_BILLIONS_OF_A_LARGE_MODEL = 20
_SIZE = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", re.I)


def is_chat_name(name: str) -> bool:
    return name.partition(":")[0] in ("local", "hf", "openai")


def is_server_name(name: str) -> bool:
    return name.startswith("openai:")


def is_in_process_name(name: str) -> bool:
    return name.startswith(("local:", "hf:"))


def is_small(name: str, is_self_hosted: bool = False) -> bool:
    """By the size in its shareable name. With none there, a model that its user runs is taken for small."""
    if size := _SIZE.search(name):
        return size[2].lower() == "m" or float(size[1]) < _BILLIONS_OF_A_LARGE_MODEL
    return is_self_hosted or not is_server_name(name)


def shareable_name(name: str) -> str:
    """Without a server's address or a folder's path, which differ between machines and may be private."""
    name = OWN_ADDRESS.split(name)[0]
    scheme, colon, source = name.partition(":") if is_chat_name(name) else ("", "", name)
    folder = Path(source).expanduser()
    is_folder = source and scheme != "openai" and folder.is_dir()
    return f"{scheme}{colon}{folder.resolve().name}" if is_folder else name
