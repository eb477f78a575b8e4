from typer.testing import CliRunner

import tornado_py as tp
from tornado_py.cli import app


def test_the_command_prints_its_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"tornado-py {tp.__version__}\n")
