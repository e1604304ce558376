"""The commands and their options. Each imports what it needs when it runs, to keep start-up short."""

from pathlib import Path
from typing import Annotated

import typer

from pausegate.cli import (
    approval_commands,
    audit_commands,
    dispatch_commands,
    flow_commands,
    installation_commands,
    people_commands,
    repair_commands,
    run_commands,
)
from pausegate.cli.reporting import reported

app = typer.Typer(
    help="Durable pauses and audited approvals for teams that run Temporal.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
db, objects = (typer.Typer(no_args_is_help=True, rich_markup_mode=None) for _ in range(2))
app.add_typer(db, name="db", help="Manage the database named by PAUSEGATE_DATABASE_URL.")
app.add_typer(people_commands.directory, name="directory")
app.add_typer(objects, name="objects", help="Declare the objects of the record store.")
app.add_typer(people_commands.token, name="token")
app.add_typer(people_commands.key, name="key")
app.command()(people_commands.link)
app.add_typer(flow_commands.flows, name="flows")
app.add_typer(run_commands.runs, name="runs")
app.command()(run_commands.resume)
app.command()(run_commands.signal)
app.command()(repair_commands.attention)
app.command()(repair_commands.pauses)
run_commands.runs.command()(repair_commands.migrate)
run_commands.runs.command()(repair_commands.retry)
run_commands.runs.command()(repair_commands.dismiss)
app.add_typer(approval_commands.approvals, name="approvals")
app.add_typer(dispatch_commands.dispatch, name="dispatch")
app.add_typer(dispatch_commands.connection, name="connection")
app.add_typer(dispatch_commands.brake, name="brake")
app.add_typer(audit_commands.audit, name="audit")
app.command()(audit_commands.verify)
app.command()(installation_commands.doctor)
app.command()(installation_commands.recover)
app.command()(installation_commands.export)
app.command("import")(installation_commands.import_)

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]


@app.command()
def demo() -> None:
    """Run a supplier onboarding through a kill, an approval and one outside write."""
    from pausegate.cli.demo.story import run_demo

    with reported():
        run_demo()


@app.command()
def dev(
    data_dir: Annotated[Path, typer.Option(file_okay=False, help="Where everything is kept.")] = Path(
        ".pausegate"
    ),
    port: Port = 3900,
    flows: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Publish the flow files in this folder.")
    ] = None,
    directory: Annotated[Path | None, typer.Option(help="A file of users and their positions.")] = None,
    objects: Annotated[Path | None, typer.Option(help="A file of objects and who may use them.")] = None,
    connections: Annotated[Path | None, typer.Option(help="A file of the receivers that flows name.")] = None,
    database_url: Annotated[str | None, typer.Option(help="Use this database instead of SQLite.")] = None,
    temporal_ui_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve Temporal's UI.")
    ] = None,
) -> None:
    """Run Temporal, a database, the API and a worker on this machine."""
    from pausegate.cli.dev import run_dev

    with reported():
        run_dev(data_dir, port, flows, directory, objects, connections, database_url, temporal_ui_port)


@app.command()
def temporal(
    data_dir: Annotated[Path, typer.Option(file_okay=False, help="Where it keeps its state.")] = Path(
        ".pausegate"
    ),
    port: Port = 7233,
    ui_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Serve its UI.")] = None,
) -> None:
    """Run only Temporal's development server, for an app that embeds Pausegate."""
    from pausegate.cli.dev import run_temporal

    with reported():
        run_temporal(data_dir, port, ui_port)


@app.command()
def api(host: str = "127.0.0.1", port: Port = 3900) -> None:
    """Serve the HTTP API and the console."""
    from pausegate.cli.processes import run_api

    with reported():
        run_api(host, port)


@app.command()
def worker(
    health_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Answer 200 on this loopback port while polling.")
    ] = None,
) -> None:
    """Run flows."""
    from pausegate.cli.processes import run_worker

    with reported():
        run_worker(health_port)


@app.command()
def validate(files: Annotated[list[Path], typer.Argument(help="Flows in JSON or YAML.")]) -> None:
    """Report every fault in flow files. Exits 1 if there is any."""
    from pausegate.cli.files import read_flow
    from pausegate.setup import load_setup

    with reported():
        load_setup()
    results = [read_flow(path) for path in files]
    for path, (_, faults) in zip(files, results, strict=True):
        typer.echo("\n".join(faults) or f"{path}: ok")
    raise typer.Exit(any(faults for _, faults in results))


@app.command()
def graph(file: Path) -> None:
    """Print a flow file's graph in Mermaid."""
    from pausegate.cli.files import read_flow
    from pausegate.errors import ValidationFailed
    from pausegate.interpreter.drawing import as_mermaid
    from pausegate.setup import load_setup

    with reported():
        load_setup()
        flow, faults = read_flow(file)
        if flow is None:
            raise ValidationFailed("\n".join(faults))
    typer.echo(as_mermaid(flow))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a flow."""
    import json

    from pausegate.interpreter.flow import Flow
    from pausegate.setup import load_setup

    with reported():
        load_setup()
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    typer.echo(json.dumps(dialect | Flow.model_json_schema(), indent=2))


@db.command()
def upgrade() -> None:
    """Create the tables, or bring them up to this release."""
    from pausegate.cli.administration import upgrade_database

    with reported():
        upgrade_database()
    typer.echo("The database is up to date.")


@objects.command("apply")
def apply_objects(file: Path) -> None:
    """Replace the declared objects with FILE. One that is not in it is closed, and keeps its records."""
    from pausegate.cli.administration import in_transaction
    from pausegate.cli.files import read_model
    from pausegate.records.declarations import Declarations, apply_declarations

    with reported():
        declared = read_model(file, Declarations)
        removed = in_transaction(apply_declarations, declared)
    typer.echo(f"Objects: {len(declared.objects)}." + (f" Removed: {', '.join(removed)}." if removed else ""))
