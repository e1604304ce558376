"""A stand-in ERP: `python erp.py [PORT]`. It ignores idempotency keys, so any duplicate would show."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

suppliers: list[dict[str, object]] = []


class Erp(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        supplier = json.loads(self.rfile.read(int(self.headers["content-length"])))
        suppliers.append(
            {"id": f"SUP-{len(suppliers) + 1}", **supplier, "key": self.headers["idempotency-key"]}
        )
        self.reply(201, suppliers[-1])

    def do_GET(self) -> None:
        self.reply(200, suppliers)

    def reply(self, status: int, content: object) -> None:
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 3950), Erp).serve_forever()
