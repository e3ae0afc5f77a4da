"""A model's chat template, rendered as transformers renders it, which takes seconds to import."""

import json
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class _Generation(Extension):
    """The tag that marks a reply for training. It leaves the text as it is."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def compiled_template(source: str) -> Callable[..., str]:
    """Sandboxed, since a template comes with a downloaded model."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
    )
    environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
    return partial(
        environment.from_string(source).render, raise_exception=_refuse, tools=None, documents=None
    )
