import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from temporalio.service import RPCError

from pausegate.runs.turns import TICK_WORKFLOW
from pausegate.store.tables import flows
from tests.rig.flows import assign, flow, node
from tests.rig.processes import eventually
from tests.rig.slow_searches import NOTES, SLOW

EVERY_SECOND = {"type": "interval", "intervalMs": 1000}


def scheduled(schedule, *nodes, **config):
    return flow(
        node("start", "start", schedule=schedule, **config), *nodes, type="schedule", outputs=["seen"]
    )


def described(stack, name):
    async def describe(client):
        try:
            return await client.get_schedule_handle(f"pausegate/{stack.task_queue}/{name}").describe()
        except RPCError:
            return None

    return stack.temporal.call(describe)


def tick(stack, name):
    stack.temporal.call(
        lambda client: client.execute_workflow(TICK_WORKFLOW, name, id=name, task_queue=stack.task_queue)
    )


def as_if_down_for(stack, name, days):
    since = datetime.now(UTC) - timedelta(days)
    stack.transact(lambda sql: sql.execute(flows.update().filter_by(name=name).values(fired_through=since)))


def test_a_schedule_follows_publish_toggle_and_delete(stack):
    api = stack.api
    name = api.publish(scheduled(EVERY_SECOND))
    eventually(lambda: len(api.runs(name, status="completed")) >= 2)
    assert api.runs(name)[0]["trigger"] == {"type": "schedule"}

    api.post("admin", f"/automation/{name}/toggle", {"enabled": False})
    eventually(lambda: described(stack, name).schedule.state.paused)
    before = len(api.runs(name))
    tick(stack, name)
    assert len(api.runs(name)) == before

    api.post("admin", f"/automation/{name}/toggle", {"enabled": True})
    eventually(lambda: len(api.runs(name)) > before)

    api.publish(scheduled("0 0 1 1 *") | {"name": name})
    eventually(lambda: described(stack, name).schedule.spec.calendars)
    api.call("admin", "DELETE", f"/automation/{name}")
    eventually(lambda: described(stack, name) is None)


@pytest.mark.parametrize(
    ("expression", "is_due"),
    [
        ("30 9 * * MON-FRI", lambda at: (at.hour, at.minute) == (9, 30) and at.weekday() < 5),
        ("0 9 13 * SUN", lambda at: at.hour == 9 and (at.day == 13 or at.weekday() == 6)),
    ],
)
def test_temporal_ticks_at_the_crons_times_in_its_zone(stack, expression, is_due):
    name = stack.api.publish(scheduled({"type": "cron", "expression": expression, "timezone": "Asia/Tokyo"}))

    ticks = eventually(lambda: described(stack, name)).info.next_action_times

    assert ticks[-1] - ticks[0] < timedelta(days=70)
    assert all(is_due(at.astimezone(ZoneInfo("Asia/Tokyo"))) for at in ticks)


def test_a_schedule_for_one_moment_runs_once(stack):
    at = datetime.now(UTC) + timedelta(seconds=3)
    name = stack.api.publish(scheduled({"type": "once", "at": at.isoformat()}))

    [run] = eventually(lambda: stack.api.runs(name))
    tick(stack, name)

    assert datetime.fromisoformat(run["startedAt"]) >= at - timedelta(milliseconds=1)
    assert len(stack.api.runs(name)) == 1


def test_a_forged_tick_starts_nothing_and_missed_moments_run_once(stack):
    name = stack.api.publish(scheduled(f"0 {(time.gmtime().tm_hour + 12) % 24} * * *"))
    tick(stack, name)
    assert stack.api.runs(name) == []

    for _ in range(2):
        as_if_down_for(stack, name, days=3)
        tick(stack, name)

    assert len(stack.api.runs(name)) == 1


def day(offset):
    return str(datetime.now(UTC).date() + timedelta(offset))


@pytest.mark.parametrize(
    ("window", "down_for", "found"),
    [
        ({"offsetDays": [7, -1]}, 1, [-1, 7]),
        ({"offsetDays": [7]}, 2, [6, 7]),
        ({"withinDays": 6}, 2, [0, 6]),
        ({"withinDays": -3}, 1, [-1, 0]),
    ],
)
def test_a_time_relative_flow_runs_once_for_each_record_in_its_window(stack, window, down_for, found):
    api, contracts = stack.api, stack.declare()
    for offset in (-1, 0, 6, 7, 8):
        api.add(contracts, ends=day(offset) + "T23:30:00.000Z" * (offset % 2), offset=offset, state="open")
    api.add(contracts, ends=day(7), offset=7, state="closed")
    relative = {"object": contracts, "dateField": "ends", "filter": {"state": "open"}, **window}
    name = api.publish(scheduled("@daily", assign("note", seen="{record.offset}"), timeRelative=relative))

    for _ in range(2):
        as_if_down_for(stack, name, down_for)
        tick(stack, name)

    eventually(lambda: all(run["status"] == "completed" for run in api.runs(name)))
    assert sorted(run["output"]["seen"] for run in api.runs(name)) == found


def test_a_sweep_that_leaves_records_out_says_so(stack):
    api, contracts = stack.api, stack.declare()
    for _ in range(2):
        api.add(contracts, ends=day(0))
    name = api.publish(
        scheduled(
            "@daily",
            timeRelative={"object": contracts, "dateField": "ends", "withinDays": 1, "maxRecords": 1},
        )
    )

    as_if_down_for(stack, name, days=1)
    tick(stack, name)

    assert "maxRecords" in eventually(lambda: api.runs(name, status="failed"))[0]["error"]
    assert len(api.runs(name)) == 2


def test_days_whose_search_was_too_slow_are_swept_again(new_stack):
    stack = new_stack(PAUSEGATE_SETUP="tests.rig.impatient:SETUP").start()
    api, contracts = stack.api, stack.declare()
    for fields in [*NOTES, {"note": SLOW["note"]["$contains"]}]:
        api.add(contracts, ends=day(6), **fields)
    relative = {"object": contracts, "dateField": "ends", "offsetDays": [7], "filter": SLOW}
    name = api.publish(scheduled("@daily", timeRelative=relative))
    as_if_down_for(stack, name, days=2)

    for _ in range(4):
        tick(stack, name)

    eventually(lambda: sorted(run["status"] for run in api.runs(name)) == ["completed", "failed"])
    assert "took more than" in api.runs(name, status="failed")[0]["error"]
