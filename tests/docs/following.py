"""Follows a page of the manual as a reader would: each `console` command and each `pycon` statement.

The tests do so with a stand-in for the local models. `python -m tests.docs.following PAGE...` uses the real
ones, and prints what the page should show.
"""

import contextlib
import io
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

from asktwice.cli.main import app
from tests.service.harness import wait_until
from tests.support.paths import ROOT

_FIGURE = re.compile(r"\d\.\d|\d%")


class Step(NamedTuple):
    is_python: bool
    typed: str
    shown: str


def steps(text):
    for language, block in re.findall(r"^```(console|pycon)\n(.*?)^```", text, re.S | re.M):
        for part in re.split(r"^(?:\$|>>>) ", block.replace("\\\n", ""), flags=re.M)[1:]:
            is_python = language == "pycon"
            typed = re.match(r".*\n(?:\.\.\..*\n)*" if is_python else r".*\n", part)[0]
            yield Step(is_python, re.sub(r"^\.\.\. ?", "", typed, flags=re.M), part.removeprefix(typed))


def matches(shown, printed):
    """A line "..." stands for any lines. In a line with a decimal or a percentage, numbers may differ."""

    def pattern(line):
        if line.strip() == "...":
            return ".*"
        words = re.sub("─+", "─+", r"\s+".join(map(re.escape, line.split())))
        return (
            re.sub(r"(?:\\-)?\d+(?:(?:\\\.|,)\d+)*", r"-?[\\d.,]+", words) if _FIGURE.search(line) else words
        )

    return bool(re.fullmatch(r"\s*".join(["", *map(pattern, shown.splitlines()), ""]), printed, re.S))


def follow(page, folder, command="asktwice"):
    """Yields each step and what it printed. `command` is the module that runs asktwice in the background."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    ports, names, jobs = {"8000": _free_port(), "8080": _free_port()}, {}, []
    status = 0
    with contextlib.chdir(folder), contextlib.ExitStack() as running:
        for step in steps(page.read_text(encoding="utf-8")):
            assert status == 0 or step.typed.strip() == "echo $?", "a command failed, and the page hides it"
            typed = re.sub(r"\b80[08]0\b", lambda port: ports[port[0]], step.typed)
            match [] if step.is_python else shlex.split(typed):
                case []:
                    printed = _python(typed, names)
                case ["kill", *numbers]:
                    assert numbers == [f"%{number + 1}" for number in range(len(jobs))]
                    printed = running.close() or ""
                case [program, *words, "&"]:
                    serve = ["-m", command, *words, "--port", ports["8000"]]
                    jobs.append({"python": words, "asktwice": serve}[program])
                    printed = running.enter_context(_in_background(jobs[-1], folder / f"job{len(jobs)}"))
                case ["asktwice", *words]:
                    done = CliRunner().invoke(app, words, catch_exceptions=False)
                    printed, status = done.output, done.exit_code
                case ["echo", "$?"]:
                    printed, status = f"{status}\n", 0
                case _:
                    raise AssertionError(f"{page.name} has a command that cannot be followed: {typed}")
            for usual, port in ports.items():
                printed = printed.replace(f":{port}", f":{usual}")
            yield step, printed
        assert status == 0, printed


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def _python(source, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(source, "<manual>", "single"), names)
    return printed.getvalue()


@contextlib.contextmanager
def _in_background(arguments, log):
    """Yields what the server has printed once it names its address."""

    def is_listening():
        assert process.poll() is None, log.read_text()
        return "http://127.0.0.1" in log.read_text()

    with (
        log.open("w") as output,
        subprocess.Popen([sys.executable, *arguments], stdout=output, stderr=output) as process,
    ):
        try:
            wait_until(is_listening, 500)
            yield log.read_text()
        finally:
            process.kill()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as temporary:
            for step, printed in follow(Path(name).resolve(), Path(temporary)):
                verdict = "" if matches(step.shown, printed) else f"  # DIFFERS from {name}"
                print(">>>" if step.is_python else "$", step.typed.strip() + verdict)
                print(printed, end="", flush=True)
