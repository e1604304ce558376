"""Whoever wins, the reply, the audit trail and the branch agree."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx
import pytest

from tests.rig.approving import gated

# On SQLite writers take turns, so few show as much as many.
RACES = {"postgres": 200, "sqlite": 40}
AT_ONCE = 8
TRAILS = {"approve": "yes;", "reject": "no;", "expire": "late;"}


class Racer:
    """A bare client: checking each reply against the OpenAPI document would take longer than the race."""

    def __init__(self, api, definition):
        self.tokens, self.flow = api.tokens, api.publish(definition)
        self.spread = 0.01
        self.client = httpx.Client(base_url=f"{api.url}/api/v1", timeout=90, trust_env=False)

    def call(self, user, method, path):
        return self.client.request(method, path, headers={"authorization": f"Bearer {self.tokens[user]}"})

    def start(self):
        run = self.call("starter", "POST", f"/automation/{self.flow}/trigger").json()["data"]
        [pause] = run["waitingFor"]
        return (
            f"/automation/{self.flow}/runs/{run['runId']}",
            f"/approvals/requests/{pause['requestId']}",
            pause,
        )

    def together(self, *calls):
        def send(call):
            time.sleep(random.uniform(0, self.spread))
            return self.call(call[0], "POST", call[1])

        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(send, calls))

    def outcome(self, run, request):
        """The one closing action, after holding the run and the request to it."""
        while (ended := self.call("admin", "GET", run).json()["data"])["status"] in ("running", "paused"):
            time.sleep(0.1)
        [_, closing] = [
            action["action"] for action in self.call("admin", "GET", f"{request}/actions").json()["data"]
        ]
        assert ended.get("output", {}).get("trail") == TRAILS.get(closing)
        assert ended["status"] == ("cancelled" if closing == "cancel" else "completed")
        return closing


def approve_against_reject(racer):
    run, request, _ = racer.start()
    replies = racer.together(("clerk", f"{request}/approve"), ("controller", f"{request}/reject"))
    won = racer.outcome(run, request)
    assert [reply.status_code for reply in replies] == ([200, 409] if won == "approve" else [409, 200])
    return won


def vote_against_cancel(racer):
    run, request, _ = racer.start()
    vote, cancel = racer.together(("clerk", f"{request}/approve"), ("admin", f"{run}/cancel"))
    won = racer.outcome(run, request)
    assert (vote.status_code, cancel.json()["data"]["cancelled"]) == (
        (200, False) if won == "approve" else (409, True)
    )
    return won


def vote_against_deadline(racer):
    run, request, pause = racer.start()
    time.sleep(
        max(0, datetime.fromisoformat(pause["dueAt"]).timestamp() - time.time() + random.uniform(-0.3, 0.1))
    )
    vote = racer.call("clerk", "POST", f"{request}/approve")
    won = racer.outcome(run, request)
    assert vote.status_code == (200 if won == "approve" else 409)
    return won


@pytest.mark.parametrize("race", [approve_against_reject, vote_against_cancel, vote_against_deadline])
def test_a_race_has_one_outcome(api, race, pytestconfig):
    racer = Racer(
        api,
        gated("position:finance", **({"expiresAfter": "PT0.8S"} if race is vote_against_deadline else {})),
    )

    with racer.client, ThreadPoolExecutor(AT_ONCE) as pool:
        winners = Counter(pool.map(lambda _: race(racer), range(RACES[pytestconfig.getoption("--database")])))
        # On a busy machine one side is always faster, until the races run alone and further apart.
        racer.spread = 0.3
        while len(winners) < 2 and winners.total() < 260:
            winners[race(racer)] += 1

    assert len(winners) == 2, f"one side always won, so nothing raced: {winners}"
