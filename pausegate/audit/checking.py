"""Finding rows that were edited, removed or reordered."""

from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime

from sqlalchemy import Text, exists, select, type_coerce

from pausegate.audit.log import HASHED, hash_of
from pausegate.interpreter.values import BadValueError, JsonObject, parse, timestamp
from pausegate.store.batches import batches
from pausegate.store.database import Database, Opening
from pausegate.store.tables import audit, audit_heads

_heads = audit_heads.c


async def current_heads(database: Database) -> JsonObject:
    """To be signed and kept elsewhere: nobody can then rewrite what lies before them unnoticed."""
    chains: JsonObject = {}
    async for rows in batches(database.read, select(audit_heads), [_heads.chain]):
        chains |= {row["chain"]: {"number": row["number"], "hash": row["hash"]} for row in rows}
    return {
        "kind": "pausegate-audit-heads",
        "format": 1,
        "issuedAt": timestamp(datetime.now(UTC)),
        "chains": chains,
    }


async def faults_in_log(reading: Opening, kept_heads: Mapping[str, JsonObject]) -> AsyncIterator[str]:
    unseen = dict(kept_heads)
    # The detail is read as text, so that one which is no longer JSON is a finding and not a crash.
    columns = [audit.c[name] for name in HASHED if name != "detail"]
    query = select(
        *columns, audit.c.hash, type_coerce(audit.c.detail, Text).label("text"), _heads.number.label("head")
    )
    last = ("", 0, "")
    async for rows in batches(
        reading, query.outerjoin(audit_heads, _heads.chain == audit.c.chain), [audit.c.chain, audit.c.number]
    ):
        for row in rows:
            chain, number = row["chain"], row["number"]
            _, last_number, last_hash = last if last[0] == chain else ("", 0, "")
            place, last = f"{chain} row {number}", (chain, number, row["hash"])
            if number != last_number + 1:
                yield f"{place}: the rows after {last_number} are missing"
            elif row["previous_hash"] != last_hash:
                yield f"{place}: it does not follow the row before it"
            if not _is_intact(dict(row)):
                yield f"{place}: its content or its place was changed"
            if number > (row["head"] or 0):
                yield f"{place}: it lies beyond the chain's head"
            if unseen.get(chain) == {"number": number, "hash": row["hash"]}:
                del unseen[chain]

    its_row = exists().where(
        audit.c.chain == _heads.chain, audit.c.number == _heads.number, audit.c.hash == _heads.hash
    )
    async for rows in batches(reading, select(audit_heads).where(~its_row), [_heads.chain]):
        for row in rows:
            yield f"{row['chain']} row {row['number']}: the chain's last row is missing or was changed"
    for chain, head in unseen.items():
        yield f"{chain} row {head['number']}: it is not the row that the signed heads name"


def _is_intact(row: JsonObject) -> bool:
    try:
        return bool(hash_of(row | {"detail": parse(row["text"])}) == row["hash"])
    except BadValueError:
        return False
