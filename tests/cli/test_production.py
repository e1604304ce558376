"""The commands of docker-compose.yml and docs/deployment.md, as plain processes."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

from tests.rig.api import Api
from tests.rig.flows import approval, flow, mark
from tests.rig.ports import free_port
from tests.rig.processes import Process, clean_environment, pausegate_command, run_pausegate, start_all
from tests.rig.stack import USERS

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]


def arguments_of(service, port=None):
    """On loopback and a free port, since containers would each have a network of their own."""
    command = SERVICES[service]["command"]
    program, *arguments = shlex.split(command) if isinstance(command, str) else map(str, command)
    assert program == "pausegate"
    return [{"0.0.0.0": "127.0.0.1", "3900": port, "3901": port}.get(word, word) for word in arguments]


def test_a_new_installation_from_an_empty_database_to_a_revoked_token(new_database, temporal, tmp_path):
    settings = {"PAUSEGATE_DATABASE_URL": new_database(), "TEMPORAL_ADDRESS": temporal.address}
    settings |= {"PAUSEGATE_TASK_QUEUE": tmp_path.name, "PAUSEGATE_ANSWER_SECONDS": 60}

    def command(*arguments):
        result = run_pausegate(*arguments, **settings)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def service(name, port, is_ready):
        started = pausegate_command(*arguments_of(name, port))
        return Process(
            started, tmp_path / f"{port}.log", is_ready, forked=True, env=clean_environment(**settings)
        )

    def set_users(users):
        (tmp_path / "people.json").write_text(json.dumps({"users": users}))
        return command("directory", "apply", tmp_path / "people.json")

    assert "pausegate db upgrade" in run_pausegate("worker", **settings).stderr
    command(*arguments_of("migrate"))
    set_users(USERS)
    tokens = {user: command("token", "create", user) for user in ("admin", "clerk")}
    tokens["portal"] = command("key", "create", "portal", "--flow", "pay")
    api_port, *worker_ports = (free_port() for _ in range(3))
    api = Api(f"http://127.0.0.1:{api_port}", tokens)
    processes = [service("api", api_port, api.is_up)]
    processes += [service("worker", port, Api(f"http://127.0.0.1:{port}", {}).is_up) for port in worker_ports]
    start_all(*processes)
    try:
        run = api.start(flow(approval(), mark("paid"), name="pay"), user="portal")
        run.vote()
        assert run.read()["output"] == {"trail": "paid;"}

        command("key", "revoke", "portal")
        assert "Deactivated: clerk" in set_users([user for user in USERS if user["id"] != "clerk"])
        assert [api.get(user, "/automation").status for user in tokens] == [200, 401, 401]
    finally:
        assert [process.stop() for process in processes] == [0, 0, 0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "PAUSEGATE_DATABASE_URL: is required"),
        ({"PAUSEGATE_DATABASE_URL": "mysql://u:hush@h/db"}, "must be postgresql://"),
        ({"PAUSEGATE_DATABASE_URL": "postgresql://u:hush@127.0.0.1:{port}/db"}, "Cannot use the database"),
        (
            {"PAUSEGATE_DATABASE_URL": "sqlite:///x", "PAUSEGATE_ANSWER_SECONDS": "soon"},
            "PAUSEGATE_ANSWER_SECONDS",
        ),
    ],
)
def test_a_bad_setting_is_named_and_no_password_is_shown(settings, words):
    result = run_pausegate(
        "db", "upgrade", **{name: value.format(port=free_port()) for name, value in settings.items()}
    )

    assert result.returncode == 1
    assert words in result.stderr
    assert "hush" not in result.stderr
    assert "Traceback" not in result.stderr
