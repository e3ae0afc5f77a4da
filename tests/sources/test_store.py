import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from asktwice import sources
from asktwice.core.errors import InputError
from asktwice.core.retrieval import Passage
from asktwice.sources import open_index
from tests.support.paths import ROOT

EXAMPLE = ROOT / "tests/formats/index-v1"
build_index = partial(sources.build_index, embedder=None)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "odd name?#%20")


def test_an_index_of_format_1_opens_whole(copy):
    with open_index(copy) as index:
        assert index.search("What treats type II sample fevers?") == [
            Passage(
                id="a/1",
                title="Examplol",
                text="Examplol is an invented drug for type 2 sample fever. The dose is 5 µg.",
                source="https://example.org/examplol",
            )
        ]
        assert [passage.source for passage in index.search("edema")] == ["invented.jsonl, line 2"]
    assert contents(copy) == contents(EXAMPLE)


def test_searching_needs_neither_bm25s_nor_torch():
    program = (
        "import sys; sys.modules.update(bm25s=None, torch=None); from asktwice.sources import open_index;"
        "print(open_index(sys.argv[1]).search('examplol')[0].id)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, EXAMPLE], text=True).strip() == "a/1"


def test_a_newer_format_is_refused_by_name_and_not_replaced(copy, write):
    with closing(sqlite3.connect(copy / "index.sqlite")) as database, database:
        database.execute("UPDATE about SET value = 3 WHERE name = 'format'")
    with pytest.raises(InputError, match="source index of format 3"):
        open_index(copy)
    with pytest.raises(InputError, match="source index of format 3"):
        build_index(write("a.txt", "Rest."), copy)


@pytest.mark.parametrize("kept", [0, 100, 9000])
def test_a_cut_index_is_named(kept, copy):
    path = copy / "index.sqlite"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="is damaged"):
        open_index(copy)


@pytest.mark.parametrize("name", ["notes.txt", "index.sqlite"])
def test_an_unrelated_folder_or_file_is_left_alone(name, write):
    file = write(f"mine/{name}", "My notes.")
    for out in (file.parent, file):
        with pytest.raises(InputError, match=r"not an (asktwice )?index"):
            build_index(write("a.txt", "Rest."), out)
        with pytest.raises(InputError, match=r"not an (asktwice )?index"):
            open_index(out)
    assert contents(file.parent) == {name: b"My notes."}


def test_a_failed_or_interrupted_build_changes_nothing(copy, write, tmp_path):
    def interrupt(passages):
        raise KeyboardInterrupt

    corpus = write("a.jsonl", '{"text": "Rest."}\n{"text"')
    for out in (copy, tmp_path / "new"):
        with pytest.raises(InputError, match="line 2"):
            build_index(corpus, out)
        with pytest.raises(KeyboardInterrupt):
            build_index(corpus, out, on_progress=interrupt)
    assert contents(copy) == contents(EXAMPLE)
    assert not (tmp_path / "new").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_a_killed_builds_draft_does_not_stay(name, copy, write):
    program = (
        "import os, signal; from asktwice.sources.store import Draft; from asktwice.cli.main import main;"
        f"Draft.add_passage = lambda *_: os.kill(os.getpid(), signal.{name}); main()"
    )
    corpus = write("a.txt", "Rest.")
    assert subprocess.run(
        [sys.executable, "-c", program, "index", corpus, "--words-only", "--out", copy]
    ).returncode
    assert len(contents(copy)) == 1 + (name == "SIGKILL")
    build_index(corpus, copy)
    assert list(contents(copy)) == ["index.sqlite"]


def test_a_second_build_leaves_the_draft_of_a_running_one_alone(copy, write):
    other = write("b.txt", "Asthma wheezes.")
    build_index(write("a.txt", "Gout hurts."), copy, on_progress=lambda _: build_index(other, copy))
    with open_index(copy) as index:
        assert len(index.search("gout")) == 1


def test_a_rebuild_inside_the_corpus_does_not_disturb_an_open_index(write):
    folder = write("guides/a.txt", "Gout hurts.").parent
    build_index(folder, folder / "index")
    with open_index(folder / "index") as old:
        write("guides/a.txt", "Asthma wheezes.")
        assert build_index(folder, folder / "index").warnings == ()
        with open_index(folder / "index") as new:
            assert [len(index.search("gout")) for index in (old, new)] == [1, 0]
    assert (folder / "index/index.sqlite").stat().st_mode & 0o077 == 0
