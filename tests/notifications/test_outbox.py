from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import update
from standardwebhooks.webhooks import Webhook

from pausegate.notifications.outbox import MAX_ATTEMPTS
from pausegate.store.tables import outbox
from tests.rig.mail import MailServer
from tests.rig.notices import notify
from tests.rig.processes import eventually, start_all
from tests.rig.stack import USERS

SECRET = "whsec_" + "c2VjcmV0" * 4


@pytest.fixture
def new_mail_server(tmp_path):
    with ExitStack() as cleanup:
        yield lambda tls=None: cleanup.enter_context(closing(MailServer(tmp_path, tls)))


def mail_to(url):
    return {"PAUSEGATE_SMTP_URL": url, "PAUSEGATE_MAIL_FROM": "Flows <flows@example.test>"}


def webhook_to(receiver):
    return {"PAUSEGATE_NOTIFY_WEBHOOK_URL": f"{receiver.url}/hook", "PAUSEGATE_NOTIFY_WEBHOOK_SECRET": SECRET}


def queued(stack, channel):
    return stack.sql("SELECT * FROM pausegate_outbox WHERE channel = :channel", channel=channel)


def make_due(stack, ago=timedelta(0), **values):
    stack.transact(lambda sql: sql.execute(update(outbox).values(due_at=datetime.now(UTC) - ago, **values)))


@pytest.mark.parametrize(("scheme", "tls"), [("smtp", "starttls"), ("smtps", "implicit")])
def test_mail_goes_over_tls_and_a_users_text_stays_text(new_stack, new_mail_server, scheme, tls):
    stack, server = new_stack(), new_mail_server(tls)
    title = "Größe =?utf-8?q?a=0ABcc:_b?=\r\nBcc: other@example.test " + "long " * 40 + "end"
    text = "<b>one</b>\n.\nRCPT TO:<other@example.test>"
    notify(stack, "starter", "clerk", title=title, message=text, action_url="/a", channels=["email"])

    stack.new_worker(
        **mail_to(f"{scheme}://me:p%40ss@{server.address}"), SSL_CERT_FILE=server.ca_file
    ).start()
    eventually(lambda: not queued(stack, "email"))

    [mail] = server.mails
    assert server.logins == [("me", "p@ss")]
    assert mail.recipients == ["starter@example.test"]
    assert (mail.message["from"], mail.message["bcc"]) == ("Flows <flows@example.test>", None)
    assert mail.message["subject"] == title.replace("\r\n", " ")
    assert (mail.message.get_content_type(), mail.message.get_content()) == ("text/plain", f"{text}\n\n/a\n")


@pytest.mark.parametrize(("tls", "words"), [(None, "STARTTLS"), ("starttls", "CERTIFICATE_VERIFY_FAILED")])
def test_a_server_without_trusted_tls_gets_neither_password_nor_mail(new_stack, new_mail_server, tls, words):
    stack, server = new_stack(), new_mail_server(tls)
    notify(stack, "starter", channels=["email"])

    worker = stack.new_worker(**mail_to(f"smtp://me:hush@{server.address}")).start()

    assert words in eventually(lambda: queued(stack, "email")[0].problem)
    assert server.logins == server.mails == []
    assert "hush" not in worker.log.read_text()


def test_a_refused_delivery_is_repeated_under_the_same_id(new_stack, new_mail_server, receiver):
    stack, server = new_stack(), new_mail_server()
    server.script, receiver.script = ["451 Later"], [(307, {"location": "/elsewhere"}, b"")]
    notify(stack, "starter", channels=["email"], topic="order", payload={"total": Decimal("0.10")})

    stack.new_worker(**mail_to(f"smtp://{server.address}?tls=off"), **webhook_to(receiver)).start()
    eventually(lambda: not queued(stack, "email") and not queued(stack, "webhook"))

    first, second = (mail.message["message-id"] for mail in server.mails)
    assert first == second is not None
    assert [call.path for call in receiver.calls] == ["/hook", "/hook"]
    for call in receiver.calls:
        data = Webhook(SECRET).verify(call.body, call.headers)["data"]
        assert data["id"] == call.headers["webhook-id"] == receiver.calls[0].headers["webhook-id"]
        assert data["recipients"] == [{"id": "starter", "email": "starter@example.test"}]
        assert data["topic"] == "order"
        assert b'"payload":{"total":0.10}' in call.body


