"""`python -m tests.upgrades.record VERSION` stores what that release leaves behind."""

import json
import sys
from contextlib import closing
from pathlib import Path

from tests.rig.histories import anonymous
from tests.rig.installation import installation
from tests.rig.receiver import Receiver
from tests.upgrades import dumps, parked

RELEASES = Path(__file__).with_name("releases")


def record(folder):
    folder.mkdir(parents=True)
    with (
        installation("sqlite", **parked.SETTINGS, PAUSEGATE_ANSWER_SECONDS=2) as stack,
        closing(Receiver()) as receiver,
    ):
        runs = parked.park(stack, receiver)
        (folder / "receipt.json").write_bytes(
            stack.api.download("admin", f"{runs['failed'].path}/evidence").content
        )
        stack.cli("export", folder / "export").check_returncode()
        stack.worker.stop()
        database = stack.transact(lambda sql: sql.run_sync(dumps.dump))
        database["tables"]["pausegate_tokens"] = []
        ids = [row["id"] for row in database["tables"]["pausegate_runs"]]
        histories = {run_id: anonymous(stack.temporal.history(run_id).to_json_dict()) for run_id in ids}
        (folder / "keys.pem").write_text(stack.cli("audit", "public-keys").stdout)
    for name, content in {
        "database": database,
        "histories": histories,
        "runs": {name: runs[name].id for name in runs},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content) + "\n")


if __name__ == "__main__":
    record(RELEASES / sys.argv[1])
