"""The contract between the outbox and a channel that leaves the installation."""

from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import RowMapping


@dataclass(frozen=True)
class Parcel:
    """`id` is the same on every attempt. `addresses` are the recipients' as the directory has them now."""

    id: str
    attempt: int
    user_id: str | None
    notification: RowMapping
    addresses: dict[str, str | None]


class Undelivered(Exception):
    """The other side said no."""


class Carrier(Protocol):
    async def carry(self, parcel: Parcel) -> None:
        """Makes one attempt. Any exception asks for another; its message is logged, so it holds no secret."""
