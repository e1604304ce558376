"""The people and programs behind one run. They race, repeat themselves, hang up and walk away."""

import asyncio
import time
from dataclasses import dataclass, field

from tests.chaos.flows import BANKS


@dataclass
class Story:
    """What they did, and what they were told."""

    ref: str
    shape: str
    bank: str
    amount: int
    began_at: float = field(default_factory=time.time)
    run_id: str | None = None
    starts: list = field(default_factory=list)
    reads: list = field(default_factory=list)
    # Each as (pause, who, answer).
    resumes: list = field(default_factory=list)
    # Each as (request, voter, verb, answer).
    votes: list = field(default_factory=list)
    cancels: list = field(default_factory=list)
    # Each as (amount, when it was acknowledged).
    edits: list = field(default_factory=list)
    # To reads of requests, resubmissions and edits.
    other_answers: list = field(default_factory=list)
    was_terminated: bool = False
    # The amount in each snapshot that a voter was shown, by its hash.
    shown: dict = field(default_factory=dict)
    left_at: str | None = None
    waits: list = field(default_factory=list)
    is_told: bool = False

    @property
    def flow(self):
        return f"{self.shape}_{self.bank}"

    @property
    def path(self):
        return f"/automation/{self.flow}/runs/{self.run_id}"


class Client:
    def __init__(self, rig, ref, shape, bank=None, *, is_calm=False):
        self.calls, self.chance, self.is_calm = rig.calls, rig.chance("client", ref), is_calm
        self.story = Story(ref, shape, bank or self.chance.choice(BANKS), self.chance.randrange(1, 10**6))
        self.handled, self.may_go = set(), asyncio.Event()
        self.may_go.set()
        rig.stories.append(self.story)

    def sometimes(self, share):
        return self.chance.random() < share and not self.is_calm

    async def play(self):
        story = self.story
        await self._start()
        while not story.left_at:
            story.reads.append(read := await self.calls.insist("operator", "GET", story.path))
            if read.status == 200 and "completedAt" in read.data and read.data["status"] != "failed":
                break
            story.waits = read.data.get("waitingFor", []) if read.status == 200 else []
            if story.waits:
                await self.may_go.wait()
            moves = [move for pause in story.waits if (move := self._move_for(pause))]
            await (asyncio.gather(*moves) if moves else asyncio.sleep(0.7))
        story.is_told = True

    async def _start(self):
        story = self.story
        values = {"ref": story.ref, "amount": story.amount}
        if story.shape == "record":
            story.starts += await self._repeating(
                "starter", "POST", f"/data/order_{story.bank}", values | {"id": story.ref}
            )
            while not (
                found := (
                    await self.calls.insist("operator", "GET", "/automation/_runs", businessKey=story.ref)
                ).data.get("runs")
            ):
                await asyncio.sleep(0.7)
            story.run_id = found[0]["id"]
        else:
            body = {"params": values, "businessKey": story.ref}
            story.starts += await self._repeating(
                "starter", "POST", f"/automation/{story.flow}/trigger", body, key=story.ref
            )
            last = story.starts[-1]
            story.run_id = last.location.rpartition("/")[2] or last.body["error"]["details"]["runId"]

    async def _repeating(self, *call, **options):
        early = (
            [await self.calls.once(*call, **options, patience=self.chance.uniform(0.005, 0.2))]
            if self.sometimes(0.2)
            else []
        )
        return [
            *early,
            *await asyncio.gather(
                *(self.calls.insist(*call, **options) for _ in range(1 + self.sometimes(0.2)))
            ),
        ]

    def _move_for(self, pause):
        move = {
            "signal": self._resume,
            "screen": self._resume,
            "approval": self._vote,
            "revision": self._resubmit,
        }.get(pause["kind"])
        is_first_sight = (place := pause.get("requestId") or pause["pauseId"]) not in self.handled
        self.handled.add(place)
        if (
            move
            and is_first_sight
            and self.story.shape != "deadline"
            and len(self.story.waits) == 1
            and self.sometimes(0.02)
        ):
            self.story.left_at = pause["pauseId"]
            return None
        if move and is_first_sight and self.sometimes(0.03):
            return asyncio.gather(move(pause, is_first_sight), self._cancel())
        return move and move(pause, is_first_sight)

    async def _cancel(self):
        self.story.cancels.append(
            (await self.calls.once("operator", "POST", f"{self.story.path}/cancel"), time.time())
        )

    async def _edit(self):
        story = self.story
        story.amount += 1
        path = f"/data/order_{story.bank}/{story.ref}"
        story.other_answers.append(
            await self.calls.insist("starter", "PATCH", path, {"amount": story.amount})
        )
        story.edits += [(story.amount, time.time())] * story.other_answers[-1].is_accepted

    async def _resume(self, pause, is_first_sight):
        story = self.story
        if story.shape == "record" and is_first_sight and self.chance.random() < 0.5 + self.is_calm:
            await self._edit()
        await asyncio.sleep(
            self.chance.uniform(0, 1.5) if story.shape == "deadline" else 0 if is_first_sight else 0.7
        )

        async def contend(who):
            body = {"pauseId": pause["pauseId"], "inputs": {f"{pause['nodeId']}_by": who}}
            answers = await self._repeating("starter", "POST", f"{story.path}/resume", body, key=who)
            story.resumes += [(pause, who, answer) for answer in answers]

        rivals = 1 + (self.chance.random() < 0.4 + self.is_calm)
        await asyncio.gather(
            *(contend(f"{pause['nodeId']}-{self.chance.getrandbits(40)}") for _ in range(rivals))
        )

    async def _vote(self, pause, is_first_sight):
        story, path = self.story, f"/approvals/requests/{pause['requestId']}"
        await asyncio.sleep(
            self.chance.uniform(0, 2) if story.shape == "escalation" else 0 if is_first_sight else 0.7
        )
        story.other_answers.append(read := await self.calls.insist("auditor", "GET", path))
        if read.status != 200:
            return
        story.shown[read.body["payload_hash"]] = read.body["payload"]["amount"]
        if story.shape == "record" and self.sometimes(0.2):
            await self._edit()

        async def cast(voter):
            verb = (
                "reject"
                if self.sometimes(0.1)
                else "revise"
                if story.shape == "record" and self.sometimes(0.2)
                else "approve"
            )
            body = {} if verb == "revise" else {"payloadHash": read.body["payload_hash"]}
            answer = await self.calls.once(
                voter, "POST", f"{path}/{verb}", body, patience=0.05 if self.sometimes(0.1) else 20
            )
            story.votes.append((pause["requestId"], voter, verb, answer))

        voters = read.body["pending_approvers"][: 1 + self.sometimes(0.5)] + ["outsider"] * self.sometimes(
            0.05
        )
        await asyncio.gather(*map(cast, voters))

    async def _resubmit(self, pause, is_first_sight):
        await (self._edit() if is_first_sight else asyncio.sleep(0.7))
        path = f"/approvals/requests/{pause['requestId']}/resubmit"
        self.story.other_answers.append(await self.calls.once("starter", "POST", path))
