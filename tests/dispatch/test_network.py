import asyncio
from ipaddress import ip_network

import httpcore
import pytest

from pausegate.dispatch.network import fits_name, is_allowed
from pausegate.dispatch.sender import Access, Sender
from pausegate.interpreter.messages import HttpRequest


# These only classify text; nothing is connected to.
@pytest.mark.parametrize(
    "address", ["127.0.0.1", "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "0.0.0.0"]
)
def test_loopback_is_refused_in_every_spelling(address):
    assert not is_allowed(address, [])


def test_a_named_network_allows_only_its_own_addresses():
    allowed = [ip_network("127.0.0.0/30")]

    assert is_allowed("127.0.0.2", allowed)
    assert not is_allowed("127.0.0.9", allowed)


async def sent_to(url, access, monkeypatch, resolves_to):
    """The resolver is a stub, and only the test's own loopback server is ever connected to."""

    async def resolve(host, port, **_):
        return [(0, 0, 0, "", (resolves_to, port))]

    async def connect(self, host, *options, **named):
        assert host == "127.0.0.1", "the guard let it through"
        return await real_connect(self, host, *options, **named)

    real_connect = httpcore.AnyIOBackend.connect_tcp
    monkeypatch.setattr(httpcore.AnyIOBackend, "connect_tcp", connect)
    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", resolve)
    return await Sender([]).send(HttpRequest("GET", url, {}, None, 5000), access)


async def test_a_name_is_judged_by_the_address_that_it_resolves_to(receiver, monkeypatch):
    url = receiver.url.replace("127.0.0.1", "shop.example")

    assert "private address" in (await sent_to(url, Access(), monkeypatch, "127.0.0.1")).problem
    assert (
        "private address"
        in (await sent_to(url, Access("http://shop.example:1"), monkeypatch, "127.0.0.1")).problem
    )
    assert receiver.calls == []
    assert (await sent_to(url, Access(url), monkeypatch, "127.0.0.1")).status == 200


@pytest.mark.parametrize("address", ["fe80::1%lo", "169.254.7.7", "::ffff:169.254.7.7"])
def test_a_connections_host_name_may_not_stand_for_a_link_local_address(address):
    assert not fits_name(address, "shop.example")
