"""Runs the Python functions that `script` nodes name."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping
from typing import Any

from pausegate.dispatch.sender import MAX_RESPONSE_BYTES, Attempt, Verdict, as_problem
from pausegate.interpreter import values
from pausegate.interpreter.messages import ScriptCall
from pausegate.interpreter.schema import suggest

logger = logging.getLogger(__name__)

Functions = Mapping[str, Callable[[values.JsonObject], Any]]


async def run_script(functions: Functions, call: ScriptCall) -> Attempt:
    """Never raises. A plain function runs in a thread, which a timeout leaves to finish unheard."""
    if (function := functions.get(call.function)) is None:
        advice = suggest(call.function, functions) if functions else "add it to the Setup's functions"
        return Attempt(problem=f"no function '{call.function}' is registered on the worker; {advice}")
    limit = asyncio.timeout(call.timeout_ms / 1000)
    try:
        async with limit:
            result = await asyncio.to_thread(_contained, function, call.inputs)
            encoded = values.encode(await result if inspect.isawaitable(result) else result)
        if len(encoded) > MAX_RESPONSE_BYTES:
            return Attempt(problem=f"the result is larger than {MAX_RESPONSE_BYTES} bytes")
        return Attempt(Verdict.APPLIED, output={"result": values.parse(encoded)})
    except Exception as error:
        if limit.expired():
            return Attempt(problem=f"no result within {call.timeout_ms} ms")
        logger.warning("Function '%s' failed", call.function, exc_info=True)
        return Attempt(problem=as_problem(f"{type(error).__name__}: {error}"))


def _contained(function: Callable[[values.JsonObject], Any], inputs: values.JsonObject) -> Any:
    try:
        return function(inputs)
    except (SystemExit, StopIteration) as error:  # the one would end the worker, the other hang its task
        raise RuntimeError(repr(error)) from error
