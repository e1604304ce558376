import asyncio
from contextlib import closing

import pytest

from pausegate.notifications.inbox import list_notifications
from pausegate.store.database import Database
from tests.rig.notices import NOTIFIER, notice, notify
from tests.rig.stack import Stack

PEOPLE = [
    {"id": "ann", "email": "Ann@example.test", "positions": ["finance"], "roles": ["admin"]},
    {"id": "bob", "positions": ["finance"], "teams": ["night"]},
    {"id": "cy@corp", "departments": ["legal"]},
]


@pytest.fixture(scope="module")
def store(tmp_path_factory, new_database, temporal):
    """No process runs on it, and the rig's usual users have left."""
    with closing(Stack(tmp_path_factory.mktemp("store"), new_database(), temporal)) as stack:
        stack.set_users(PEOPLE)
        yield stack


@pytest.fixture(autouse=True)
def empty(store):
    for table in ("outbox", "user_inbox", "notifications"):
        store.sql(f"DELETE FROM pausegate_{table}")


def reached(store):
    return sorted(row.user_id for row in store.sql("SELECT user_id FROM pausegate_user_inbox"))


def inbox_of(store, user):
    return store.transact(list_notifications, user, None, None, 10, None).notifications


@pytest.mark.parametrize(
    ("recipients", "users"),
    [
        (["ann", " user:bob "], ["ann", "bob"]),
        (["aNN@example.test", "cy@corp"], ["ann", "cy@corp"]),
        (["position:finance", "ann", "ann"], ["ann", "bob"]),
        (["team:night", "department:legal"], ["bob", "cy@corp"]),
        (["role:admin"], ["ann"]),
        (["nobody", "stranger@example.test", "team:finance", "role:finance", "owner_of:a:b", "", ":"], []),
        (["starter", "starter@example.test", "user:root"], []),
    ],
)
def test_a_notice_reaches_each_active_user_that_it_names_once(store, recipients, users):
    assert notify(store, *recipients) == len(users)
    assert reached(store) == users


def test_an_id_that_is_sent_again_changes_nothing(store):
    assert notify(store, "ann", "bob", id="same", channels=["email"]) == 2
    queued = store.sql("SELECT * FROM pausegate_outbox")

    assert notify(store, "cy@corp", id="same", title="Other") == 2
    assert reached(store) == ["ann", "bob"]
    assert [entry.title for entry in inbox_of(store, "ann")] == ["Hello"]
    assert store.sql("SELECT * FROM pausegate_outbox") == queued


def test_simultaneous_sends_of_one_id_make_one_notification(store):
    async def send():
        database = Database(store.database_url)
        async with database.transaction() as sql:
            count = await NOTIFIER.send(sql, notice("ann", id="same"))
        await database.close()
        return count

    async def race():
        return await asyncio.gather(send(), send(), send())

    assert asyncio.run(race()) == [1, 1, 1]
    assert reached(store) == ["ann"]


def test_a_notice_is_rolled_back_with_its_transaction(store):
    async def send_and_fail(sql):
        await NOTIFIER.send(sql, notice("ann", channels=["email"]))
        raise LookupError

    with pytest.raises(LookupError):
        store.transact(send_and_fail)

    assert reached(store) == store.sql("SELECT * FROM pausegate_outbox") == []


@pytest.mark.parametrize(("channels", "mailed"), [(None, []), (["sms"], []), (["email", "email"], ["ann"])])
def test_mail_is_queued_on_request_for_directory_addresses_only(store, channels, mailed):
    notify(store, "ann", "bob", "stranger@example.test", channels=channels)

    assert reached(store) == ["ann", "bob"]
    queued = store.sql("SELECT user_id FROM pausegate_outbox WHERE channel = 'email'")
    assert [row.user_id for row in queued] == mailed


def test_no_text_or_size_makes_the_database_refuse_a_notice(store):
    text = "a\0\ud800" + "".join(map(chr, range(0x20000, 0x28000)))
    fields = ("id", "title", "message", "topic", "action_url", "severity", "source_object", "source_id")
    crowd = [f"user{number}@example.test" for number in range(40_000)]

    count = notify(store, "ann", text, f"team:{text}", *crowd, payload=[text], **dict.fromkeys(fields, text))

    [entry] = inbox_of(store, "ann")
    assert (count, entry.title[:3], entry.title[-1], len(entry.title)) == (1, "a\ufffd\ufffd", "…", 500)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://example.test/a?b=c#d", "https://example.test/a?b=c#d"),
        (" /orders/a b", "/orders/a%20b"),
        ("javascript:alert(1)", None),
        ("data:text/html,x", None),
        ("//example.test", None),
        ("/\\example.test", None),
        ("/\t/example.test", None),
        ("https://", None),
    ],
)
def test_only_a_web_address_or_a_path_is_kept_as_a_link(store, given, kept):
    notify(store, "ann", action_url=given)

    assert [entry.action_url for entry in inbox_of(store, "ann")] == [kept]
