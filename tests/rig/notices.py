import secrets

from pausegate.directory.people import SqlDirectory
from pausegate.notifications.notice import Notice
from pausegate.notifications.notifier import SqlNotifier

NOTIFIER = SqlNotifier(SqlDirectory())


def notice(*recipients, **fields):
    return Notice(**{"id": secrets.token_hex(8), "title": "Hello", **fields}, recipients=list(recipients))


def notify(stack, *recipients, **fields):
    """Commits a notice, and returns how many it reached."""
    return stack.transact(NOTIFIER.send, notice(*recipients, **fields))
