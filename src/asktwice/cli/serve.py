"""`serve`, and its options from a TOML file and the environment."""

import os
import signal
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from asktwice.cli.options import SETTINGS, Flags, Given, with_flags
from asktwice.cli.terminal import warn
from asktwice.core.decoding import decode
from asktwice.core.errors import InputError

# Not plain ASKTWICE_: Kubernetes sets ASKTWICE_PORT to an address for a service of that name.
PREFIX = "ASKTWICE_SERVE_"

_SERVICE: Flags = {
    "Options": {
        "--host": (str, "Any but loopback needs ASKTWICE_API_KEY. Default: 127.0.0.1"),
        "--port": (int, "0 takes a free one. Default: 8000"),
        "--store": (Path, "Keep assessments here, for experts to mark."),
        "--on-review": (
            str,
            "annotate, warn, mark, revise or withhold: what a doubted answer's text becomes. "
            "Default: warn, or annotate with --proxy",
        ),
        "--audit": (float, "Chance that a stored answer is drawn for audit. Default: 0.1"),
        "--queue": (int, "Requests that may wait; more get 429. Default: 256"),
        "--allow-host": (list[str], "A name by which clients reach this service. Repeatable."),
        "--proxy/--no-proxy": (
            bool,
            "Pass your application's requests on to --base-url unchanged, and check the replies.",
        ),
        "--revise/--no-revise": (bool, "Try a revision before marking or withholding."),
        "--let-through": (
            str,
            "What withhold passes on unchecked: nothing, tool-calls (the default) or tool-calls-and-media.",
        ),
        "--check-timeout": (
            float,
            "Seconds until a reply counts as unchecked. Default: up to 300 with --proxy.",
        ),
        "--prompt-price": (float, "Of a million prompt tokens of the checks."),
        "--completion-price": (float, "Of a million completion tokens."),
        "--trace/--no-trace": (bool, "Export OpenTelemetry spans, which hold no text."),
    }
}


def load_defaults(context: typer.Context, file: Path | None) -> None:
    """A flag outranks a variable, and that the file. Each is named as its flag is."""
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


@with_flags(service=_SERVICE, settings=SETTINGS)
def serve(
    service: Given,
    settings: Given,
    config: Annotated[
        Path | None,
        typer.Option(
            help=f"A TOML file of these options. Each can also be a variable, such as {PREFIX}PORT.",
            envvar=f"{PREFIX}CONFIG",
            callback=load_defaults,
            is_eager=True,
        ),
    ] = None,
) -> None:
    """Serve an OpenAI-compatible guard and the review page.

    Without --store no question is written to disk or log.
    """
    from asktwice.assessor import Assessor
    from asktwice.models.names import shareable_name
    from asktwice.service import ServiceOptions, serve

    options = ServiceOptions(**service)
    if options.proxy and settings.get("model", "none") != "none" and "verifiers" not in settings:
        # A proxy writes no answer, so a model that is given to it is its checker.
        settings["checker"] = settings.get("checker") or settings["model"]

    def announce(address: str) -> None:
        name = shareable_name(assessor.settings.model)
        if options.proxy:
            name = f"a proxy, checked by {assessor.tools.names.of_sources},"
        warn(f"Serving {name} at {address} (base URL for OpenAI clients: {address}/v1)")
        warn(f"Assessments are kept in {options.store}." if options.store else "Nothing is stored.")
        if options.store and options.review_access == "shut":
            warn("The review queue is shut. Set ASKTWICE_REVIEW_KEY to open it to reviewers.")
        if assessor.policy is None:
            warn("Decisions are uncalibrated: no --policy bounds the error among accepted answers.")

    # uvicorn raises SIGTERM again once it has drained. That is a clean stop, not a death.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with Assessor(**settings) as assessor:
        serve(assessor, options, announce)
