"""Downloads a public reference from its publisher, and indexes it."""

import json
import re
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit

import ijson
from filelock import FileLock

from asktwice.core.errors import InputError
from asktwice.core.storage import cache_folder, private_folder
from asktwice.models.embedder import DEFAULT_EMBEDDER
from asktwice.sources.build import IndexSummary, write_index
from asktwice.sources.corpus import Corpus
from asktwice.sources.drugs import is_slow_release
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


class Release(NamedTuple):
    date: str
    addresses: list[str]


class Reference(NamedTuple):
    title: str
    listing: str
    """The address of the page that names the newest files."""
    release: Callable[[bytes], Release]
    corpus: Callable[[list[Path], Path, list[str]], list[Path]]
    """What to index of the downloaded files. It may write into a folder, and add warnings."""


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
        release = _newest_release(reference, mirror or reference.listing)
        for older in home.iterdir():
            if older.name != release.date:
                shutil.rmtree(older)
        folder = private_folder(home / release.date)
        files = [_download(address, folder, on_download) for address in release.addresses]
        with tempfile.TemporaryDirectory(dir=home) as work:
            warnings: list[str] = []
            corpus = Corpus(reference.corpus(files, Path(work), warnings))
            corpus.warnings += warnings
            return write_index(
                corpus.documents(),
                Path(out),
                corpus.warnings,
                embedder=embedder,
                min_coverage=min_coverage,
                reference=f"{reference.title} of {release.date}",
                on_progress=on_progress,
            )


def _newest_release(reference: Reference, listing: str) -> Release:
    try:
        with _opened(listing, {}) as response:
            page = response.read(_LARGEST_LISTING)
    except (OSError, HTTPException) as error:
        raise InputError(f"Could not get {listing}: {error}. Check the network, or give --mirror.") from None
    try:
        date, addresses = reference.release(page)
        if addresses and re.fullmatch(r"\d{4}-\d\d-\d\d", date):
            return Release(date, [urljoin(listing, address) for address in addresses])
    except (ValueError, KeyError, TypeError):
        pass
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
        _fill(part, address, lambda done, size: on_download(whole.name, done, size) if on_download else None)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"The download of {address} stopped: {error}. Run this again to resume it."
        ) from None
    try:
        # Each file has a checksum, which also shows if two versions of it were joined.
        with zipfile.ZipFile(part) as archive:
            if archive.testzip() is None:
                return part.replace(whole)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        pass
    part.unlink()
    raise InputError(f"{address} arrived damaged, or is no zip file. Run this again to download it afresh.")


def _fill(part: Path, address: str, tell: Callable[[int, int | None], None]) -> None:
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
            tell(file.tell(), size)
        if size and file.tell() < size:
            raise OSError(f"the connection closed at {file.tell():,} of {size:,} bytes")


def _topics_release(page: bytes) -> Release:
    newest = max(_TOPICS_FILE.finditer(page.decode("latin-1")), key=lambda link: link[1])
    return Release(newest[1], [newest[0]])


def _labels_release(page: bytes) -> Release:
    labels = json.loads(page)["results"]["drug"]["label"]
    return Release(labels["export_date"], [part["file"] for part in labels["partitions"]])


def _newest_labels(files: list[Path], work: Path, warnings: list[str]) -> list[Path]:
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
    with (path := work / "openFDA.jsonl").open("w", encoding="utf-8") as lines:
        for number, record in enumerate(_records(files)):
            if number in kept:
                sections = {name: text for name, text in record.items() if _KEPT_SECTIONS.match(name)}
                lines.write(json.dumps(sections) + "\n")
    return [path]


def _records(files: list[Path]) -> Iterator[dict[str, Any]]:
    for file in files:
        try:
            with zipfile.ZipFile(file) as archive:
                for member in archive.namelist():
                    with archive.open(member) as stream:
                        yield from ijson.items(stream, "results.item", use_float=True)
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
    return *(
        joined(names, field) for field in ("generic_name", "brand_name", "route", "product_type")
    ), is_slow


REFERENCES = {
    "medlineplus": Reference(
        "MedlinePlus health topics",
        "https://medlineplus.gov/xml.html",
        _topics_release,
        lambda files, *_: files,
    ),
    "openfda": Reference(
        "openFDA drug labels", "https://api.fda.gov/download.json", _labels_release, _newest_labels
    ),
}
