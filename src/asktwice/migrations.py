"""Every older format, upgraded as it is loaded. No other module knows of one, and none is ever written.

| stored thing            | before 0.1.0 | 0.1.0 | 0.2.0 |
|-------------------------|--------------|-------|-------|
| run, policy, store      | 1            | 2     | 3     |
| index                   | 1            | 1     | 2     |
| cache of calls          | 1            | 1     | 1     |
| a run's file of labels  |              | 1     | 1     |

The functions here take and give plain JSON, so that today's types never have to hold an old shape.
"""

import json
import sqlite3
from collections.abc import Collection
from typing import Any

from asktwice.core.assessment import PANEL, member_of
from asktwice.core.chat import Message
from asktwice.core.exchange import Hashes
from asktwice.core.setup import FORMAT, QUICK_CHECKS

Json = dict[str, Any]

NO_QUESTION = "What are the facts?"
"""Up to format 2, this stood where a reply had no question. The keys of labels and sheets still hash it."""

# What each method of formats 1 and 2 rested on, of the settings, roles and prompts that only some did.
_NLI = {"nli", "entail"}
_STEPS = {*_NLI, QUICK_CHECKS, "sources", "plan", "replan", "blind", "informed", "cove", "step", "conclusion"}
_CLAIMS = {*_STEPS, "checker", "verifiers"}
_RESTED_ON: dict[str, Collection[str]] = {
    **dict.fromkeys(("claim-support", "claim-belief"), _CLAIMS),
    **dict.fromkeys(("two-phase", "two-phase-soft", "cove", "step", "conclusion"), _STEPS),
    **dict.fromkeys(("lexical-similarity", "predictive-entropy", "length-normalized-entropy"), _NLI),
    **dict.fromkeys(("semantic-entropy", "discrete-semantic-entropy", "sar", "selfcheck-nli"), _NLI),
    **dict.fromkeys(("degree", "laplacian-eigenvalues", "eccentricity"), _NLI),
    **dict.fromkeys(("answer-agreement", "option-shuffle", "option-shuffle-soft"), ()),
    **dict.fromkeys(("perplexity", "mean-token-entropy"), ()),
    "option-probability": {QUICK_CHECKS},
    "p-true": {QUICK_CHECKS, "p-true"},
    "verbalized-confidence": {QUICK_CHECKS, "confidence"},
    PANEL: {"verifiers"},
}
_ONLY_FOR_SOME = {"judge", "grade"}.union(*_RESTED_ON.values())
_BUILT_IN_RULE = ("claim-support", "claim-belief", "option-shuffle", "option-shuffle-soft")


# Runs and policies


def run_info(stored: Json) -> Json:
    """`run.json`, or the same in a store's header. It keeps its `format`, by which its rows are read."""
    if stored["format"] >= FORMAT:
        return stored
    methods = [*stored.get("methods", ()), *(_BUILT_IN_RULE if stored.get("built_in_methods") else ())]
    copied = stored.get("policy")
    return stored | {
        "setup": _stamped(stored["setup"], methods),
        "policy": policy(copied) if copied and "stages" in copied else copied,
    }


def policy(stored: Json) -> Json:
    """With the versions behind its scores, and without the settings and prompts that play no part in them."""
    if stored["format"] >= FORMAT:
        return stored
    named = {name for stage in stored["stages"] for name in stage["methods"]}
    methods = {PANEL if member_of(name) else name for name in named - {*stored.get("outside_scores", ())}}
    # What another package's method rests on is not known.
    unused = _ONLY_FOR_SOME.difference(*(_RESTED_ON.get(name, _ONLY_FOR_SOME) for name in methods))
    setup = {
        part: {name: value for name, value in entries.items() if _role(name) not in unused}
        for part, entries in _stamped(stored["setup"], methods).items()
    }
    versions = {name: version for name, version in setup["versions"].items() if name in methods}
    return stored | {"format": FORMAT, "setup": setup | {"versions": versions}}


def _role(name: str) -> str:
    return "verifiers" if name.startswith("verifier ") else name


def _stamped(setup: Json, methods: Collection[str]) -> Json:
    """Names what older formats left unsaid, since a set-up is compared only on the entries that it has."""
    settings, revisions = dict(setup.get("settings", {})), dict(setup.get("revisions", {}))
    unstated = {name: "1" if name in _RESTED_ON else "unknown" for name in methods if not member_of(name)}
    versions = unstated | setup.get("versions", {})
    if "model" in settings:
        settings = {QUICK_CHECKS: False, "reasoning_effort": None, "extra_body": None} | settings
    if "model" in settings and "claim-support" in versions:
        verifiers = settings.get("verifiers")
        settings["checker"] = verifiers[0] if verifiers else settings["model"]
        if revision := revisions.get("verifier 1" if verifiers else "model"):
            revisions["checker"] = revision
    return setup | {"settings": settings, "revisions": revisions, "versions": versions}


