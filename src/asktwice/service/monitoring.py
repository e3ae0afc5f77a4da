"""Prometheus metrics and OpenTelemetry spans: names, counts and decisions, and nothing that anyone wrote."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from asktwice.core.assessment import Assessment
from asktwice.core.errors import require_extra

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320)
_ON_A_SPAN = ("decision", "checked", "grounded", "calibrated", "revised")


class Monitor:
    def __init__(self, traces: bool) -> None:
        self._tracer = _provider().get_tracer("asktwice") if traces else None
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter, gauge = partial(Counter, registry=self.registry), partial(Gauge, registry=self.registry)
        self.responses = counter("asktwice_responses", "HTTP responses", ["status"])
        self.assessments = counter("asktwice_assessments", "Assessments", ["decision"])
        self.failures = counter("asktwice_upstream_failures", "Assessments with a failed call")
        self.unchecked = counter("asktwice_unchecked", "Assessments that checked nothing")
        self.grounded = counter(
            "asktwice_grounded", "Assessments, by whether sources were used", ["grounded"]
        )
        self.revised = counter("asktwice_revised", "Replies that a revision replaced")
        self.cancelled = counter("asktwice_cancelled", "Requests whose client left")
        self.calls = counter("asktwice_model_calls", "Model calls")
        self.tokens = counter("asktwice_tokens", "Tokens", ["kind"])
        self.working = gauge("asktwice_working", "Requests being assessed")
        self.waiting = gauge("asktwice_waiting", "Requests in the queue")
        self.seconds = Histogram(
            "asktwice_assessment_seconds",
            "Time to assess, less queueing",
            buckets=_SECONDS,
            registry=self.registry,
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


def attributes_of(assessment: Assessment) -> dict[str, str | int]:
    return {
        **{f"asktwice.{name}": getattr(assessment, name) for name in _ON_A_SPAN},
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
