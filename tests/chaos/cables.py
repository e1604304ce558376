"""A loopback proxy whose connections can be cut."""

import asyncio
from contextlib import closing, suppress


class Cable:
    def __init__(self, target_port):
        self._target_port, self._ends = target_port, set()

    async def start(self):
        self.server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.port = self.server.sockets[0].getsockname()[1]
        return self

    def cut(self):
        for end in self._ends:
            end.transport.abort()

    async def _join(self, near_reader, near_writer):
        with closing(near_writer), suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
            await asyncio.gather(self._carry(near_reader, far_writer), self._carry(far_reader, near_writer))

    async def _carry(self, reader, writer):
        self._ends.add(writer)
        with closing(writer), suppress(OSError):
            while (data := await reader.read(2**16)) and not writer.is_closing():
                writer.write(data)
        self._ends.discard(writer)
