"""Optional OpenTelemetry spans, which join a caller's trace to the sidecar's. They hold no text."""

from collections.abc import Iterator
from contextlib import contextmanager

from judgesvc.config.server import TracingConfig
from judgesvc.core.errors import InvalidInput


class Tracing:
    def __init__(self, config: TracingConfig) -> None:
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import Resource
            from opentelemetry.sdk.trace import TracerProvider, export, sampling
            from opentelemetry.trace import SpanKind
            from opentelemetry.trace.propagation import tracecontext
        except ImportError:
            raise InvalidInput("tracing: install judgesvc with its `otel` extra") from None
        self._provider = TracerProvider(
            sampling.ParentBasedTraceIdRatio(config.sample_rate),
            Resource.create({"service.name": "judgesvc"}),
        )
        exporter = OTLPSpanExporter(f"{config.endpoint.rstrip('/')}/v1/traces", timeout=2)
        self._provider.add_span_processor(export.BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("judgesvc")
        self._propagator = tracecontext.TraceContextTextMapPropagator()
        self._kind = SpanKind.SERVER

    @contextmanager
    def span(self, rpc: str, traceparent: str | None) -> Iterator[str | None]:
        """Yields the trace context to pass on, if this call is sampled."""
        parent = self._propagator.extract({"traceparent": traceparent} if traceparent else {})
        name = f"judgesvc.v1.JudgeService/{rpc}"
        with self._tracer.start_span(
            name, parent, self._kind, record_exception=False, set_status_on_exception=False
        ) as span:
            ids = span.get_span_context()
            yield f"00-{ids.trace_id:032x}-{ids.span_id:016x}-01" if span.is_recording() else None

    def close(self) -> None:
        self._provider.shutdown()
