"""The downloads run against a copy on the loopback address, in the publishers' layouts."""

import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from asktwice.core.errors import InputError
from asktwice.sources import build_reference, open_index
from tests.support.command import asktwice
from tests.support.labels import label

TOPICS = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE health-topics PUBLIC "-//NLM//DTD health-topics //EN" "mplus_topics.dtd">
<health-topics total="2" date-generated="03/04/2026 02:30:00">
<health-topic title="Gout" url="https://example.org/gout.html" id="1" language="English">
<full-summary>&lt;p&gt;Gout is caused by urate crystals.&lt;/p&gt;</full-summary></health-topic>
<health-topic title="Gota" url="https://example.org/gota.html" id="2" language="Spanish">
<full-summary>&lt;p&gt;La gota es una artritis.&lt;/p&gt;</full-summary></health-topic>
</health-topics>"""
NEWEST = "/xml/mplus_topics_compressed_2026-03-04.zip"


def zipped(name, text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        server, asked = self.server, self.headers.get("Range")
        server.requests.append((self.path, asked))
        if self.path not in server.files:
            return self.send_error(404)
        start = int(asked[6:-1]) if asked and server.resumes else 0
        body = server.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[: server.cuts.pop(self.path, None)])

    def log_message(self, *_):
        pass


@pytest.fixture
def publisher():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Publisher)
    server.address = f"http://127.0.0.1:{server.server_port}"
    server.requests, server.cuts, server.resumes = [], {}, True
    parts = [
        [
            label("EXAMPLOL", dosage="Take 9 mg daily.", date="20200101"),
            {"set_id": "x", "warnings": ["None."]},
        ],
        [
            label("EXAMPLOL", dosage="Take 5 mg daily."),
            label("ARNICA", dosage="Take 1.", purpose="Homeopathic"),
        ],
    ]
    partitions = [{"file": f"{server.address}/label-{n}.json.zip", "size_mb": "0.01"} for n in range(2)]
    listing = {"results": {"drug": {"label": {"export_date": "2026-03-02", "partitions": partitions}}}}
    server.files = {
        "/xml.html": f'<a href="/xml/mplus_topics_compressed_2026-03-03.zip"><a href="{NEWEST}">'.encode(),
        NEWEST: zipped("mplus_topics_2026-03-04.xml", TOPICS),
        "/download.json": json.dumps(listing).encode(),
        **{
            f"/label-{n}.json.zip": zipped("label.json", json.dumps({"meta": {}, "results": part}))
            for n, part in enumerate(parts)
        },
    }
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def topics(publisher, tmp_path):
    mirror = f"{publisher.address}/xml.html"
    return lambda **options: build_reference(
        "medlineplus", tmp_path / "i", mirror=mirror, embedder=None, **options
    )


def test_the_command_indexes_the_newest_topics_and_tells_their_size_and_date(publisher, tmp_path):
    options = ("--reference", "medlineplus", "--mirror", f"{publisher.address}/xml.html", "--words-only")
    done = asktwice("index", *options, "--out", "index", cwd=tmp_path)
    assert done.returncode == 0
    assert done.stdout.startswith("Indexed MedlinePlus health topics of 2026-03-04 into index (documents: 1")
    assert "mplus_topics_compressed_2026-03-04.zip" in done.stderr
    assert f"{len(publisher.files[NEWEST])} bytes" in done.stderr
    with open_index(tmp_path / "index") as index:
        assert index.reference == "MedlinePlus health topics of 2026-03-04"
        assert [passage.source for passage in index.search("gout")] == ["https://example.org/gout.html"]


def test_only_the_newest_label_of_a_product_counts_and_no_homeopathic_one(publisher, tmp_path):
    summary = build_reference(
        "openfda", tmp_path / "i", mirror=f"{publisher.address}/download.json", embedder=None
    )
    assert summary.reference == "openFDA drug labels of 2026-03-02"
    assert summary.warnings[0].startswith("Of 4 labels, 3 were left out")
    with open_index(tmp_path / "i") as index:
        [passage] = index.search("examplol dose")
        assert "5 mg" in passage.text
        assert index.search("arnica") == []


@pytest.mark.parametrize("resumes", [True, False])
def test_a_download_that_is_cut_off_goes_on_where_it_stopped(publisher, topics, resumes):
    publisher.cuts[NEWEST], publisher.resumes = 100, resumes
    with pytest.raises(InputError, match=r"closed at 100 of .* again to resume"):
        topics()
    told = []
    assert topics(on_download=lambda *progress: told.append(progress[1:])).documents == 1
    assert publisher.requests[-1] == (NEWEST, "bytes=100-")
    assert told[-1] == (len(publisher.files[NEWEST]),) * 2
    topics()
    assert publisher.requests[-1] == ("/xml.html", None)


def test_a_file_that_changed_in_mid_download_is_fetched_afresh(publisher, topics):
    publisher.cuts[NEWEST] = 200
    with pytest.raises(InputError, match="resume"):
        topics()
    publisher.files[NEWEST] = zipped(
        "mplus_topics_2026-03-04.xml", TOPICS.replace("1.0", '1.0" standalone="no')
    )
    with pytest.raises(InputError, match="arrived damaged"):
        topics()
    publisher.files[NEWEST] = zipped("topics.xml", TOPICS)
    assert topics().documents == 1


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (None, "Could not get .*404"),
        (b"<p>Moved.</p>", "does not list the MedlinePlus health topics"),
        (b'<a href="file:///mplus_topics_compressed_2026-03-04.zip">', "not an http or https address"),
    ],
)
def test_a_listing_that_is_gone_or_changed_is_named_and_nothing_is_written(
    publisher, topics, tmp_path, page, cause
):
    publisher.files = {"/xml.html": page} if page else {}
    with pytest.raises(InputError, match=cause):
        topics()
    assert not (tmp_path / "i").exists()


def test_a_folder_that_is_no_index_is_refused_before_any_download(publisher, topics, write):
    write("i/notes.txt", "Mine.")
    with pytest.raises(InputError, match="is not an index"):
        topics()
    assert publisher.requests == []
