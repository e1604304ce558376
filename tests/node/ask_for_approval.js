// Runs a workflow that asks Pausegate for an approval, and prints its result.
const { Client, Connection } = require("@temporalio/client");
const { NativeConnection, Worker } = require("@temporalio/worker");

async function main(address, pausegateQueue, ref) {
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({ connection, taskQueue: ref, workflowsPath: require.resolve("./workflows") });
  const client = new Client({ connection: await Connection.connect({ address }) });
  const options = { taskQueue: ref, workflowId: ref, args: [pausegateQueue, ref] };
  console.log(JSON.stringify(await worker.runUntil(client.workflow.execute("refund", options))));
  await connection.close();
}

main(...process.argv.slice(2));
