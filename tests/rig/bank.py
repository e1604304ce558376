"""A receiver that keeps what it is sent, with the habits that make exactly-once hard."""

import json
import threading
import time
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from tests.rig.serving import QuietHandler, Server


class Bank(Server):
    """POST makes a payment. GET `?ref=` finds those whose body has that `ref`.

    `remembers`: for how many seconds it honours a key. `answers`: "at once", "never" (it commits, and
    drops the connection) or "slowly". `stalls`: where its first POST waits for `gate`: "before" it is
    looked at, and is then lost, or "after" it has committed.
    """

    def __init__(self, remembers=0, answers="at once", stalls=None):
        self.remembers, self.answers, self.stalls = remembers, answers, stalls
        self.payments, self.posts, self.keys = [], [], {}
        self.gate, self.stalled, self.answered, self.lock = (
            threading.Event(),
            threading.Event(),
            threading.Event(),
            threading.Lock(),
        )
        bank = self

        class Handler(QuietHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                with bank.lock:
                    bank.posts.append(post := (self.headers["idempotency-key"], body))
                    stall = bank.stalls if len(bank.posts) == 1 else None
                payment = None if stall == "before" else bank.commit(*post)
                if stall:
                    bank.stalled.set()
                    bank.gate.wait()
                if payment and bank.answers != "never":
                    self.reply(payment, pause=1 if bank.answers == "slowly" else 0)
                bank.answered.set()

            def do_GET(self):
                [ref] = parse_qs(urlsplit(self.path).query)["ref"]
                self.reply({"found": [payment for payment in bank.payments if payment["ref"] == ref]})

            def reply(self, content, pause=0):
                body = json.dumps(content).encode()
                whole = b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: %d\r\n\r\n%b" % (
                    len(body),
                    body,
                )
                with suppress(ConnectionError):
                    for part in (
                        [whole[index : index + 1] for index in range(len(whole))] if pause else [whole]
                    ):
                        self.wfile.write(part)
                        time.sleep(pause)

        super().__init__(Handler)

    def commit(self, key, body):
        with self.lock:
            payment, since = self.keys.get(key, (None, 0))
            if payment is None or time.monotonic() - since > self.remembers:
                payment = {"id": f"pay-{len(self.payments) + 1}", **json.loads(body)}
                self.payments.append(payment)
                self.keys[key] = payment, time.monotonic()
            return payment

    def close(self):
        self.gate.set()
        super().close()
