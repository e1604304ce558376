"""OpenTelemetry spans. A run's row carries the trace of whatever moved it last, through any restart."""

from contextlib import AbstractContextManager

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from pausegate.runs.run import Run

_tracer = trace.get_tracer("pausegate")
_format = TraceContextTextMapPropagator()


def current_trace() -> str | None:
    carrier: dict[str, str] = {}
    _format.inject(carrier)
    return carrier.get("traceparent")


def span_of(run: Run, name: str, **attributes: str) -> AbstractContextManager[trace.Span]:
    about = {"run_id": run.id, "flow": run.flow_name, **attributes}
    return _tracer.start_as_current_span(
        name,
        _format.extract({"traceparent": run.trace or ""}),
        attributes={f"pausegate.{key}": about[key] for key in about},
    )
