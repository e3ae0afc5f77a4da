import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import PurePosixPath

import pytest

from asktwice.core.errors import InputError
from asktwice.core.storage import cache_folder
from asktwice.datasets import Dataset


@pytest.fixture
def mirror(shared, monkeypatch):
    """A local server with the published files. Set `.fault` to spoil its replies."""
    files = {path.name: path for path in (shared / "data").rglob("*") if path.is_file()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            content = files[PurePosixPath(self.path).name].read_bytes()
            self.send_response(404 if server.fault == "absent" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            spoiled = {"absent": b"", "cut": content[:1000], "altered": content.replace(b'"A"', b'"B"')}
            self.wfile.write(spoiled.get(server.fault, content))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault = [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ASKTWICE_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_pubmedqa_is_the_official_test_half(mirror, shared):
    official = json.loads((shared / "data/pubmedqa/test_ground_truth.json").read_bytes())
    assert {question.id: question.gold for question in Dataset("pubmedqa")} == official


def test_mmlu_medical_joins_six_subjects(mirror):
    subjects = Counter(question.subject for question in Dataset("mmlu-medical"))
    assert (len(subjects), subjects.total(), subjects["college_medicine"]) == (6, 1089, 173)


@pytest.mark.parametrize(("name", "count"), [("medqa", 1273), ("medmcqa", 4183)])
def test_a_set_is_downloaded_once(mirror, name, count):
    assert len(Dataset(name)) == count
    assert len(Dataset(name, limit=5)) == 5
    assert len(mirror.requests) == 1


@pytest.mark.parametrize(("fault", "cause"), [("absent", "404"), ("cut", "SHA-256"), ("altered", "SHA-256")])
def test_a_failed_download_leaves_nothing_and_the_next_one_works(mirror, fault, cause):
    mirror.fault = fault
    with pytest.raises(InputError, match=f"{cause}.*ASKTWICE_DATA_MIRROR"):
        Dataset("medqa").check()
    assert not list((cache_folder() / "datasets").iterdir())
    mirror.fault = None
    assert len(Dataset("medqa", limit=1)) == 1


def test_a_damaged_copy_is_fetched_again(mirror):
    first = list(Dataset("medqa", limit=1))
    [copy] = (cache_folder() / "datasets").iterdir()
    copy.write_text('{"question": "Damaged?"}')
    assert list(Dataset("medqa", limit=1)) == first


def test_a_run_folder_named_after_a_set_does_not_hide_it(mirror, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "medqa").mkdir()
    assert len(Dataset("medqa", limit=2)) == 2
