"""CEL and `{…}` templates: pure, repeatable, and bounded in time and memory."""

from pausegate.interpreter.expressions.cel.evaluation import check_cel, evaluate, holds, is_envelope
from pausegate.interpreter.expressions.dates import moment_after
from pausegate.interpreter.expressions.errors import ExpressionError, TemplateError
from pausegate.interpreter.expressions.scope import Scope
from pausegate.interpreter.expressions.templates.escaping import render_header, render_url
from pausegate.interpreter.expressions.templates.inspection import is_constant, template_faults
from pausegate.interpreter.expressions.templates.rendering import render, render_text
from pausegate.interpreter.expressions.text import as_text

__all__ = [
    "ExpressionError",
    "Scope",
    "TemplateError",
    "as_text",
    "check_cel",
    "evaluate",
    "holds",
    "is_constant",
    "is_envelope",
    "moment_after",
    "render",
    "render_header",
    "render_text",
    "render_url",
    "template_faults",
]
