import pytest

from asktwice.sources import open_index
from tests.support.command import asktwice


@pytest.fixture
def guides(tmp_path):
    (tmp_path / "guides").mkdir()
    (tmp_path / "guides/\x1b[2J[red]lost.pdf").write_text("Not a PDF.")
    return tmp_path / "guides"


def test_index_counts_on_stdout_and_names_what_it_left_out_on_stderr(guides, tmp_path):
    (guides / "gout.md").write_text("# Gout\nGive colchicine.")
    (tmp_path / "more.jsonl").write_text('{"advice": "Asthma needs a spacer."}')
    done = asktwice("index", "guides", "more.jsonl", "--out", "index", "--text-field", "advice", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "Indexed into index (documents: 2, passages: 2).\n")
    [warning] = done.stderr.splitlines()
    assert "\\x1b[2J[red]lost.pdf is left out" in warning
    with open_index(tmp_path / "index") as index:
        assert index.search("gout")[0].source == "guides/gout.md, line 1"


@pytest.mark.parametrize(("corpus", "cause"), [("guides", "lost.pdf"), ("absent", "absent does not exist")])
def test_a_corpus_without_text_exits_2_and_writes_nothing(corpus, cause, guides, tmp_path):
    done = asktwice("index", corpus, "--out", "index", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "index").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Give either"),
        (("guides", "--reference", "openfda"), "Give either"),
        (("--reference", "x"), "named x"),
    ],
)
def test_it_takes_either_files_or_a_known_reference(arguments, cause, tmp_path):
    done = asktwice("index", *arguments, "--out", "index", cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (2, True)


@pytest.mark.real_model
def test_a_rerank_model_that_cannot_load_fails_before_indexing(guides, tmp_path):
    (guides / "gout.txt").write_text("Give colchicine.")
    done = asktwice("index", guides, "--out", tmp_path / "index", "--rerank", guides)
    assert done.returncode == 2
    assert not (tmp_path / "index").exists()
