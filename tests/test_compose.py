import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
COMPOSE = shutil.which("docker-compose")
PASSWORD = "p@ss:w/rd?#%&="

ONE_SHOT = ["temporal-schema", "temporal-namespace", "migrate"]
LONG_RUNNING = ["postgres", "temporal", "temporal-ui", "api", "worker"]
PAUSEGATE = ["migrate", "api", "worker"]

pytestmark = pytest.mark.skipif(COMPOSE is None, reason="docker-compose is not on PATH")


def compose_config(**environment):
    return subprocess.run(
        [COMPOSE, "--env-file", os.devnull, "--file", "docker-compose.yml", "config", "--format", "json"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **environment},
        capture_output=True,
        text=True,
    )


def resolved_services(**environment):
    result = compose_config(POSTGRES_PASSWORD=PASSWORD, **environment)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.fixture(scope="module")
def services():
    return resolved_services()


@pytest.mark.parametrize("environment", [{}, {"POSTGRES_PASSWORD": ""}])
def test_nothing_starts_without_a_password(environment):
    result = compose_config(**environment)

    assert result.returncode != 0
    assert "POSTGRES_PASSWORD" in result.stderr


def test_the_password_reaches_every_database_client_unchanged_and_outside_any_url(services):
    holders = {
        (name, variable): value
        for name, service in services.items()
        for variable, value in service["environment"].items()
        if PASSWORD in value
    }

    assert holders == {
        ("postgres", "POSTGRES_PASSWORD"): PASSWORD,
        ("temporal-schema", "SQL_PASSWORD"): PASSWORD,
        ("temporal", "POSTGRES_PWD"): PASSWORD,
        **{(name, "PGPASSWORD"): PASSWORD for name in PAUSEGATE},
    }


def test_ports_are_published_on_loopback_only(services):
    published = {
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }

    assert published == {
        ("api", "127.0.0.1", "3900"),
        ("temporal", "127.0.0.1", "7233"),
        ("temporal-ui", "127.0.0.1", "8233"),
    }


def test_long_running_services_are_checked_restarted_and_given_time_to_stop(services):
    assert set(services) == {*LONG_RUNNING, *ONE_SHOT}
    for name in LONG_RUNNING:
        service = services[name]
        assert service["healthcheck"]["test"][0] == "CMD", name
        assert (service["restart"], service["stop_grace_period"]) == ("unless-stopped", "40s"), name


def test_set_up_steps_run_again_only_after_a_failure(services):
    assert {services[name]["restart"] for name in ONE_SHOT} == {"on-failure:5"}


@pytest.mark.parametrize("name", ["api", "worker"])
def test_pausegate_waits_until_everything_it_needs_is_set_up_or_healthy(services, name):
    def awaited(name):
        for other, dependency in services[name].get("depends_on", {}).items():
            yield other, dependency["condition"]
            yield from awaited(other)

    assert set(awaited(name)) == {
        ("postgres", "service_healthy"),
        ("temporal", "service_healthy"),
        *((step, "service_completed_successfully") for step in ONE_SHOT),
    }


@pytest.mark.parametrize(("name", "path"), [("api", "/api/v1/health"), ("worker", "/")])
def test_a_health_check_asks_the_port_that_the_command_opens(services, name, path):
    port = services[name]["command"][-1]

    assert services[name]["healthcheck"]["test"][-1] == f"http://127.0.0.1:{port}{path}"


def test_there_are_two_workers(services):
    assert services["worker"]["deploy"]["replicas"] == 2


def test_flows_may_call_no_private_network_until_one_is_named(services):
    networks = "10.1.0.0/16,192.168.7.0/24"

    opened = resolved_services(PAUSEGATE_ALLOWED_NETWORKS=networks)

    assert services["worker"]["environment"]["PAUSEGATE_ALLOWED_NETWORKS"] == ""
    assert opened["worker"]["environment"]["PAUSEGATE_ALLOWED_NETWORKS"] == networks


def test_every_image_is_pinned_and_the_schema_tools_match_the_server(services):
    images = [service["image"] for name, service in services.items() if name not in PAUSEGATE]
    images += re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    tags = dict(image.split(":") for image in images)

    assert [image for image in images if not re.search(r":\d+\.\d+", image)] == []
    assert tags["temporalio/admin-tools"] == tags["temporalio/server"]


def test_no_service_runs_as_root(services):
    users = re.findall(r"^USER (\d+)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)

    assert int(users[-1]) > 0
    # Temporal's server and tools images switch to their own user.
    assert {name: service["user"] for name, service in services.items() if "user" in service} == {
        "postgres": "postgres",
        "temporal-ui": "temporal",
    }


def test_the_build_context_holds_what_the_dockerfile_copies_and_no_more():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    rules = (ROOT / ".dockerignore").read_text().splitlines()

    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == set(" ".join(copies).split())
