from ipaddress import ip_network

import pytest

from pausegate.dispatch.network import is_allowed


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
