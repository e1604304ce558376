from datetime import datetime

import pytest

from pausegate.interpreter.fields import EPOCH
from pausegate.interpreter.validation import InvalidFlowError, validate_flow
from tests.rig.flows import flow, node

BERLIN_NIGHTS = {"type": "cron", "expression": "30 2 * * *", "timezone": "Europe/Berlin"}


def checked(**config):
    return validate_flow(flow(node("start", "start", **config))).start.config


@pytest.mark.parametrize(
    ("schedule", "now", "due"),
    [
        ("0 8 * * *", "2027-01-31T08:00:00Z", "2027-01-31T08:00:00Z"),
        ("0 8 * * *", "2027-01-31T07:59:59.9Z", "2027-01-30T08:00:00Z"),
        ("0 0 1 * MON", "2027-01-06T12:00:00Z", "2027-01-04T00:00:00Z"),
        ("0 0 L * *", "2027-03-05T12:00:00Z", "2027-02-28T00:00:00Z"),
        ("@monthly", "2027-03-05T12:00:00Z", "2027-03-01T00:00:00Z"),
        (BERLIN_NIGHTS, "2027-01-31T01:30:00Z", "2027-01-31T01:30:00Z"),
        # The night on which 02:30 never comes, and the one on which it comes twice.
        (BERLIN_NIGHTS, "2027-03-28T01:00:00.2Z", "2027-03-28T01:00:00Z"),
        (BERLIN_NIGHTS, "2027-10-31T01:30:00.2Z", "2027-10-31T00:30:00Z"),
        ({"type": "interval", "intervalMs": 900_000}, "2027-01-31T08:44:00Z", "2027-01-31T08:30:00Z"),
        ({"type": "once", "at": "2027-01-31T09:00:00+01:00"}, "2027-01-31T08:00:00Z", "2027-01-31T08:00:00Z"),
        ({"type": "once", "at": "2027-01-31T09:00:00+01:00"}, "2027-01-31T07:00:00Z", EPOCH.isoformat()),
    ],
)
def test_the_last_moment_at_which_a_schedule_was_due(schedule, now, due):
    assert checked(schedule=schedule).timetable.last_due(
        datetime.fromisoformat(now)
    ) == datetime.fromisoformat(due)


@pytest.mark.parametrize(
    ("config", "field", "words"),
    [
        ({"schedule": "0 25 * * *"}, "schedule.expression", "hour"),
        ({"schedule": "cron:0 8 * * *"}, "schedule.expression", "without 'cron:'"),
        ({"schedule": BERLIN_NIGHTS | {"timezone": "Europe/Berln"}}, "schedule.timezone", "Europe/Berlin"),
        ({"schedule": {"type": "interval", "intervalMs": 10}}, "schedule.intervalMs", "1000"),
        ({"schedule": {"type": "interval"}}, "schedule.intervalMs", "required"),
        ({"schedule": {"type": "once", "at": "2027-01-31T09:00"}}, "schedule.at", "offset"),
        ({"schedule": {"type": "once", "at": "9999-12-31T23:59:59-05:00"}}, "schedule.at", "century"),
        ({"timeRelative": {"object": "deal", "dateField": "due"}}, "timeRelative", "offsetDays"),
        ({"triggerType": "schedule"}, "schedule", "required"),
        ({"triggerType": "record-after-updat", "objectName": "deal"}, "triggerType", "record-after-update"),
        ({"triggerType": "api", "hookId": "intake"}, "secret", "signed"),
    ],
)
def test_a_trigger_that_could_never_fire_or_be_trusted_is_refused(config, field, words):
    with pytest.raises(InvalidFlowError) as refusal:
        checked(**config)

    [fault] = refusal.value.faults
    assert fault.field == f"nodes.0.config.{field}"
    assert words in fault.message
