"""Keeps large payloads in SQL by content hash, well clear of Temporal's size limits."""

import hashlib
from collections.abc import Sequence
from typing import Self

from sqlalchemy import select
from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter, PayloadCodec, SerializationContext, WithSerializationContext

from pausegate.runs.turns import RUN_METADATA
from pausegate.store.database import Database, insert
from pausegate.store.tables import blobs

LARGEST_INLINE = 32 * 1024
REFERENCE = b"text/pausegate-blob"


class LargePayloadCodec(PayloadCodec, WithSerializationContext):
    def __init__(self, database: Database, outer: PayloadCodec | None) -> None:
        self.outer = outer
        self._database = database

    def with_context(self, context: SerializationContext) -> Self:
        outer = self.outer
        return (
            type(self)(self._database, outer.with_context(context))
            if isinstance(outer, WithSerializationContext)
            else self
        )

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        stored = [
            await self._store(payload)
            if RUN_METADATA in payload.metadata and len(payload.data) > LARGEST_INLINE
            else payload
            for payload in payloads
        ]
        return await self.outer.encode(stored) if self.outer else stored

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        payloads = await self.outer.decode(payloads) if self.outer else payloads
        return [
            await self._fetch(payload) if payload.metadata.get("encoding") == REFERENCE else payload
            for payload in payloads
        ]

    async def _store(self, payload: Payload) -> Payload:
        run_id, sha256 = payload.metadata[RUN_METADATA], hashlib.sha256(payload.data).hexdigest()
        async with self._database.transaction() as connection:
            row = {"run_id": run_id.decode(), "sha256": sha256, "content": payload.data}
            await connection.execute(insert(connection, blobs).on_conflict_do_nothing(), row)
        return Payload(metadata={"encoding": REFERENCE, RUN_METADATA: run_id}, data=sha256.encode())

    async def _fetch(self, reference: Payload) -> Payload:
        run_id, sha256 = _printable(reference.metadata.get(RUN_METADATA, b"")), _printable(reference.data)
        async with self._database.read() as connection:
            content = await connection.scalar(select(blobs.c.content).filter_by(run_id=run_id, sha256=sha256))
        # Anyone can signal a reference to nothing. Raising here would block the run's every task.
        return reference if content is None else Payload(metadata={"encoding": b"json/plain"}, data=content)


def is_only_codec(converter: DataConverter) -> bool:
    codec = converter.payload_codec
    return isinstance(codec, LargePayloadCodec) and not (codec.outer or converter.external_storage)


def _printable(data: bytes) -> str:
    return data[:128].decode("ascii", "replace").replace("\0", "")
