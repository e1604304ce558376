import secrets

import pytest

from tests.rig.notices import notify


@pytest.fixture
def topic():
    """Keeps a test's notices apart from the others on the shared stack."""
    return secrets.token_hex(4)


def page(api, user, topic, **query):
    return api.get(user, "/notifications", type=topic, **query).data


def titles(found):
    return [entry["title"] for entry in found["notifications"]]


def test_the_inbox_shows_the_callers_own_notifications_only(stack, api, topic):
    notify(stack, "clerk", title="Order", message="3 items", topic=topic, action_url="/orders/3")

    entry = api.get("clerk", "/notifications").data["notifications"][0]
    shown = {"type": topic, "title": "Order", "body": "3 items", "read": False, "actionUrl": "/orders/3"}
    assert entry == shown | {"id": entry["id"], "createdAt": entry["createdAt"]}
    for other in ("admin", stack.add_key("inbox-reader")):
        assert page(api, other, topic) == {"notifications": [], "unreadCount": 0, "hasMore": False}
        assert api.get(other, "/notifications", cursor=entry["id"]).refusal == (400, "VALIDATION_FAILED")


def test_pages_run_from_newest_to_oldest_through_read_and_unread(stack, api, topic):
    for title in "abcde":
        notify(stack, "clerk", title=title, topic=topic)
    ids = [entry["id"] for entry in page(api, "clerk", topic)["notifications"]]
    api.post("clerk", "/notifications/read", {"ids": ids[1::2]})

    first = page(api, "clerk", topic, limit=3)
    notify(stack, "clerk", title="f", topic=topic)
    second = page(api, "clerk", topic, limit=3, cursor=first["nextCursor"])

    assert (titles(first), first["unreadCount"], first["hasMore"]) == (["e", "d", "c"], 3, True)
    assert (titles(second), second["unreadCount"], second["hasMore"]) == (["b", "a"], 4, False)
    assert titles(page(api, "clerk", topic, read=True, limit=10**30)) == ["d", "b"]
    assert titles(page(api, "clerk", topic, read=False)) == ["f", "e", "c", "a"]


def test_marking_as_read_touches_only_the_callers_copy(stack, api, topic):
    for _ in range(2):
        notify(stack, "position:finance", topic=topic)
    chosen = {"ids": [page(api, "clerk", topic)["notifications"][0]["id"], "unknown"]}

    assert api.post("outsider", "/notifications/read", chosen).data["readCount"] == 0
    assert api.post("clerk", "/notifications/read", {"ids": []}).data["readCount"] == 0
    assert api.post("clerk", "/notifications/read", chosen).data == {"success": True, "readCount": 1}
    assert api.post("clerk", "/notifications/read", chosen).data["readCount"] == 0

    unread = api.get("clerk", "/notifications").data["unreadCount"]
    assert api.post("clerk", "/notifications/read/all").data["readCount"] == unread > 0
    assert api.get("clerk", "/notifications").data["unreadCount"] == 0
    assert page(api, "controller", topic)["unreadCount"] == 2


def test_a_bad_query_or_body_names_its_field(api):
    replies = {
        "limit": api.get("clerk", "/notifications", limit=0),
        "read": api.get("clerk", "/notifications", read="perhaps"),
        "ids": api.post("clerk", "/notifications/read", {"ids": ["x"] * 1001}),
    }

    for field, reply in replies.items():
        assert (reply.status, reply.error["details"]["fields"][0]["field"]) == (400, field)


def test_discovery_lists_the_inbox(api):
    assert api.get(None, "/discovery").body["routes"]["notifications"] == "/api/v1/notifications"
