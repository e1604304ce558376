"""Judges from what clients were told, what the receivers got, and the audit log."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

from pausegate.audit.signing import read_public_keys, verified
from pausegate.errors import ValidationFailed
from tests.chaos.evidence import failed_replays
from tests.chaos.flows import GATED, TIMER_SECONDS
from tests.chaos.runbook import LOST

DECISIONS = ("approve", "reject", "revise")
APPROVERS = ("clerk", "controller", "root")


class Violation(NamedTuple):
    rule: str
    about: str
    detail: str


def _seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


async def violations_in(evidence):
    found = [Violation("no crash", answer.path, answer.method) for answer in evidence.crashes]
    found += [
        Violation("replays", run_id, repr(error))
        for run_id, error in await failed_replays(evidence.histories)
    ]
    found += [
        Violation("replays", run_id, "it has no history")
        for run_id in evidence.runs.keys() - {each.workflow_id for each in evidence.histories}
    ]
    keys, per_ref = (
        read_public_keys(evidence.public_key),
        Counter(run.get("businessKey") for run in evidence.runs.values()),
    )
    for story in evidence.stories:
        case = Case(story, evidence)
        if case.run is None or per_ref[story.ref] != 1:
            found.append(Violation("nothing lost", story.ref, f"it has {per_ref[story.ref]} runs"))
            continue
        for rule, check in RULES.items():
            found += [
                Violation(rule, f"{story.ref} {story.flow} {story.run_id}", detail) for detail in check(case)
            ]
        try:
            receipt = verified(evidence.receipts[story.run_id], "receipt", keys)
            if receipt["audit"] != sorted(case.audit, key=lambda row: row["number"]):
                raise ValidationFailed("its audit rows are not those of the log")
        except ValidationFailed as problem:
            found.append(Violation("receipt verifies", story.ref, problem.message))
    left = {story.left_at for story in evidence.stories}
    found += [Violation("finished or listed", pause, "it is open") for pause in evidence.listed_pauses - left]
    strays = evidence.artefacts.keys() - {story.ref for story in evidence.stories}
    return found + [Violation("no duplicate", str(ref), "nobody asked for it") for ref in strays]


class Case:
    def __init__(self, story, evidence):
        self.story, self.evidence, self.run = story, evidence, evidence.runs.get(story.run_id)
        self.made, self.audit = evidence.artefacts.get(story.ref, []), evidence.audit.get(story.run_id, [])
        self.children = evidence.children.get(story.run_id, [])
        self.seen = [read.data for read in story.reads if read.status == 200]
        # By node: those who were told that their resume was taken.
        self.winners = defaultdict(set)
        for pause, who, answer in story.resumes:
            self.winners[pause["nodeId"]] |= {who} if answer.is_accepted else set()

    def rows(self, *actions):
        return [row for row in self.audit if row["action"] in actions]

    def comes_back_as_it_was(self):
        versions = {run["flowVersion"] for run in (*self.seen, self.run)} | {
            each.body["version"] for each in self.made
        }
        if len(versions) > 1:
            yield f"it has been on the versions {sorted(versions)}"
        deadlines = {
            (pause["nodeId"], _seconds(pause["dueAt"]))
            for run in self.seen
            for pause in run.get("waitingFor", ())
            if pause["kind"] in ("signal", "timer") and "dueAt" in pause
        }
        if len(deadlines) != len(due := dict(deadlines)):
            yield "a deadline has moved"
        for run in (self.run, *self.children):
            if (why := self.evidence.repairs.get(run["id"])) and not (
                why == LOST and self.story.was_terminated
            ):
                yield f"it had to be repaired: {why}"
        for each in self.made:
            is_late = each.body["ends"].get("hold") == "deadline"
            timer = "hold" if is_late else "nap" if self.story.shape in ("timer", "parallel") else None
            if timer and each.at < due.get(timer, self.story.began_at + TIMER_SECONDS):
                yield "its timer fired early"
            if self.story.shape != "record" and each.body["amount"] != self.story.amount:
                yield "a variable has changed"

    def ends_once(self):
        yield from (
            f"{len(who)} resumes of '{node}' were accepted"
            for node, who in self.winners.items()
            if len(who) > 1
        )
        told = Counter(request for request, *_, answer in self.story.votes if answer.is_accepted)
        audited = Counter(row["request_id"] for row in self.rows(*DECISIONS))
        yield from (
            f"{request} was decided twice" for request, count in (told | audited).items() if count > 1
        )
        for each in self.made:
            for node, who in each.body["ends"].items():
                allowed = self.winners[node] or ({"deadline"} if self.story.shape == "deadline" else ())
                # A client that was stopped has not heard how its resume ended.
                if who not in allowed and (self.story.is_told or who == "forged"):
                    yield f"'{node}' was ended by {who}, and not by {self.winners[node] or 'a client'}"

    def approved_first(self):
        approvals = self.rows("approve")
        cast = {
            tuple(vote)
            for *vote, answer in self.story.votes
            if answer.is_accepted or answer.status in (0, 503)
        }
        for row in self.rows(*DECISIONS):
            is_cast = (row["request_id"], row["actor_id"], row["action"]) in cast
            if row["actor_id"] not in APPROVERS or (self.story.is_told and not is_cast):
                yield f"the log has a decision by {row['actor_id']}, who made none or was refused"
        for each in (each for each in self.made if each.body["step"] in GATED.get(self.story.shape, ())):
            if not any(_seconds(row["created_at"]) < each.at for row in approvals):
                yield f"'{each.body['step']}' was written with no approval before it"
            if self.rows("reject"):
                yield f"'{each.body['step']}' was written despite a rejection"

    def as_approved(self):
        for each in self.made:
            approvals = [row for row in self.rows("approve") if _seconds(row["created_at"]) < each.at]
            if approvals and each.body["amount"] != (
                shown := self.story.shown.get(approvals[-1]["detail"]["payload_hash"])
            ):
                yield f"{each.body['amount']} was written, and {shown} approved"

    def nothing_lost(self):
        story, status = self.story, self.run["status"]
        if len({answer.location for answer in story.starts if answer.location}) > 1:
            yield "a repeated start made another run"
        audited = {(row["request_id"], row["actor_id"], row["action"]) for row in self.audit}
        yield from (
            f"the vote {vote} is not in the log"
            for *vote, answer in story.votes
            if answer.is_accepted and tuple(vote) not in audited
        )
        for answer, told_at in story.cancels:
            if answer.status == 200 and answer.data["cancelled"]:
                is_late = any(each.at > told_at for each in self.made) and not answer.data.get(
                    "unsettledWrites"
                )
                yield from [f"it was cancelled, and is {status}"] * (status != "cancelled") + [
                    "it wrote after its cancel"
                ] * is_late
        resumed_at = min((answer.asked_at for *_, answer in story.resumes if answer.is_accepted), default=0)
        for amount, told_at in story.edits:
            if told_at < resumed_at and any(each.body["amount"] < amount for each in self.made):
                yield f"the edit to {amount} was lost"
        steps = sorted({each.body["step"] for each in self.made})
        if status == "completed" and steps != GATED.get(story.shape, ["pay"]):
            yield f"it has completed, having written {steps}"
        for item in self.evidence.attention:
            if item["runId"] == story.run_id and item["kind"] == "not_applied":
                yield "what was accepted for it was never applied"
        if status in ("pending", "running"):
            yield f"it was accepted, and is still {status}"

    def no_duplicate(self):
        yield from (
            f"'{step}' was made {count} times"
            for step, count in Counter(each.body["step"] for each in self.made).items()
            if count > 1
        )

    def never_404(self):
        story = self.story
        answers = [
            *story.reads,
            *story.other_answers,
            *(vote[-1] for vote in story.votes),
            *(each[0] for each in story.cancels),
        ]
        yield from (f"{answer.method} {answer.path} gave 404" for answer in answers if answer.status == 404)
        for pause, _, answer in self.story.resumes:
            later = [
                read.data
                for read in self.story.reads
                if read.status == 200 and read.asked_at > answer.asked_at
            ]
            if answer.status == 404 and any(pause in run.get("waitingFor", ()) for run in later):
                yield f"resuming '{pause['nodeId']}' gave 404 while it was open"

    def escalates_once(self):
        if len(self.rows("escalate")) > 1:
            yield "it was escalated twice"

    def finished_or_listed(self):
        status, waits = self.run["status"], {pause["pauseId"] for pause in self.run.get("waitingFor", ())}
        reasons = {"completed": True, "refused": self.rows("reject"), "cancelled": self.story.cancels}
        # Once the operator has been through the runbook, only a client's absence is a true reason to wait.
        reasons["paused"] = waits == {self.story.left_at} and waits <= self.evidence.listed_pauses
        if status != "paused" and any("completedAt" not in child for child in self.children):
            yield "its child has outlived it"
        if not reasons.get(status):
            yield f"it is {status}: {self.run.get('error') or self.run.get('waitingFor')}"


RULES = {
    "comes back as it was": Case.comes_back_as_it_was,
    "ends once": Case.ends_once,
    "approved first": Case.approved_first,
    "nothing lost": Case.nothing_lost,
    "no duplicate": Case.no_duplicate,
    "as approved": Case.as_approved,
    "never 404": Case.never_404,
    "escalates once": Case.escalates_once,
    "finished or listed": Case.finished_or_listed,
}
