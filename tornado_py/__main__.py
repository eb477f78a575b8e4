from tornado_py.cli import app

app(prog_name="tornado-py")
