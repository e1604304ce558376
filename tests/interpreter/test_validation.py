from decimal import Decimal

import pytest

from pausegate.interpreter.flow import load_flow
from pausegate.interpreter.validation import InvalidFlowError, validate_flow
from pausegate.interpreter.values import encode
from tests.rig.flows import approval, edge, flow, mark, node, post, screen, timer, wait

URL = "https://erp.test/payments"


def faults_of(definition):
    with pytest.raises(InvalidFlowError) as refusal:
        validate_flow(definition)
    return {fault.field: fault.message for fault in refusal.value.faults}


@pytest.mark.parametrize(
    ("definition", "field", "spelling"),
    [
        (flow(mark("notify"), edges=[edge("start", "notfy")]), "edges.0.target", "notify"),
        (flow(mark("notify"), edges=[edge("strat", "notify")]), "edges.0.source", "start"),
        (flow(node("a", "aproval")), "nodes.1.type", "approval"),
        (flow(type="autolanched"), "type", "autolaunched"),
        (flow(descripton="x"), "descripton", "description"),
        (flow(post("a", URL, heders={})), "nodes.1.config.heders", "headers"),
        (flow(approval(behavior="unanimus")), "nodes.1.config.behavior", "unanimous"),
        (flow(approval(), mark("a"), edges=[edge("gate", "a", label="approved")]), "nodes.1", "approve"),
        (
            flow(
                node("size", "decision", conditions=[{"label": "larg", "expression": "true"}]),
                mark("a"),
                edges=[edge("size", "a", label="large")],
            ),
            "nodes.1.config.conditions.0.label",
            "large",
        ),
    ],
)
def test_a_misspelling_is_refused_with_its_path_and_the_nearest_spelling(definition, field, spelling):
    faults = faults_of(definition)

    assert list(faults) == [field]
    assert f"did you mean '{spelling}'?" in faults[field]


@pytest.mark.parametrize(
    ("definition", "field"),
    [
        (flow(mark("a")) | {"nodes": [mark("a")], "edges": []}, "nodes"),
        (flow(mark("a"), node("again", "start")), "nodes.2.type"),
        (flow(mark("a"), mark("a"), edges=[]), "nodes.2.id"),
        (flow(mark("a"), edges=[edge("start", "a", id="e"), edge("start", "a", id="e")]), "edges.1.id"),
        (flow(variables=[{"name": "x", "type": "text"}] * 2), "variables.1.name"),
        (flow(node("done", "end"), mark("a")), "edges.1.source"),
        (flow(mark("a"), edges=[edge("start", "a", isDefault=True, condition="true")]), "edges.0.isDefault"),
        (flow(mark("a"), edges=[edge("start", "a", condition="amount >")]), "edges.0.condition"),
        (flow(mark("a"), edges=[edge("start", "a", condition="{amount} > 1")]), "edges.0.condition"),
        (flow(name="Not A Name"), "name"),
        (flow(name="_runs"), "name"),
        (flow(version="1"), "version"),
    ],
)
def test_a_faulty_graph_is_refused_at_the_path_of_its_fault(definition, field):
    assert list(faults_of(definition)) == [field]


@pytest.mark.parametrize(
    ("faulty", "field"),
    [
        (timer("a", "soon"), "waitEventConfig.timerDuration"),
        (timer("a", None), "waitEventConfig.timerDuration"),
        (wait(timeoutMs=1000), "timeoutMs"),
        (screen("a", {"name": "x"}, {"name": "x"}), "config.fields.1.name"),
        (screen("a", {"name": "$runId"}), "config.fields.0.name"),
        (node("a", "approval", approvers=[]), "config.approvers"),
        (approval("a", "{boss}"), "config.approvers.0.value"),
        (post("a", "ftp://erp.test"), "config.url"),
        (post("a", URL, method="GET"), "config.body"),
        (post("a", URL, headers={"Host": "other.test"}), "config.headers.Host"),
        (post("a", URL, headers={"no spaces": "x"}), "config.headers.no spaces"),
    ],
)
def test_a_node_that_could_not_work_is_refused(faulty, field):
    assert list(faults_of(flow(faulty))) == [f"nodes.1.{field}"]


def test_a_cycle_without_a_back_edge_is_refused_and_named():
    faults = faults_of(flow(mark("a"), mark("b"), edges=[edge("a", "b"), edge("b", "a")]))

    assert "a → b" in faults["edges"]


def test_faults_of_schema_and_graph_come_in_one_answer():
    definition = flow(node("a", "nonsense"), timer("b", "soon"), edges=[edge("start", "nowhere")], label=7)

    assert set(faults_of(definition)) == {
        "label",
        "nodes.1.type",
        "nodes.2.waitEventConfig.timerDuration",
        "edges.0.target",
    }


@pytest.mark.parametrize("junk", [None, 7, "text", [[]], [{"type": [], "id": {}, "source": 1}], {"a": 1}])
@pytest.mark.parametrize("key", ["nodes", "edges", "variables"])
def test_a_list_of_the_wrong_shape_is_a_fault_and_not_a_crash(key, junk):
    assert any(field.startswith(key) for field in faults_of(flow() | {key: junk}))


def test_a_stored_flow_reads_back_as_it_was_published():
    nodes = [mark("a"), timer("t", "P1D"), wait(), screen("s", {"name": "x"}), approval(), post("p", URL)]
    published = validate_flow(flow(*nodes, inputs=["amount"], defaults={"note": None}))

    stored = load_flow(encode(published.as_json()))

    assert stored.as_json() == published.as_json()
    assert {variable.name for variable in stored.variables if variable.has_default} == {"trail", "note"}


def test_a_stored_flow_is_not_held_to_the_checks_of_publishing():
    stored = load_flow(encode(flow(mark("a"), edges=[edge("start", "a", condition="retired(1)")])))

    assert stored.edges[0].condition == "retired(1)"


def test_a_count_may_be_written_with_a_fraction_of_zero():
    assert (
        validate_flow(flow(approval(maxRevisions=Decimal("3.0")))).approvals["gate"].config.max_revisions == 3
    )
    assert "nodes.1.config.maxRevisions" in faults_of(flow(approval(maxRevisions=Decimal("3.5"))))
