"""Downloads a public reference from its publisher, and indexes it."""

import json
import re
import shutil
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit

import ijson
from filelock import FileLock

from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.core.storage import cache_folder, private_folder
from asktwice.models.embedder import DEFAULT_EMBEDDER
from asktwice.sources.build import IndexSummary, write_index
from asktwice.sources.corpus import documents_in
from asktwice.sources.drugs import is_slow_release
from asktwice.sources.readers.base import SourceFile
from asktwice.sources.readers.openfda import read_labels
from asktwice.sources.store import check_destination

OnDownload = Callable[[str, int, int | None], None]

_TIMEOUT_SECONDS = 60
_CHUNK = 2**20
_LARGEST_LISTING = 32 * 2**20
_TOPICS_FILE = re.compile(r"""[^\s"'<>=]*mplus_topics_compressed_(\d{4}-\d\d-\d\d)\.zip""")
_HOMEOPATHIC = re.compile(r"homeopath|\bhpus\b|\[hp_", re.I)
# The sections that tell how to use a drug. The rest are mostly trials, chemistry and packaging.
_KEPT_SECTIONS = re.compile(
    r"boxed_warning|indications_and_usage|purpose|dosage_|contraindications|warnings|\w*precautions"
    r"|adverse_reactions|drug_interactions|use_in_specific_populations|pregnancy|nursing_mothers|overdosage"
    r"|(?:pediatric|geriatric)_use|mechanism_of_action|pharmacokinetics|information_for_patients"
    r"|active_ingredient|do_not_use|ask_doctor|when_using|stop_use|storage_and_handling"
    r"|id|set_id|version|effective_time|openfda"
)


class Reference(NamedTuple):
    title: str
    listing: str
    """The address of the page that names the newest files."""
    release: Callable[[bytes], tuple[str, list[str]]]
    """The date and the addresses of those files, from that page."""
    documents: Callable[[list[Path], list[str]], Iterator[Source]]
    """What to index of the downloaded files. It may add to a list of warnings."""


def build_reference(
    name: str,
    out: str | Path,
    *,
    mirror: str | None = None,
    embedder: str | None = DEFAULT_EMBEDDER,
    min_coverage: float | None = None,
    on_download: OnDownload | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> IndexSummary:
    """Download a public reference and index it. A download that was cut off goes on where it stopped.

    Args:
        name: "medlineplus" for MedlinePlus's health topics, or "openfda" for US drug labels.
        out: The index's folder. An index that is there is replaced.
        mirror: The address of a copy of the publisher's list of files.
        embedder: The model that finds passages by their meaning. With None, only their words count.
        min_coverage: The share of a query's terms, weighted by rarity, that makes a passage relevant.
        on_download: Called with a file's name, its bytes so far, and its size if that is known.
        on_progress: Called with the number of passages so far.
    """
    if (reference := REFERENCES.get(name.lower())) is None:
        raise InputError(f"There is no reference named {name}. Choose {' or '.join(REFERENCES)}.")
    check_destination(Path(out))
    home = private_folder(cache_folder() / "references" / name.lower())
    with FileLock(home.with_suffix(".lock")):
        date, addresses = _newest_release(reference, mirror or reference.listing)
        for older in home.iterdir():
            if older.name != date:
                shutil.rmtree(older)
        files = [_download(address, private_folder(home / date), on_download) for address in addresses]
        warnings: list[str] = []
        found, title = reference.documents(files, warnings), f"{reference.title} of {date}"
        return write_index(found, Path(out), warnings, embedder, min_coverage, on_progress, reference=title)


def _newest_release(reference: Reference, listing: str) -> tuple[str, list[str]]:
    try:
        with _opened(listing, {}) as response:
            page = response.read(_LARGEST_LISTING)
    except (OSError, HTTPException) as error:
        raise InputError(f"Could not get {listing}: {error}. Check the network, or give --mirror.") from None
    with suppress(ValueError, KeyError, TypeError):
        date, addresses = reference.release(page)
        if addresses and re.fullmatch(r"\d{4}-\d\d-\d\d", date):
            return date, [urljoin(listing, address) for address in addresses]
    raise InputError(
        f"{listing} does not list the {reference.title} as expected. "
        "Download the files yourself, and give them to asktwice index."
    )


def _opened(address: str, headers: dict[str, str]) -> Any:
    if urlsplit(address).scheme not in ("http", "https"):
        raise InputError(f"{address} is not an http or https address.")
    request = urllib.request.Request(address, headers={"User-Agent": "asktwice", **headers})
    return urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)


