"""Benchmarks by name: fetched once at a pinned commit, verified, and cached."""

import hashlib
import http.client
import json
import os
import urllib.request
from pathlib import Path

from asktwice.core.errors import InputError
from asktwice.core.storage import cache_folder, private_folder, write_whole
from asktwice.datasets import limits
from asktwice.datasets.formats import RowFile

HOME = "https://raw.githubusercontent.com"
MIRROR_VARIABLE = "ASKTWICE_DATA_MIRROR"
TIMEOUT_SECONDS = 60
LARGEST_BYTES = 16 * limits.MIB

_PUBMEDQA = "pubmedqa/pubmedqa/1cbae8e92f72f20c8d3747cbb3bf5bc53554d997/data"
# The other three sets' authors keep them outside git, so these are unchanged copies in public repositories.
_MEDQA = "carlwharris/cog-bias-med-LLMs/bee2807d6de1fa7a86588fb13b17de8c9c13556d/data_clean/questions/US"
_MIRAGE = "Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata"
_MMLU = {
    "anatomy": "966dfd5c4579885ebdb8c05d6754ae5834f672632586d8595be3c0f9360e6f4e",
    "clinical_knowledge": "06a1ea973000d5ef5d2664c4ac1c68d0423f1cab6b3b682be7942633740811f1",
    "college_biology": "e1204cb9d19887ea266145f038b5d4cc1fbc33d7efce186259c4ecca1cbe3119",
    "college_medicine": "9c533cfff89edaa317b2e79bbabcdd5e2e522e019679cb4a6475e5f2a1861b1e",
    "medical_genetics": "cc30c698e94f12c00e610a39c62d1a1d9587fa53c005359317346081f722c5e6",
    "professional_medicine": "a034bf0dda10cb0848bdd3097eb1547d61ca2dac9e9b871563691621c38d51e9",
}
_SHA256 = {
    "ori_pqal.json": "8b3276be8942ebbd77f3ddcda12c1749bf0e490045a736fd8438ee40cf37a41d",
    "test_ground_truth.json": "939fe566f09017d13b1ca64d2ddfee0bc2374b366048152997669cccedc44d51",
    "phrases_no_exclude_test.jsonl": "c3b905ccfa66152dc25afbcb2c10e86c0bdb208824f0658fcdb2c040f60a2beb",
    "dev.json": "a2b5f53890f4e742b728378fb847bc5338088d48ea01218676379f587270af31",
    **{f"{subject}_test.csv": sha256 for subject, sha256 in _MMLU.items()},
}
NAMED = {
    "pubmedqa": f"{_PUBMEDQA}/ori_pqal.json",
    "medqa": f"{_MEDQA}/4_options/phrases_no_exclude_test.jsonl",
    "medmcqa": f"{_MIRAGE}/medmcqa/data/dev.json",
    "mmlu-medical": f"{_MIRAGE}/mmlu/data/test/{{}}_test.csv",
}


def fetch_named(name: str) -> list[RowFile]:
    if name == "mmlu-medical":
        return [RowFile(_fetched(NAMED[name].format(each)), "utf-8", subject=each) for each in _MMLU]
    only_ids = None
    if name == "pubmedqa":
        only_ids = frozenset(json.loads(_fetched(f"{_PUBMEDQA}/test_ground_truth.json").read_bytes()))
    return [RowFile(_fetched(NAMED[name]), "utf-8", only_ids=only_ids)]


def _fetched(remote: str) -> Path:
    """`remote` is owner/repository/commit/path."""
    sha256 = _SHA256[name := remote.rpartition("/")[2]]
    path = private_folder(cache_folder() / "datasets") / f"{sha256[:12]}-{name}"
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        write_whole(path, _download(remote, sha256).decode())
    return path


def _download(remote: str, sha256: str) -> bytes:
    mirror = os.environ.get(MIRROR_VARIABLE)
    # A mirror's address may hold a password, so messages give the variable in its place.
    shown = f"{f'${MIRROR_VARIABLE}' if mirror else HOME}/{remote}"
    way_out = f"Try again, set {MIRROR_VARIABLE} to a mirror, or download the file and pass its path."
    try:
        address = f"{(mirror or HOME).rstrip('/')}/{remote}"
        with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response:
            content: bytes = response.read(LARGEST_BYTES)
    except (ValueError, http.client.InvalidURL):
        raise InputError(f"{MIRROR_VARIABLE} must be an address such as https://HOST/FOLDER.") from None
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"Could not download {shown} ({error}). {way_out}") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f"{shown} came cut short or altered: its SHA-256 is not the pinned one. {way_out}")
    return content
