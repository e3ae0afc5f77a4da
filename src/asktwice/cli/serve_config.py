"""The options of `serve` from a TOML file and the environment. A flag outranks both, and the file is last."""

import os
import tomllib
from pathlib import Path
from typing import Any

import typer

from asktwice.core.decoding import decode
from asktwice.core.errors import InputError

# Not plain ASKTWICE_: Kubernetes sets ASKTWICE_PORT to an address for a service of that name.
PREFIX = "ASKTWICE_SERVE_"


def load_defaults(context: typer.Context, file: Path | None) -> None:
    """A key or variable is named as its flag is: `on-review`, ASKTWICE_SERVE_ON_REVIEW."""
    options = {_key(option.opts[0]): option for option in context.command.params if option.name != "config"}
    found: dict[str, Any] = {}

    def take(place: str, key: str, value: Any, folder: Path) -> None:
        if (option := options.get(_key(key))) is None:
            hint = (
                "Keys are read from the environment alone." if "key" in key.lower() else "See serve --help."
            )
            raise InputError(f"{place} is not an option of serve. {hint}")
        values = value if isinstance(value, list) else [value]
        if any(isinstance(each, dict | list) for each in values) or (values is value and not option.multiple):
            raise InputError(f"{place} takes {'a list of values' if option.multiple else 'one value'}.")
        if "" in values:
            raise InputError(f"{place} has an empty value. Give one, or leave it out.")
        texts = [str(folder / Path(str(v)).expanduser() if option.type.name == "path" else v) for v in values]
        try:
            for text in texts:
                option.type.convert(text, option, context)
        except typer.BadParameter as error:
            raise InputError(f"{place}: {error.message}") from None
        found[str(option.name)] = texts if option.multiple else texts[0]

    for key, value in _read(file).items() if file else ():
        take(f'{file}: "{key}"', key, value, Path(str(file)).parent)
    for name, text in os.environ.items():
        key = name.removeprefix(PREFIX)
        if key not in (name, "CONFIG") and text.strip():
            is_list = _key(key) in options and options[_key(key)].multiple
            take(name, key, [each.strip() for each in text.split(",")] if is_list else text.strip(), Path())
    context.default_map = found


def _key(name: str) -> str:
    return name.lstrip("-").lower().replace("_", "-")


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(file.read_bytes()))
    except OSError as error:
        raise InputError(f"{file} cannot be read ({error.strerror}). Name another --config.") from None
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}") from None
