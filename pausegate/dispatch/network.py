"""Opens connections only to public addresses, and to those that the operator has allowed or named."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

import httpcore
import httpx

Network = IPv4Network | IPv6Network
_NAT64 = IPv6Network("64:ff9b::/96")


def is_allowed(host: str, allowed: Sequence[Network]) -> bool:
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        translated = ip_address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return (address.is_global and not address.is_multicast) or any(address in network for network in allowed)


def fits_name(address: str, host: str) -> bool:
    """A named host may be private. It is link-local, where clouds keep their secrets, only if it says so."""
    parsed = ip_address(address.partition("%")[0])
    return address == host or not (getattr(parsed, "ipv4_mapped", None) or parsed).is_link_local


class _GuardedBackend(httpcore.AsyncNetworkBackend):
    """Resolves once and connects to the very address that it checked."""

    def __init__(self, allowed: Sequence[Network], named_url: str | None) -> None:
        self._allowed = allowed
        named = httpx.URL(named_url or "")
        self._named = (named.host, named.port or {"http": 80, "https": 443}.get(named.scheme))
        self._backend = httpcore.AnyIOBackend()

    async def connect_tcp(
        self, host: str, port: int, *options: Any, **named: Any
    ) -> httpcore.AsyncNetworkStream:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise httpcore.ConnectError(f"{host} does not resolve: {error}") from None
        failure = httpcore.ConnectError(
            f"{host} is a private address that PAUSEGATE_ALLOWED_NETWORKS does not name"
        )
        for *_, (address, *_) in found:
            if is_allowed(str(address), self._allowed) or (
                (host, port) == self._named and fits_name(str(address), host)
            ):
                try:
                    return await self._backend.connect_tcp(str(address), port, *options, **named)
                except httpcore.ConnectError as error:
                    failure = error
        raise failure


class GuardedTransport(httpx.AsyncHTTPTransport):
    def __init__(self, allowed: Sequence[Network], tls: ssl.SSLContext, named_url: str | None = None) -> None:
        # httpx has no option for the backend, so this builds the one attribute that its transport uses.
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=tls, network_backend=_GuardedBackend(allowed, named_url)
        )
