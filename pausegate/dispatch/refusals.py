"""Some receivers answer 200, and say in the body that they have refused."""

from pausegate.connections.store import Stored
from pausegate.dispatch.sender import Attempt, Verdict, as_problem
from pausegate.interpreter.expressions import as_text
from pausegate.interpreter.idempotency import value_at


def read_refusal(attempt: Attempt, stored: Stored | None, is_write: bool) -> None:
    """Corrects the attempt's verdict and problem."""
    connection = stored.connection if stored else None
    if not (connection and connection.error_path and attempt.verdict is Verdict.APPLIED):
        return
    if is_write and attempt.status != 204 and not isinstance(attempt.response, dict | list):
        attempt.verdict, attempt.problem = Verdict.UNKNOWN, "the answer is not JSON, and may be a refusal"
    elif error := value_at(attempt.response, connection.error_path):
        attempt.verdict = (
            Verdict.UNKNOWN if is_write and error in connection.unknown_errors else Verdict.NOT_APPLIED
        )
        attempt.problem = as_problem(f"the receiver answered: {as_text(error)}")
