import argparse
import json
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import uvloop

from tests.chaos import boundaries, trial
from tests.chaos.checker import violations_in
from tests.chaos.evidence import collect
from tests.chaos.rig import running
from tests.rig.servers import Postgres, Temporal

EVERY_BOUNDARY = [
    f"{when}:{shape}" for when in ("after", "before") for shape in ("record", "family", "timer")
]


def say(line):
    print(line, file=sys.stderr, flush=True)


async def judge(folder, postgres, temporal, options):
    settings = boundaries.SETTINGS | {"pairs": 1} if options.boundaries is not None else {}
    async with running(folder, postgres, temporal, options.seed, **settings) as rig:
        if options.boundaries is not None:
            cases = [case.split(":") for case in options.boundaries or EVERY_BOUNDARY]
            await boundaries.kill_at_each_commit(rig, cases)
        else:
            await trial.play(rig, options.runs, options.faults or max(options.runs // 10, 1), say)
        evidence = await collect(rig)
    violations = await violations_in(evidence)
    say(f"Faults: {dict(rig.faults)}")
    say(f"Runs: {dict(Counter(run['status'] for run in evidence.runs.values()))}")
    say(f"Artefacts: {len(rig.banks.artefacts)}. Histories replayed: {len(evidence.histories)}.")
    for violation in violations[:30]:
        say(f"VIOLATION of '{violation.rule}' by {violation.about}: {violation.detail}")
    return {
        "seed": options.seed,
        "runs": len(rig.stories),
        "faults": rig.faults.total(),
        "violations": len(violations),
    }


def main():
    parser = argparse.ArgumentParser(description="A seeded workload under faults.")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, help="by default, one for every ten runs")
    parser.add_argument(
        "--boundaries", nargs="*", choices=EVERY_BOUNDARY, help="instead, kill at each commit in turn"
    )
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="pausegate-chaos-"))
    say(f"The logs are in {folder}, and stay if anything is wrong.")
    with ExitStack() as servers, (folder / "last-lines.log").open("w") as rest, redirect_stdout(rest):
        servers.callback((postgres := Postgres().start()).remove)
        servers.callback((temporal := Temporal(folder / "temporal").start()).kill)
        result = uvloop.run(judge(folder, postgres, temporal, options))
        if result["violations"]:
            postgres.run(
                "pg_dumpall",
                "-h",
                "127.0.0.1",
                "-p",
                str(postgres.port),
                "-U",
                "postgres",
                "-f",
                folder / "dump.sql",
            )
    if not result["violations"]:
        shutil.rmtree(folder)
    print(json.dumps(result))
    sys.exit(bool(result["violations"]))


main()
