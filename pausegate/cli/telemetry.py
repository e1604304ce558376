"""Logs and traces of the processes that Pausegate starts itself. A host app keeps its own."""

import logging
import os

from pythonjsonlogger.json import JsonFormatter
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig

_OTLP = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


def start_logging(as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_add_run_id)
    handler.setFormatter(
        JsonFormatter(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger"},
            timestamp=True,
        )
        if as_json
        else logging.Formatter(
            "%(asctime)s %(levelname)s %(name)s: %(message)s %(run_id)s", defaults={"run_id": ""}
        )
    )
    logging.basicConfig(handlers=[handler])
    logging.getLogger("pausegate").setLevel(logging.INFO)
    # Else the SDK's core writes lines of its own kind.
    core = LoggingConfig(
        LoggingConfig.default.filter, LogForwardingConfig(logging.getLogger("temporalio.core"))
    )
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=core)))


def _add_run_id(record: logging.LogRecord) -> bool:
    """Temporal's own lines name the workflow, whose id is the run's."""
    if about := getattr(record, "temporal_workflow", None) or getattr(record, "temporal_activity", None):
        record.run_id = about.get("workflow_id")
    return True


def start_tracing(service: str) -> None:
    if any(map(os.environ.get, _OTLP)):
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        os.environ.setdefault("OTEL_SERVICE_NAME", service)
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
