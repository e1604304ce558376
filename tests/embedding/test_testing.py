"""The helpers with which users test their own flows."""

import re
import shutil
import subprocess
from datetime import timedelta

import pytest

from pausegate.errors import InvalidScreenInput, PermissionDenied
from pausegate.testing import FlowRun
from tests.rig.approving import gated
from tests.rig.flows import approval, attempt, flow, mark, node, post, screen, timer
from tests.rig.processes import clean_environment, python_module
from tests.rig.stack import ROOT


def test_the_clock_fires_timers_and_deadlines():
    run = FlowRun(flow(timer("nap", "P3D"), mark("woke")))
    assert run.wait(timedelta(days=2)).waiting_at == ["nap"]
    assert run.wait(timedelta(days=1)).output == {"trail": "woke;"}

    assert FlowRun(gated(expiresAfter="P7D")).wait(timedelta(days=8)).output == {"trail": "late;"}


def test_a_resume_is_refused_as_the_api_would():
    with pytest.raises(PermissionDenied):
        FlowRun(gated()).resume("gate")
    with pytest.raises(InvalidScreenInput):
        FlowRun(flow(screen("form", {"name": "reason", "type": "text", "required": True}))).resume("form")


def test_calls_need_a_stub_which_may_fail_them():
    paying = flow(
        attempt("guard", post("pay", "https://erp.example/pay"), catch=[mark("caught")]), inputs=["amount"]
    )

    run = FlowRun(paying, {"amount": 5}, stubs={"pay": OSError("down")})
    assert (run.output, run.calls["pay"][0]["body"]) == ({"trail": "caught;"}, {"amount": 5})
    with pytest.raises(AssertionError, match="needs a stub"):
        FlowRun(paying)


def test_a_retry_keeps_a_decision():
    answers = [OSError("down"), {}]
    paying = flow(
        attempt("guard", approval(), post("pay", "https://erp.example/pay"), retry={"maxRetries": 1})
    )

    run = FlowRun(paying, stubs={"pay": lambda sent: answers.pop(0)}).decide("gate")

    assert (run.wait(timedelta(minutes=1)).status, answers) == ("completed", [])


def test_a_map_over_large_items_needs_no_wait():
    each = node("each", "map", collection="{items}", flowName="child", input={"text": "{item}"})

    run = FlowRun(flow(each, inputs=["items"]), {"items": ["a" * 2**20, "b"]}, stubs={"each": {}})

    assert run.status == "completed"


def test_the_examples_of_the_manual_pass(tmp_path):
    [expense] = re.findall(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    in_memory, real = re.findall(r"```python\n(.*?)```", (ROOT / "docs/testing.md").read_text(), re.S)
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows/expense.yaml").write_text(expense)
    shutil.copy(ROOT / "examples/supplier_onboarding/directory.json", tmp_path / "users.json")
    shutil.copy(ROOT / "examples/invoice_approval/invoice_approval.yaml", tmp_path)
    (tmp_path / "test_theirs.py").write_text(in_memory + real)

    done = subprocess.run(
        python_module("pytest", "-q"), cwd=tmp_path, env=clean_environment(), capture_output=True, text=True
    )

    assert "2 passed" in done.stdout, done.stdout