def result(line: bytes, format: int) -> bytes:
    """A line of a run of this `format`. One that is damaged is left for the reader to refuse."""
    if format >= FORMAT:
        return line
    try:
        row = json.loads(line)
        return json.dumps(_assessment(row, [], [row.get("case_hash") or ""])).encode()
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
        return line


def _assessment(row: Json, history: list[Message], sources: list[str]) -> Json:
    added: Json = {"question": ""} if row.get("question") == NO_QUESTION else {}
    if row.get("question") and not row.get("hashes"):
        options = (row.get("options") or {}).values()
        added["hashes"] = Hashes.of(row["question"], options, history, sources, row.get("reply")).model_dump()
    statuses = [claim.get("status_before_policy") or claim["status"] for claim in row.get("claims", ())]
    if "grounded" not in row and {"supported", "contradicted", "unsupported"}.intersection(statuses):
        share = None if "unchecked" in statuses else statuses.count("supported") / len(statuses)
        added |= {"grounded": True, "faithfulness": share}
    if row.get("original"):
        added["original"] = _assessment(row["original"], history, sources)
    return row | added


# Review stores

_STORE_STEPS = {
    2: (
        "CREATE TABLE marks (id INTEGER PRIMARY KEY, number INTEGER NOT NULL, mark TEXT NOT NULL)",
        "CREATE INDEX history ON marks (number)",
        """INSERT INTO marks (number, mark) SELECT number, mark FROM reviews WHERE mark IS NOT NULL
            ORDER BY json_extract(mark, '$.marked_at')""",
        "CREATE TABLE holds (number INTEGER PRIMARY KEY, reviewer TEXT NOT NULL, until REAL NOT NULL)",
        "DROP INDEX IF EXISTS queue",
        "CREATE INDEX waiting ON reviews (number, audited, queued, mark) WHERE queued AND mark IS NULL",
    ),
    3: (
        "UPDATE reviews SET entry = upgraded_entry(entry)",
        "UPDATE header SET json = upgraded_header(json)",
        "DROP TABLE IF EXISTS marked",
        """CREATE TABLE marked (
            last_mark INTEGER PRIMARY KEY,
            number INTEGER NOT NULL UNIQUE,
            disputed INTEGER NOT NULL,
            unfinished INTEGER NOT NULL,
            words TEXT NOT NULL
        )""",
        "CREATE INDEX disputes ON marked (disputed)",
        "CREATE INDEX unfinished_audits ON marked (number) WHERE unfinished",
    ),
}
"""By the format that each leads to."""
_STORE_VIEWS = {
    2: {"marks": "SELECT number AS id, number, mark FROM main.reviews WHERE mark IS NOT NULL"},
    3: {
        "reviews": "SELECT number, audited, queued, mark, upgraded_entry(entry) AS entry FROM main.reviews",
        "header": "SELECT upgraded_header(json) AS json FROM main.header",
    },
}


def upgrade_store(database: sqlite3.Connection, format: int) -> bool:
    """Rewrite an older store, inside the caller's transaction. False if it was current already."""
    if format >= FORMAT:
        return False
    _add_functions(database)
    for later in range(format + 1, FORMAT + 1):
        for statement in _STORE_STEPS[later]:
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {FORMAT}")
    return True


def view_store(database: sqlite3.Connection, format: int) -> None:
    """Make an older store read as a current one on this connection, and leave its file as it is."""
    _add_functions(database)
    for later in range(format + 1, FORMAT + 1):
        for name, query in _STORE_VIEWS[later].items():
            database.execute(f"CREATE TEMP VIEW {name} AS {query}")


def _add_functions(database: sqlite3.Connection) -> None:
    database.create_function("upgraded_entry", 1, _entry, deterministic=True)
    database.create_function("upgraded_header", 1, _header, deterministic=True)


def _entry(text: str) -> str:
    entry = json.loads(text)
    history = [Message(*turn) for turn in entry.get("history", ())]
    passages = [passage[1] for passage in entry.get("passages") or ()]
    sources = passages or ([entry["context"]] if entry.get("context") else [])
    return json.dumps(entry | {"assessment": _assessment(entry["assessment"], history, sources)})


def _header(text: str) -> str:
    header = json.loads(text)
    return json.dumps(header | {"info": run_info(header["info"]) | {"format": FORMAT}})


# Indexes


def view_index(database: sqlite3.Connection, about: Json) -> Json:
    """Make an index read as a current one on this connection. Format 1 is searched by its words alone."""
    if about["format"] > 1:
        return about
    database.execute("CREATE TEMP VIEW passages AS SELECT *, 0 AS ages, '[]' AS unread FROM main.passages")
    return about | {"embedder": None, "embedder_revision": None, "reference": None, "label_runs": b""}
