"""A loopback proxy whose connections can be cut."""

import asyncio

from pausegate.cli.embedded_temporal import free_port


class _End(asyncio.Protocol):
    def __init__(self, cable, other=None):
        self.cable, self.other, self.transport = cable, other, None

    def connection_made(self, transport):
        self.transport = transport
        self.cable.ends.add(self)
        if self.other is None:
            transport.pause_reading()
            self.connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        try:
            connecting = asyncio.get_running_loop().create_connection(
                lambda: _End(self.cable, self), "127.0.0.1", self.cable.to_port
            )
            _, self.other = await connecting
        except OSError:
            return self.transport.abort()
        return (
            self.other.transport.abort() if self.transport.is_closing() else self.transport.resume_reading()
        )

    def data_received(self, data):
        if not self.other.transport.is_closing():
            self.other.transport.write(data)

    def connection_lost(self, _):
        self.cable.ends.discard(self)
        if self.other:
            self.other.transport.close()


class Cable:
    def __init__(self, to_port):
        self.port, self.to_port, self.ends = free_port(), int(to_port), set()

    async def start(self):
        self.server = await asyncio.get_running_loop().create_server(
            lambda: _End(self), "127.0.0.1", self.port
        )
        return self

    def cut(self):
        for end in list(self.ends):
            end.transport.abort()