def test_a_hung_webhook_holds_up_no_mail_and_outlives_a_killed_worker(new_stack, new_mail_server, receiver):
    stack, server = new_stack(), new_mail_server()
    receiver.gate.clear()
    notify(stack, "clerk")
    worker = stack.new_worker(**mail_to(f"smtp://{server.address}?tls=off"), **webhook_to(receiver)).start()
    eventually(lambda: receiver.calls)

    notify(stack, "starter", channels=["email"])
    eventually(lambda: not queued(stack, "email"))
    assert [row.problem for row in queued(stack, "webhook")] == [None, None]
    worker.kill()
    receiver.gate.set()
    make_due(stack)  # as when the lease has run out
    worker.start()
    eventually(lambda: not queued(stack, "webhook"))

    hung, *later = (call.headers["webhook-id"] for call in receiver.calls)
    assert hung in later
    assert (len(set(later)), len(server.mails)) == (2, 1)


def test_several_workers_share_the_queue_without_repeats(new_stack, receiver):
    stack = new_stack(**webhook_to(receiver))
    start_all(stack.new_worker(), stack.new_worker())

    for number in range(40):
        notify(stack, "clerk", title=str(number))
    eventually(lambda: not queued(stack, "webhook"))

    assert sorted(int(call.json["data"]["title"]) for call in receiver.calls) == list(range(40))


def test_the_last_failed_attempt_is_logged_and_a_leaver_gets_no_mail(new_stack, new_mail_server, receiver):
    stack, server = new_stack(), new_mail_server()
    receiver.script = [500]
    notify(stack, "starter", channels=["email"])
    stack.set_users([user for user in USERS if user["id"] != "starter"])
    make_due(stack, attempts=MAX_ATTEMPTS - 1)

    worker = stack.new_worker(**mail_to(f"smtp://{server.address}?tls=off"), **webhook_to(receiver)).start()
    eventually(lambda: not queued(stack, "email") and not queued(stack, "webhook"))

    [call] = receiver.calls
    assert (
        f"Gave up on webhook {call.headers['webhook-id']} after 35 attempts: HTTP 500"
        in worker.log.read_text()
    )
    assert server.mails == []


def test_a_worker_without_a_channel_leaves_its_queue_to_others_for_a_day(new_stack):
    stack = new_stack()
    notify(stack, "starter", channels=["email"])
    make_due(stack, ago=timedelta(hours=25))
    notify(stack, "starter", channels=["email"])

    worker = stack.new_worker().start()

    eventually(lambda: "Dropped 1 queued for email" in worker.log.read_text())
    assert [row.attempts for row in queued(stack, "email")] == [0]
    assert worker.stop() == 0


def test_delivery_goes_on_after_a_store_outage(postgres, new_stack, receiver, request):
    if not postgres:
        pytest.skip("only PostgreSQL has a server to stop: run with --database postgres")
    server = type(postgres)().start()
    request.addfinalizer(server.remove)
    stack = new_stack(database_url=server.new_database(), **webhook_to(receiver))
    receiver.gate.clear()
    notify(stack, "clerk")
    worker = stack.new_worker().start()
    eventually(lambda: receiver.calls)

    server.crash()
    receiver.gate.set()
    eventually(lambda: worker.log.read_text().count("The store is unavailable") >= 4)
    server.start()
    make_due(stack)

    eventually(lambda: not queued(stack, "webhook"))
    assert len(receiver.calls) == 2
