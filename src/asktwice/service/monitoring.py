"""Prometheus metrics and OpenTelemetry spans: names, counts and decisions, and nothing that anyone wrote."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asktwice.core.assessment import Assessment
from asktwice.core.errors import require_extra

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320)


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.responses = Counter("asktwice_responses", "HTTP responses", ["status"], registry=registry)
        self.assessments = Counter("asktwice_assessments", "Assessments", ["decision"], registry=registry)
        self.failures = Counter(
            "asktwice_upstream_failures", "Assessments with a failed call", registry=registry
        )
        self.unchecked = Counter("asktwice_unchecked", "Assessments that checked nothing", registry=registry)
        self.grounded = Counter(
            "asktwice_grounded", "Assessments, by whether sources were used", ["grounded"], registry=registry
        )
        self.revised = Counter("asktwice_revised", "Replies that a revision replaced", registry=registry)
        self.cancelled = Counter("asktwice_cancelled", "Requests whose client left", registry=registry)
        self.calls = Counter("asktwice_model_calls", "Model calls", registry=registry)
        self.tokens = Counter("asktwice_tokens", "Tokens", ["kind"], registry=registry)
        self.working = Gauge("asktwice_working", "Requests being assessed", registry=registry)
        self.waiting = Gauge("asktwice_waiting", "Requests in the queue", registry=registry)
        self.seconds = Histogram(
            "asktwice_assessment_seconds",
            "Time to assess, less queueing",
            buckets=_SECONDS,
            registry=registry,
        )
        for decision in ("accept", "review"):
            self.assessments.labels(decision)
        for is_grounded in ("true", "false"):
            self.grounded.labels(is_grounded)

    def count(self, assessment: Assessment) -> None:
        self.assessments.labels(assessment.decision).inc()
        self.grounded.labels(str(assessment.grounded).lower()).inc()
        self.failures.inc(assessment.error is not None)
        self.unchecked.inc(not assessment.checked)
        self.revised.inc(assessment.revised)
        self.calls.inc(assessment.usage.calls)
        self.tokens.labels("prompt").inc(assessment.usage.prompt_tokens)
        self.tokens.labels("completion").inc(assessment.usage.completion_tokens)


class Tracing:
    def __init__(self, is_on: bool) -> None:
        self._tracer = _provider().get_tracer("asktwice") if is_on else None

    @contextmanager
    def span(self, name: str, caller: Mapping[str, str] | None = None) -> Iterator[trace.Span]:
        """`caller` are the headers of a request, whose `traceparent` the span joins."""
        if self._tracer is None:
            yield trace.INVALID_SPAN
            return
        with self._tracer.start_as_current_span(
            f"asktwice.{name}",
            context=TraceContextTextMapPropagator().extract(caller) if caller else None,
            kind=trace.SpanKind.SERVER if caller else trace.SpanKind.INTERNAL,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except Exception as error:
                span.set_status(trace.StatusCode.ERROR)
                span.set_attribute("error.type", type(error).__name__)
                raise


class Traced:
    """Gives each request to the API a span. It names the route's pattern, since a path can hold any text."""

    def __init__(self, app: ASGIApp, tracing: Tracing) -> None:
        self._app, self._tracing = app, tracing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["method"] == "GET" and "/v1/" not in scope["path"]):
            return await self._app(scope, receive, send)
        with self._tracing.span("request", Headers(scope=scope)) as span:

            async def send_noted(message: Message) -> None:
                if message["type"] == "http.response.start":
                    span.set_attribute("http.route", getattr(scope.get("route"), "path", ""))
                    span.set_attribute("http.response.status_code", message["status"])
                await send(message)

            return await self._app(scope, receive, send_noted)


def attributes_of(assessment: Assessment) -> dict[str, str | int]:
    return {
        "asktwice.decision": assessment.decision,
        "asktwice.checked": assessment.checked,
        "asktwice.grounded": assessment.grounded,
        "asktwice.calibrated": assessment.calibrated,
        "asktwice.revised": assessment.revised,
        "asktwice.claims": len(assessment.claims),
        "asktwice.calls": assessment.usage.calls,
        "gen_ai.usage.input_tokens": assessment.usage.prompt_tokens,
        "gen_ai.usage.output_tokens": assessment.usage.completion_tokens,
    }


def _provider() -> trace.TracerProvider:
    """The program's own, if it has set one. Else one that exports as the OTEL_ variables say."""
    if not isinstance(own := trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return own
    require_extra("trace", "opentelemetry.sdk", "opentelemetry.exporter")
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    named = Resource.create({"service.name": "asktwice"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=named)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider
