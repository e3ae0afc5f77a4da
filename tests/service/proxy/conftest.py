import contextlib

import pytest

from tests.service.proxy.application import RIGHT, Application, proxy


@pytest.fixture(scope="module")
def application():
    with Application(RIGHT) as running:
        yield running


@pytest.fixture(scope="module")
def guarded(application):
    """Gives the proxy with these options. Each is started once for the module."""
    started = {}
    with contextlib.ExitStack() as stack:

        def with_options(on_review="annotate", **options):
            key = (on_review, *options.items())
            if key not in started:
                started[key] = stack.enter_context(proxy(application, on_review=on_review, **options))
            return started[key]

        yield with_options


@pytest.fixture(
    params=[f"{api}{how}" for api in ("chat", "azure", "responses", "messages") for how in ("", " stream")]
)
def way(request):
    """Keywords for `ask`."""
    return {"api": request.param.split()[0], "stream": "stream" in request.param}
