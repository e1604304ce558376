import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.rig.ports import free_port
from tests.rig.processes import clean_environment
from tests.rig.stack import ROOT


def test_the_commands_of_the_tutorial_pay_one_invoice_once(tmp_path):
    folder, log = shutil.copytree(ROOT / "examples/invoice_approval", tmp_path / "service"), tmp_path / "log"
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S))
    ports = {"7233": free_port(), "8000": free_port()}
    script = re.sub("7233|8000", lambda port: str(ports[port[0]]), script)

    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = clean_environment(PATH=path, no_proxy="127.0.0.1")

    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        shell.wait(200)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        print(said := log.read_text())

    assert shell.returncode == 0
    assert re.findall(r"invoice \d+: \d+ cents", said) == ["invoice 7: 690000 cents"]
    assert re.findall(r'"status":"(\w+)"', said) == ["completed", "refused"]
    books = subprocess.check_output([sys.executable, "books.py", "payments"], cwd=folder, text=True)
    assert books == "invoice 7: 690000 cents\n"
