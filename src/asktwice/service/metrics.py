"""What `/metrics` tells Prometheus. No label holds anything that a client wrote."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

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
