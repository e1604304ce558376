"""Generated graphs give one result, wherever their state is stored and read back."""

import itertools

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from pausegate.interpreter.messages import ALARMS, Dispatch, EventKind, OpenPause, PauseKind, StartChild
from pausegate.interpreter.rerun import awaited_in, rerun
from tests.rig.flows import approval, assign, attempt, edge, flow, graph, mark, node, post, timer, wait
from tests.rig.simulation import Simulation

CONDITIONS = ["true", "false", "n % 2 == 0", "n > 2", "size(trail) < 30", "missing"]
LEAVES = [
    mark,
    mark,
    wait,
    approval,
    lambda name: timer(name, "P1D"),
    lambda name: post(name, "https://erp.example", body={"n": "{n}", "sum": "{sum}"}),
    lambda name: assign(name, n="{n + 1}", sum="{sum + 0.1}"),
    lambda name: node(name, "subflow", flowName="child"),
    lambda name: node(name, "map", collection=[1, 2, 3], flowName="child", concurrency=2),
]


@st.composite
def nodes(draw, names, depth):
    name, kind = next(names), draw(st.integers(0, 5 if depth else 2))
    if kind <= 2:
        return draw(st.sampled_from(LEAVES))(name)

    def inner():
        return draw(graphs(names, depth - 1))

    if kind == 3:
        block = node(name, "loop", collection=draw(st.lists(st.integers(0, 3), max_size=3)), body=inner())
    elif kind == 4:
        block = node(name, "parallel", branches=[inner() for _ in range(draw(st.integers(2, 3)))])
    else:
        block = attempt(name, retry={"maxRetries": draw(st.integers(0, 1))})
        block["config"] |= {"try": inner()} | ({"catch": inner()} if draw(st.booleans()) else {})
    return block | ({"timeoutMs": 1000} if draw(st.booleans()) else {})


@st.composite
def graphs(draw, names, depth):
    line = graph(*(draw(nodes(names, depth)) for _ in range(draw(st.integers(1, 3)))), mark(next(names)))
    ids = [each["id"] for each in line["nodes"]]
    for index, source in enumerate(ids[:-1]):
        ahead, behind = draw(st.sampled_from(ids[index + 1 :])), draw(st.sampled_from(ids[: index + 1]))
        extras = [
            edge(source, ahead),
            edge(source, ahead, condition=draw(st.sampled_from(CONDITIONS))),
            edge(source, ahead, isDefault=True),
            edge(source, ahead, type="fault"),
            edge(source, behind, type="back", condition="size(trail) < 12 && size(trail) > 6"),
        ]
        line["edges"] += [extras[which] for which in sorted(draw(st.sets(st.integers(0, 4), max_size=2)))]
    return line


@st.composite
def flows(draw):
    body = draw(graphs((f"n{number}" for number in itertools.count()), 2))
    edges = [edge("start", body["nodes"][0]["id"]), *body["edges"]]
    retry = {"errorHandling": {"strategy": "retry", "maxRetries": 1}} if draw(st.booleans()) else {}
    return flow(*body["nodes"], edges=edges, defaults={"n": 0, "sum": 0}, outputs=["n", "sum"], **retry)


def reply(effect, fails):
    match effect:
        case OpenPause(kind=PauseKind.APPROVAL):
            return EventKind.DECISION, {"decision": "reject" if fails else "approve"}
        case OpenPause(kind=kind):
            return (EventKind.TIMER if kind in (*ALARMS, PauseKind.TIMER) else EventKind.RESUME), {}
        case Dispatch() | StartChild():
            return (EventKind.FAILURE, {"message": "boom"}) if fails else (EventKind.RESULT, {"output": {}})


def play(run, choices):
    for which, fails in choices:
        if run.ending:
            break
        assert run.open, "the run neither ended nor waits for anything"
        effect = run.open[which % len(run.open)]
        kind, data = reply(effect, fails)
        run.deliver(kind, effect.id, data)
    return run.ending, run.state["variables"], run.steps, run.asked


@settings(max_examples=200, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    flows(),
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from([False] * 5 + [True])), min_size=30, max_size=30),
)
def test_reloading_the_state_between_any_two_steps_changes_no_result(definition, choices):
    in_memory = play(Simulation(definition, reloads=False), choices)

    assert play(Simulation(definition, stepwise=True), choices) == in_memory


@settings(max_examples=50, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    flows(),
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from([False] * 5 + [True])), min_size=4, max_size=12),
)
def test_a_rerun_on_the_same_values_arrives_where_the_run_is(definition, choices):
    run = Simulation(definition)
    play(run, choices)
    # A rerun leaves out an attempt that failed, or ran out of time, before one that succeeded.
    assume(
        not run.ending and not any(getattr(effect, "kind", None) is PauseKind.BACKOFF for effect in run.asked)
    )

    again = rerun(run.flow, run.state, run.trigger, run.trigger, run.history, [])

    assert awaited_in(again.state).keys() == awaited_in(run.state).keys()
    assert (again.state["variables"]["trail"], again.ending) == (run.trail, None)
