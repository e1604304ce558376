const { executeChild } = require("@temporalio/workflow");

exports.refund = (taskQueue, ref) =>
  executeChild("PausegateRequest", {
    taskQueue,
    parentClosePolicy: "REQUEST_CANCEL",
    args: [{ approval: { approvers: [{ type: "position", value: "finance" }] }, subject: { ref } }],
  });
