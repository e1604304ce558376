"""ObjectStack's recorded behaviour, run by the kit's own runner against `pausegate dev`."""

import json
import subprocess
import sys

from tests.rig.processes import Process, clean_environment, pausegate_command

NODES = {"start", "end", "assignment", "decision", "wait", "screen", "approval", "http"}
NOT_BUILT = ('"/data', "triggerType", '"fault"', "errorHandling", "/automation/actions", '"signal": "go"')


def node_types(value):
    if isinstance(value, dict) and isinstance(value.get("nodes"), list):
        yield from (node.get("type") for node in value["nodes"])
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from node_types(item)


def is_covered(case):
    text = case.read_text()
    return set(node_types(json.loads(text))) <= NODES and not any(word in text for word in NOT_BUILT)


def test_the_kits_cases_pass(kit, new_database, tmp_path):
    cases = [case for case in sorted(kit.glob("cases/*/*.json")) if is_covered(case)]
    target = tmp_path / "target.json"
    options = [
        "--data-dir",
        tmp_path,
        "--port",
        0,
        "--directory",
        kit / "directory.json",
        "--database-url",
        new_database(),
    ]
    environment = clean_environment(PAUSEGATE_ANSWER_SECONDS=50)
    dev = Process(
        pausegate_command("dev", *options), tmp_path / "dev.log", target.exists, env=environment
    ).start()
    try:
        runner = [sys.executable, "-B", kit / "run.py", "--target", target, "-j", "4", *cases]
        result = subprocess.run(runner, capture_output=True, text=True, timeout=600)
    finally:
        dev.stop()

    assert result.stdout.splitlines()[-1:] == [f"{len(cases)} passed, 0 failed"], (
        result.stdout + result.stderr
    )
    assert len(cases) >= 97
    assert "Traceback" not in dev.log.read_text()