def _download(address: str, folder: Path, on_download: OnDownload | None) -> Path:
    whole = folder / (re.sub(r"[^\w.-]|^\.", "_", urlsplit(address).path.rpartition("/")[2]) or "file.zip")
    part = whole.with_name(f"{whole.name}.part")
    if whole.exists():
        return whole
    try:
        for done, size in _filling(part, address):
            if on_download:
                on_download(whole.name, done, size)
    except (OSError, HTTPException) as error:
        raise InputError(f"The download of {address} stopped: {error}. Run it again to resume.") from None
    # Each file has a checksum, which also shows if two versions of it were joined.
    with suppress(zipfile.BadZipFile, zlib.error, EOFError), zipfile.ZipFile(part) as archive:
        if archive.testzip() is None:
            return part.replace(whole)
    part.unlink()
    raise InputError(f"{address} arrived damaged, or is no zip file. Run this again to download it afresh.")


def _filling(part: Path, address: str) -> Iterator[tuple[int, int | None]]:
    """Downloads what `part` lacks, and tells its bytes so far and its whole size."""
    done = part.stat().st_size if part.exists() else 0
    try:
        response = _opened(address, {"Range": f"bytes={done}-"} if done else {})
    except HTTPError as error:
        error.close()
        if done and error.code == 416:  # Nothing is left to send.
            return
        raise
    with response, part.open("ab" if response.status == 206 else "wb") as file:
        length = response.headers.get("Content-Length", "")
        size = file.tell() + int(length) if length.isdigit() else None
        while chunk := response.read1(_CHUNK):
            file.write(chunk)
            yield file.tell(), size
        if size and file.tell() < size:
            raise OSError(f"the connection closed at {file.tell():,} of {size:,} bytes")


def _topics_release(page: bytes) -> tuple[str, list[str]]:
    newest = max(_TOPICS_FILE.finditer(page.decode("latin-1")), key=lambda link: link[1])
    return newest[1], [newest[0]]


def _labels_release(page: bytes) -> tuple[str, list[str]]:
    labels = json.loads(page)["results"]["drug"]["label"]
    return labels["export_date"], [part["file"] for part in labels["partitions"]]


def _newest_labels(files: list[Path], warnings: list[str]) -> Iterator[Source]:
    """One label for each product. Most of openFDA's are repackagers' copies, or name no drug."""
    newest: dict[tuple[Any, ...], tuple[str, int]] = {}
    number = -1
    for number, record in enumerate(_records(files)):
        if product := _product(record):
            dated = (str(record.get("effective_time", "")), number)
            newest[product] = max(newest.get(product, dated), dated)
    kept = {number for _, number in newest.values()}
    if left_out := number + 1 - len(kept):
        why = "as older copies, homeopathic, or with no drug's name"
        warnings.append(f"Of {number + 1:,} labels, {left_out:,} were left out, {why}.")
    for number, record in enumerate(_records(files)):
        if number in kept:
            file = SourceFile.of("openFDA", b"")
            sections = {name: text for name, text in record.items() if _KEPT_SECTIONS.match(name)}
            found = list(read_labels(file, [sections]))
            yield from (section._replace(unread=tuple(file.unread)) for section in found)
            warnings += file.unread


def _records(files: list[Path]) -> Iterator[dict[str, Any]]:
    for file in files:
        try:
            with zipfile.ZipFile(file) as archive:
                for member in archive.namelist():
                    with archive.open(member) as stream:
                        yield from ijson.items(stream, "results.item")
        except ijson.JSONError:
            raise InputError(f"{file} does not hold openFDA's JSON. Delete it, and try again.") from None


def _product(record: dict[str, Any]) -> tuple[Any, ...] | None:
    """What sets one product's label apart from another's. None for a label that is no reference."""

    def joined(holder: dict[str, Any], *fields: str) -> str:
        return " ".join(str(text) for field in fields for text in holder.get(field) or ()).lower()

    names = record.get("openfda") or {}
    said = joined(record, "indications_and_usage", "active_ingredient", "purpose")
    said += joined(record, "package_label_principal_display_panel")
    if not names.get("generic_name") or _HOMEOPATHIC.search(said):
        return None
    is_slow = is_slow_release(joined(record, "dosage_forms_and_strengths")[:300])
    return is_slow, *(joined(names, key) for key in ("generic_name", "brand_name", "route", "product_type"))


REFERENCES = {
    "medlineplus": Reference(
        "MedlinePlus health topics", "https://medlineplus.gov/xml.html", _topics_release, documents_in
    ),
    "openfda": Reference(
        "openFDA drug labels", "https://api.fda.gov/download.json", _labels_release, _newest_labels
    ),
}
