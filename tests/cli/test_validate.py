import json
from pathlib import Path

from tests.rig.approving import edges_of
from tests.rig.flows import approval, flow, loop, mark, wait
from tests.rig.processes import run_pausegate

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*/flows/*"))

FAULTY = """\
name: pay
label: Pay
type: autolaunched
nodes:
  - {id: start, type: start, label: Start}
  - id: call
    type: http
    label: Call
    config:
      url: https://example.test
      mehtod: POST
  - {id: gate, type: aproval, label: Gate}
edges:
  - {id: e1, source: start, target: cal}
  - {id: e2, source: call, target: gate, condition: "amount >"}
"""


def test_valid_json_and_yaml_exit_0(tmp_path):
    path = tmp_path / "flow.json"
    path.write_text(json.dumps(flow(wait())))

    result = run_pausegate("validate", path, *EXAMPLES)

    assert EXAMPLES
    assert (result.returncode, result.stdout.count(": ok\n")) == (0, 1 + len(EXAMPLES))


def test_every_fault_of_every_file_is_reported_with_its_line_and_path(tmp_path):
    (tmp_path / "pay.yaml").write_text(FAULTY)

    result = run_pausegate("validate", "pay.yaml", "missing.json", EXAMPLES[0], cwd=tmp_path)

    lines = result.stdout.splitlines()
    assert result.returncode == 1
    assert lines[:3] == [
        "pay.yaml:11: nodes.1.config.mehtod: unknown key; did you mean 'method'?",
        "pay.yaml:12: nodes.2.type: unknown node type 'aproval'; did you mean 'approval'?",
        "pay.yaml:14: edges.0.target: there is no node 'cal'; did you mean 'call'?",
    ]
    assert lines[3].startswith("pay.yaml:15: edges.1.condition: ")
    assert lines[-2].startswith("missing.json: ")
    assert lines[-1].endswith(": ok")


def test_graph_prints_mermaid_with_labels_as_text(tmp_path):
    gate = approval() | {"label": 'Say "yes" <b>'}
    definition = flow(gate, loop("each", "{items}", mark("inner")), edges=edges_of("start gate approve:each"))
    (tmp_path / "flow.json").write_text(json.dumps(definition))

    assert run_pausegate("graph", tmp_path / "flow.json").stdout.splitlines() == [
        "flowchart TD",
        '  n0(["Start"])',
        '  n1{{"Say #34;yes#34; #60;b#62;"}}',
        '  n2["Each"]',
        '  subgraph n2r0["each item"]',
        '    n3["Inner"]',
        "  end",
        "  n2 -.-> n3",
        "  n0 --> n1",
        '  n1 -->|"approve"| n2',
    ]
