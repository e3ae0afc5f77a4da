"""What the child processes of tests do. Each takes its parent's present environment first."""

import os
import resource
import signal
import sys

# Imported here for the process that children are forked from.
import openai.resources.chat  # noqa: F401

import asktwice.cli.drawing
import asktwice.models.server.model
import asktwice.runs.runner  # noqa: F401
from asktwice.cli.main import main
from asktwice.runs.journal import Journal


def command(environment, arguments, stderr=None, largest_file=None):
    """The command. Past `largest_file` bytes the kernel cuts writes short, as on a full disk."""
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if stderr:
        os.dup2(os.open(stderr, os.O_WRONLY | os.O_CREAT), 2)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv = ["asktwice", *map(str, arguments)]
    main()


def die_while_rewriting(environment, folder, at):
    journal = Journal(folder)
    list(journal.load())
    journal.revise(lambda row: os.kill(os.getpid(), signal.SIGKILL) if row.id == at else row)
