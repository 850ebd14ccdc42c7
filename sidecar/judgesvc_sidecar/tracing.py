"""One OpenTelemetry span per request, when an exporter is configured."""

import asyncio
import logging
import os

from aiohttp import web
from aiohttp.typedefs import Handler


def trace_if_configured(app: web.Application, handler: Handler) -> Handler:
    """Wrap the handler in a server span under the caller's `traceparent`. Spans hold no text."""
    if not os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        return handler
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace import SpanKind
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
    except ImportError:
        logging.getLogger("judgesvc_sidecar").warning(
            "OTEL_EXPORTER_OTLP_ENDPOINT is set, but tracing needs `pip install 'judgesvc[otel]'`"
        )
        return handler

    name = os.environ.get("OTEL_SERVICE_NAME", "judgesvc-sidecar")
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    app.on_cleanup.append(lambda _: asyncio.to_thread(provider.shutdown))
    tracer = provider.get_tracer("judgesvc_sidecar")
    propagator = TraceContextTextMapPropagator()

    async def traced(request: web.Request) -> web.StreamResponse:
        with tracer.start_as_current_span(
            "POST /v1/judge",
            context=propagator.extract(request.headers),
            kind=SpanKind.SERVER,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            response = await handler(request)
            span.set_attribute("http.response.status_code", response.status)
            return response

    return traced
