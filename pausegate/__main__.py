from pausegate.cli.main import app

app(prog_name="pausegate")
