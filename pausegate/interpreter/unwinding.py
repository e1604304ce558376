"""Where a failure goes: the node's fault edge, a block around it, a retry, or the end of the run.

A block that takes a failure first closes everything inside it, and waits for writes in flight. A
failure that nothing takes leaves the state as it is, with the failed node next in the queue, so that
the run can later go on from there.
"""

from collections import defaultdict

from pausegate.interpreter.draft import Draft
from pausegate.interpreter.failures import Failure, FailureKind
from pausegate.interpreter.graph import Edge
from pausegate.interpreter.messages import Ending
from pausegate.interpreter.routing import leave
from pausegate.interpreter.state import At, Fork
from pausegate.interpreter.steps import log_failure, log_success
from pausegate.interpreter.visit import Visit


def fail(run: Draft, position: At | Fork, failure: Failure) -> None:
    """A fork's failure is a condition on an edge, which its node's fault edge does not cover."""
    is_error = failure.kind is FailureKind.ERROR
    if isinstance(position, At):
        if position.open and is_error:
            return interrupt(run, position, failure)
        _note(run, position, failure)
        if is_error and (edges := _fault_edges(run, position)):
            leave(run, position, edges)
            return None

    blocks = [block for block in run.ancestors(position) if isinstance(block, At)]
    handler = next((block for block in blocks if is_error and _takes_failures(run, block)), None)
    if not handler and is_error and isinstance(position, At) and _retry(run, position):
        return None
    if failure.kind is not FailureKind.REFUSAL:
        for block in blocks[: blocks.index(handler) if handler else None]:
            log_failure(run, block, failure.message)
    if not position.open:
        run.progress.queue.insert(0, position.id)
    return interrupt(run, handler, failure) if handler else _end_run(run, position, failure)


def interrupt(run: Draft, at: At, failure: Failure) -> None:
    """Close everything under `at`. It is stepped with the failure once all of that has drained."""
    at.failure = failure
    children = defaultdict(list)
    for position in run.positions.values():
        children[position.parent].append(position)
    inside, unvisited = {at.id}, list(children[at.id])
    while unvisited:
        position = unvisited.pop()
        position.closing = True
        inside.add(position.id)
        unvisited += children[position.id]
    run.withdraw(inside)


def _note(run: Draft, at: At, failure: Failure) -> None:
    if failure.kind is FailureKind.REFUSAL:
        return log_success(run, at)
    log_failure(run, at, failure.message)
    output = {} if failure.output is None else {"output": failure.output}
    run.bind("$error", {"nodeId": at.node, "message": failure.message, **output})
    return run.bind(f"{at.node}.error", failure.message)


def _fault_edges(run: Draft, at: At) -> list[Edge]:
    return [edge for edge in run.flow.edges_from[at.node] if edge.type == "fault"]


def _takes_failures(run: Draft, block: At) -> bool:
    visit = Visit(run, block)
    return visit.node.catches(visit) or bool(_fault_edges(run, block))


def _retry(run: Draft, at: At) -> bool:
    """The flow's own retry runs the failed node again, and nothing that had finished."""
    policy, progress = run.flow.error_handling, run.progress
    if policy is None or progress.has_paused or progress.retries >= policy.max_retries:
        return False
    progress.retries += 1
    run.rewind(at)
    Visit(run, at).back_off(policy, progress.retries)
    return True


def _end_run(run: Draft, position: At | Fork, failure: Failure) -> None:
    if isinstance(position, At) and position.open:
        position.failure = failure
    elif isinstance(position, At):
        run.rewind(position)
    if failure.kind is FailureKind.REFUSAL:
        run.ending = Ending("refused", error=failure.message, cause=failure.kind)
    else:
        error = f"Node '{failure.node}' failed: {failure.message}"
        run.ending = Ending(
            "failed",
            error=error,
            message=run.flow.error_message,
            cause=failure.kind,
            failed_effect=failure.effect,
        )
