import json
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass

from tests.rig.serving import QuietHandler, Server


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(Server):
    """Records every call, and ignores idempotency keys so that a duplicate shows.

    `script` holds the next answers: a status, "drop", or (status, headers, body). After it, 200.
    While `gate` is clear, calls are recorded but not answered.
    """

    def __init__(self):
        self.calls, self.script, self.gate = [], [], threading.Event()
        self.gate.set()
        receiver = self

        class Handler(QuietHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                receiver.calls.append(Call(self.command, self.path, headers, body))
                step = receiver.script.pop(0) if receiver.script else 200
                receiver.gate.wait()
                if step == "drop":
                    return
                made = json.dumps({"id": f"made-{secrets.token_hex(4)}"}).encode()
                status, headers, body = step if isinstance(step, tuple) else (step, {}, made)
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in {"content-length": len(body), **headers}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        super().__init__(Handler)

    def close(self):
        self.gate.set()
        super().close()
