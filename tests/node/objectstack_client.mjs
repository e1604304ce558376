// Drives flows, runs, approvals and data with ObjectStack's own client.
import assert from "node:assert/strict";
import { ObjectStackClient } from "@objectstack/client";

const { baseUrl, tokens, flow, object } = JSON.parse(process.argv[2]);
const [admin, starter, clerk, controller] = ["admin", "starter", "clerk", "controller"].map(
  (user) => new ObjectStackClient({ baseUrl, token: tokens[user] }),
);

assert.equal((await admin.automation.create(flow.name, flow)).name, flow.name);
assert.equal((await admin.automation.update(flow.name, { ...flow, label: "Second" })).label, "Second");
assert.equal((await admin.automation.get(flow.name)).label, "Second");
assert.ok((await admin.automation.list()).flows.includes(flow.name));

const { runId, status } = await starter.automation.execute(flow.name, { params: { amount: 5 } });
assert.equal(status, "paused");
assert.equal((await starter.automation.getScreen(flow.name, runId)).screen.fields[0].name, "reason");
await starter.automation.resume(flow.name, runId, { inputs: { reason: "Chairs" } });
await assert.rejects(starter.automation.resume(flow.name, runId, {}), { httpStatus: 403 });

const pending = await clerk.approvals.listRequests({ status: "pending" });
const { id } = pending.find((request) => request.flow_run_id === runId);
await clerk.approvals.comment(id, { comment: "Not mine" });
await clerk.approvals.reassign(id, { to: "controller" });
assert.equal((await controller.approvals.approve(id, { comment: "Fine" })).finalized, true);
assert.equal((await starter.approvals.getRequest(id)).status, "approved");
const actions = await starter.approvals.listActions(id);
assert.deepEqual(actions.map((each) => each.action), ["submit", "comment", "reassign", "approve"]);
assert.equal((await admin.automation.runs.get(flow.name, runId)).status, "completed");
assert.deepEqual((await admin.automation.runs.list(flow.name)).runs.map((run) => run.id), [runId]);

assert.equal((await starter.automation.trigger(flow.name, { params: { amount: 6 } })).status, "paused");
assert.equal((await admin.automation.toggle(flow.name, false)).enabled, false);

const made = await starter.data.create(object, { amount: 5 });
await starter.data.create(object, { amount: 50 });
await starter.data.update(object, made.id, { amount: 7 });
assert.equal((await starter.data.get(object, made.id)).record.amount, 7);
const amounts = (page) => page.records.map((record) => record.amount);
assert.deepEqual(amounts(await starter.data.query(object, { where: { amount: { $gt: 10 } } })), [50]);
assert.deepEqual(amounts(await starter.data.find(object, { where: { amount: 7 } })), [7]);
assert.deepEqual(amounts(await starter.data.find(object, { sort: ["-amount"], top: 1 })), [50]);
await starter.data.delete(object, made.id);
await assert.rejects(starter.data.get(object, made.id), { httpStatus: 404 });
