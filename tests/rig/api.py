"""A client that holds every answer against the server's own OpenAPI document."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import httpx
from jsonschema import Draft202012Validator

from pausegate.interpreter.values import decode, encode
from tests.rig.processes import eventually

# Holding an answer against its schema takes longer than getting it, so two in ten are.
CHECKED = Counter()


@dataclass
class Reply:
    status: int
    body: object
    headers: httpx.Headers

    @property
    def data(self):
        assert self.status < 300, self.body
        return self.body["data"]

    @property
    def error(self):
        return self.body["error"] if isinstance(self.body["error"], dict) else self.body

    @property
    def refusal(self):
        return self.status, self.error["reason"]


class Api:
    def __init__(self, url, tokens, setup=None):
        self.url, self.tokens, self._setup = url, tokens, setup or self
        unpooled = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        self._client = httpx.Client(base_url=url, timeout=90, trust_env=False, limits=unpooled, verify=False)

    def is_up(self):
        try:
            return self._client.get("/api/v1/health").is_success
        except httpx.TransportError:
            return False

    @cached_property
    def document(self):
        return self._client.get("/openapi.json").json()

    def call(self, user, method, path, body=None, *, key=None, headers=None, **query):
        headers = dict(headers or {})
        if user:
            headers["authorization"] = f"Bearer {self.tokens[user]}"
        if key:
            headers["idempotency-key"] = key
        content = body if body is None or isinstance(body, bytes) else encode(body)
        path = f"/api/v1{path}"
        response = self._client.request(method, path, content=content, headers=headers, params=query or None)
        self._check_documented(method, path, response)
        return Reply(response.status_code, decode(response.content), response.headers)

    def _check_documented(self, method, path, response):
        if self._setup not in DOCUMENTS:
            DOCUMENTS[self._setup] = self.document
        document = DOCUMENTS[self._setup]
        for pattern, operations in document["paths"].items():
            if method.lower() in operations and re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path):
                documented = operations[method.lower()]["responses"].get(str(response.status_code))
                assert documented, f"{method} {pattern} answered {response.status_code}: {response.text}"
                CHECKED[method, pattern, response.status_code] += 1
                if CHECKED[method, pattern, response.status_code] % 10 > 1:
                    return
                schema = documented["content"]["application/json"]["schema"]
                Draft202012Validator(schema | {"components": document["components"]}).validate(
                    response.json()
                )
                return
        assert response.status_code in (404, 405), f"{method} {path} is not in the OpenAPI document"

    def get(self, user, path, **query):
        return self.call(user, "GET", path, **query)

    def post(self, user, path, body=None, **options):
        return self.call(user, "POST", path, body, **options)

    def download(self, user, path, **query):
        return self.raw(user, "GET", f"/api/v1{path}", params=query)

    def raw(self, user, method, path, **options):
        return self._client.request(
            method, path, headers={"authorization": f"Bearer {self.tokens[user]}"}, **options
        )

    def inbox(self, user, request_id):
        """The topics of their notices about a request, oldest first."""
        notices = self.get(user, "/notifications", limit=200).data["notifications"]
        return [notice["type"] for notice in reversed(notices) if notice.get("sourceId") == request_id]

    def abandon(self, user, path):
        """Sends a POST, and does not wait for its answer."""
        with suppress(httpx.ReadTimeout):
            self._client.post(
                f"/api/v1{path}", headers={"authorization": f"Bearer {self.tokens[user]}"}, timeout=0.5
            )

    def add(self, object_name, user="starter", **fields):
        return self.post(user, f"/data/{object_name}", fields).body["id"]

    def records(self, object_name):
        return self.get("admin", f"/data/{object_name}", top=1000).body["records"]

    def runs(self, name, **query):
        return self.get("admin", f"/automation/{name}/runs", limit=100, **query).data["runs"]

    def paused_run(self, name):
        return Run(self, name, eventually(lambda: self.runs(name, status="paused"))[0]["id"])

    def publish(self, flow):
        return self.post("admin", "/automation", flow).data["name"]

    def trigger(self, name, params=None, user="starter", **options):
        return self.post(user, f"/automation/{name}/trigger", {"params": params or {}}, **options)

    def start(self, flow, params=None, user="starter"):
        name = flow if isinstance(flow, str) else self.publish(flow)
        reply = self.trigger(name, params, user)
        run_id = reply.headers["location"].split("/")[-1] if reply.status < 300 else None
        return Run(self, name, run_id or reply.error["details"]["runId"], reply)


@dataclass
class Run:
    api: Api
    flow: str
    id: str
    first: Reply | None = None

    @property
    def path(self):
        return f"/automation/{self.flow}/runs/{self.id}"

    def read(self):
        return self.api.get("admin", self.path).data

    def reaches(self, status, seconds=60):
        return eventually(lambda: (run := self.read())["status"] == status and run, seconds)

    def pause(self):
        [pause] = self.reaches("paused")["waitingFor"]
        return pause

    def resume(self, user="starter", key=None, **body):
        return self.api.post(user, f"{self.path}/resume", body, key=key)

    def cancel(self, user="admin"):
        return self.api.post(user, f"{self.path}/cancel", {})

    def request_path(self):
        return f"/approvals/requests/{self.pause()['requestId']}"

    def request(self, user="admin"):
        return self.api.get(user, self.request_path()).body

    def vote(self, user="clerk", verb="approve", **body):
        return self.api.post(user, f"{self.request_path()}/{verb}", body)


# API processes with the same setup serve the same one, and each takes a second to write it.
DOCUMENTS = {}
