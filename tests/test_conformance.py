"""ObjectStack's recorded behaviour, run by the kit's own runner against `pausegate dev`."""

import subprocess
import sys

from tests.rig.processes import Process, clean_environment, pausegate_command


def test_the_kits_cases_pass(kit, new_database, tmp_path):
    cases = sorted(kit.glob("cases/*/*.json"))
    target = tmp_path / "target.json"
    options = ["--data-dir", tmp_path, "--port", 0, "--directory", kit / "directory.json"]
    command = pausegate_command("dev", *options, "--database-url", new_database())
    environment = clean_environment(PAUSEGATE_ANSWER_SECONDS=50)
    dev = Process(command, tmp_path / "dev.log", target.exists, env=environment).start()
    try:
        runner = [sys.executable, "-B", kit / "run.py", "--target", target, "-j", "4", *cases]
        result = subprocess.run(runner, capture_output=True, text=True, timeout=600)
    finally:
        dev.stop()

    assert result.stdout.splitlines()[-1:] == [f"{len(cases)} passed, 0 failed"], (
        result.stdout + result.stderr
    )
    assert len(cases) >= 278
    assert "Traceback" not in dev.log.read_text()
