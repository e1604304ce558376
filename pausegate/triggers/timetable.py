"""Keeps one Temporal Schedule for each scheduled flow. SQL is the truth, and every worker does this."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from cronsim import CronSim
from temporalio import client as temporal
from temporalio.service import RPCError, RPCStatusCode

from pausegate.errors import StoreUnavailable
from pausegate.flows import catalog
from pausegate.flows.catalog import Published
from pausegate.interpreter.fields import EPOCH
from pausegate.interpreter.schedules import Schedule
from pausegate.runs.context import Context
from pausegate.runs.turns import TICK_WORKFLOW

logger = logging.getLogger(__name__)

LOOK_SECONDS = 1
# All are written again this often, which also mends one that was changed or lost in Temporal.
REWRITE_SECONDS = 900
LAST_HOUR_THAT_CLOCKS_SKIP = 3


async def keep_schedules(context: Context, client: temporal.Client) -> None:
    """Runs until cancelled."""
    while True:
        written: dict[str, tuple[int, bool]] = {}
        rewrite_at = time.monotonic() + REWRITE_SECONDS
        while time.monotonic() < rewrite_at:
            with suppress(StoreUnavailable):
                await _write_changed(context, client, written)
            await asyncio.sleep(LOOK_SECONDS)


async def _write_changed(
    context: Context, client: temporal.Client, written: dict[str, tuple[int, bool]]
) -> None:
    async with context.database.read() as sql:
        states = await catalog.ever_scheduled(sql)
        changed = [name for name in states if states[name] != written.get(name)]
        live = {each.flow.name: each for each in await catalog.named(sql, changed)} if changed else {}
    for name in changed:
        try:
            await _write(client, context.settings.task_queue, name, live.get(name))
            written[name] = states[name]
        except Exception as error:  # one flow's schedule must not stop the worker
            logger.warning("Temporal did not take the schedule of '%s' yet: %s", name, error)


async def _write(client: temporal.Client, task_queue: str, name: str, published: Published | None) -> None:
    handle = client.get_schedule_handle(f"pausegate/{task_queue}/{name}")
    if published is None or (timetable := published.flow.start.config.timetable) is None:
        try:
            return await handle.delete()
        except RPCError as error:
            if error.status is not RPCStatusCode.NOT_FOUND:
                raise
            return None
    schedule = temporal.Schedule(
        temporal.ScheduleActionStartWorkflow(TICK_WORKFLOW, name, id=handle.id, task_queue=task_queue),
        _spec(timetable),
        temporal.SchedulePolicy(temporal.ScheduleOverlapPolicy.BUFFER_ONE),
        temporal.ScheduleState(paused=not published.is_runnable),
    )
    try:
        await client.create_schedule(handle.id, schedule)
    except temporal.ScheduleAlreadyRunningError:
        await handle.update(lambda _: temporal.ScheduleUpdate(schedule))
    # For a moment that fell due since the flow was published. With none, a tick does nothing.
    return await handle.trigger()


def _spec(schedule: Schedule) -> temporal.ScheduleSpec:
    """Ticks whenever the flow is due, and in a few cases more often: `fire_due` has the last word."""
    if schedule.interval_ms:
        return temporal.ScheduleSpec(
            intervals=[temporal.ScheduleIntervalSpec(timedelta(milliseconds=schedule.interval_ms))]
        )
    if schedule.at:
        at = datetime.fromisoformat(schedule.at).astimezone(UTC) + timedelta(microseconds=999_999)
        parts = ("second", "minute", "hour", "month", "year")
        once = {part: _ranges([getattr(at, part)]) for part in parts}
        return temporal.ScheduleSpec(
            [temporal.ScheduleCalendarSpec(day_of_month=_ranges([at.day]), comment=None, **once)]
        )
    return temporal.ScheduleSpec(_calendars(schedule), time_zone_name=schedule.zone.key)


def _calendars(schedule: Schedule) -> list[temporal.ScheduleCalendarSpec]:
    """Temporal reads cron text in its own way, so it is given the fields instead."""
    cron = CronSim(schedule.expression or "", EPOCH)
    times = temporal.ScheduleCalendarSpec(
        _ranges(cron.seconds), _ranges(cron.minutes), _ranges(cron.hours), month=_ranges(cron.months)
    )
    days = _ranges(cron.days if min(cron.days) > 0 else range(1, 32))
    weekdays = _ranges((day if isinstance(day, int) else day[0]) % 7 for day in cron.weekdays)
    calendars = [replace(times, day_of_month=days, day_of_week=weekdays)]
    if not cron.day_and:
        calendars = [replace(times, day_of_month=days), replace(times, day_of_week=weekdays)]
    # Temporal passes over a time that the clocks skip. The run is then due when that hour is over.
    after_skip = [
        hour + 1 for hour in cron.hours if hour <= LAST_HOUR_THAT_CLOCKS_SKIP and schedule.zone.key != "UTC"
    ]
    return calendars + [
        replace(each, minute=_ranges([0]), hour=_ranges(after_skip)) for each in calendars if after_skip
    ]


def _ranges(values: Iterable[int]) -> list[temporal.ScheduleRange]:
    return [temporal.ScheduleRange(value) for value in sorted(set(values))]
