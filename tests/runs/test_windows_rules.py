"""Windows replaces and removes no open file, and writes a text file's line ends as CR LF."""

import os
from pathlib import Path

import psutil
import pytest

from asktwice.core.errors import InputError
from asktwice.core.storage import write_whole
from asktwice.runs import run
from asktwice.runs.resuming import sole_writer
from tests.support.runs import Clinic, exam, ids, stored


@pytest.fixture(autouse=True)
def windows_rules(monkeypatch):
    def unless_open(change):
        def checked(*paths, **options):
            if {str(Path(path).resolve()) for path in paths} & {
                f.path for f in psutil.Process().open_files()
            }:
                raise PermissionError(13, "The file is in use")
            return change(*paths, **options)

        return checked

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, unless_open(getattr(os, name)))
    fdopen = os.fdopen

    def translating(descriptor, mode, newline=None, **options):
        return fdopen(
            descriptor, mode, newline="\r\n" if newline is None and "b" not in mode else newline, **options
        )

    monkeypatch.setattr(os, "fdopen", translating)


def test_a_run_rewrites_its_results_and_goes_on(tmp_path):
    file, folder, clinic = exam(tmp_path, 3), tmp_path / "run", Clinic()
    run(file, folder, clinic())
    run(file, folder, clinic(threshold=0.9, methods=["two-phase", "verbalized-confidence"]))
    assert [(row["id"], row["decision"]) for row in stored(folder)] == [(key, "accept") for key in ids(3)]


def test_a_run_that_is_refused_shows_its_own_error_and_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="its own"), sole_writer(tmp_path / "run"):
        raise InputError("its own")
    assert not (tmp_path / "run").exists()


def test_a_file_holds_the_bytes_that_its_checksum_was_taken_of(tmp_path):
    write_whole(tmp_path / "set.csv", "a\nb\r\n")
    assert (tmp_path / "set.csv").read_bytes() == b"a\nb\r\n"
