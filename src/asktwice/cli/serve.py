"""`asktwice serve`, and its options from a TOML file and the environment."""

import os
import signal
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from asktwice.cli.options import with_settings
from asktwice.core.decoding import decode
from asktwice.core.errors import InputError

# Not plain ASKTWICE_: Kubernetes sets ASKTWICE_PORT to an address for a service of that name.
PREFIX = "ASKTWICE_SERVE_"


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


@with_settings
def command(
    settings: Any,
    host: Annotated[str, typer.Option(help="Any but loopback needs ASKTWICE_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    store: Annotated[Path | None, typer.Option(help="Keep assessments here, for experts to mark.")] = None,
    on_review: Annotated[
        str | None,
        typer.Option(
            help="annotate, warn, mark, revise or withhold: what a doubted answer's text becomes. "
            "Default: warn, or annotate with --proxy"
        ),
    ] = None,
    audit: Annotated[
        float | None, typer.Option(help="Chance that a stored answer is drawn for audit. Default: 0.1")
    ] = None,
    queue: Annotated[int, typer.Option(help="Requests that may wait; more get 429.")] = 256,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A name by which clients reach this service. Repeatable.")
    ] = None,
    proxy: Annotated[
        bool,
        typer.Option(
            help="Pass your application's requests on to --base-url unchanged, and check the replies."
        ),
    ] = False,
    revise: Annotated[bool, typer.Option(help="Try a revision before marking or withholding.")] = False,
    let_through: Annotated[
        str,
        typer.Option(help="nothing, tool-calls or tool-calls-and-media: what withhold passes on unchecked."),
    ] = "tool-calls",
    check_timeout: Annotated[
        float | None,
        typer.Option(help="Seconds after which a reply counts as unchecked, even if its check is going on."),
    ] = None,
    prompt_price: Annotated[
        float | None, typer.Option(help="Of a million prompt tokens of the checks.")
    ] = None,
    completion_price: Annotated[float | None, typer.Option(help="Of a million completion tokens.")] = None,
    trace: Annotated[bool, typer.Option(help="Export OpenTelemetry spans, which hold no text.")] = False,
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
    from asktwice.cli.terminal import warn
    from asktwice.models.names import shareable_name
    from asktwice.service import ServiceOptions, serve

    given = {"on_review": on_review, "check_timeout": check_timeout}
    options = ServiceOptions(
        host=host,
        port=port,
        store=store,
        audit=audit,
        queue=queue,
        allow_hosts=tuple(allow_host or ()),
        proxy=proxy,
        revise=revise,
        let_through=let_through,
        prompt_price=prompt_price,
        completion_price=completion_price,
        trace=trace,
        **{name: value for name, value in given.items() if value is not None},
    )
    if proxy:
        settings = _checker_alone(settings)

    def announce(address: str) -> None:
        name = shareable_name(settings.model)
        if proxy:
            name = f"a proxy, checked by {assessor.checker_name},"
        warn(f"Serving {name} at {address} (base URL for OpenAI clients: {address}/v1)")
        warn(f"Assessments are kept in {store}." if store else "Nothing is stored.")
        if store and options.review_access == "shut":
            warn("The review queue is shut. Set ASKTWICE_REVIEW_KEY to open it to reviewers.")
        if settings.policy is None:
            warn("Decisions are uncalibrated: no --policy bounds the error among accepted answers.")

    # uvicorn raises SIGTERM again once it has drained. That is a clean stop, not a death.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    assessor = Assessor.from_settings(settings)
    try:
        serve(assessor, options, announce)
    finally:
        assessor.close()


def _checker_alone(settings: Any) -> Any:
    """A proxy writes no answer, so a model that is given to it is its checker."""
    if "model" not in settings.model_fields_set or settings.checker or settings.verifiers:
        return settings
    return settings if settings.model == "none" else settings.model_copy(update={"checker": settings.model})
