"""Making a store, or going on with one whose settings are the same."""

import sqlite3
from pathlib import Path

from asktwice import migrations
from asktwice.core.errors import InputError
from asktwice.core.run_info import RunInfo
from asktwice.core.setup import Setup
from asktwice.reviews.file import FILE, Header, format_of, is_blank, read_header
from asktwice.reviews.schema import create, rebuild_marked

AUDIT_PROBABILITY = 0.1


def check_store(path: str | Path, audit_probability: float | None) -> Path:
    """Refuse what can be refused before any model loads."""
    if audit_probability is not None and not 0 < audit_probability <= 1:
        raise InputError(f"The audit probability is {audit_probability}. Give a number above 0, up to 1.")
    folder = Path(path).expanduser()
    if folder.exists() and not (folder / FILE).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is neither a review store nor an empty folder. Name a new folder.")
    return folder


def prepare(database: sqlite3.Connection, folder: Path, info: RunInfo, audit: float | None) -> Header:
    """Ready the store for writing, in one transaction: a refusal or a crash leaves it as it was."""
    if is_blank(database):
        # With a write-ahead log, a long report never holds up the service.
        database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    with database:
        database.execute("BEGIN IMMEDIATE")
        if is_blank(database):
            create(database)
            header = Header(audit_probability=audit or AUDIT_PROBABILITY, info=info)
        else:
            if migrations.upgrade_store(database, format_of(database, folder)):
                rebuild_marked(database)
            earlier = read_header(database)
            _refuse_changes(folder, earlier, info, audit)
            (last,) = database.execute("SELECT coalesce(max(number), 0) FROM reviews").fetchone()
            header = _continued(earlier, info, last + 1)
        database.execute("DELETE FROM header")
        database.execute("INSERT INTO header VALUES (?)", (header.model_dump_json(),))
    return header


def _refuse_changes(folder: Path, header: Header, info: RunInfo, audit: float | None) -> None:
    setup = header.info.setup
    if setup.outdated(info.setup):
        # The queue must go on when scores change, so then only the model that answers has to be the same.
        setup = Setup(settings={name: value for name, value in setup.settings.items() if name == "model"})
    changes = setup.differences(info.setup)
    if audit not in (None, header.audit_probability):
        changes.append(f"the audit probability was {header.audit_probability} and is now {audit}")
    if changes:
        raise InputError(
            f"{folder} is a review store for other settings: {'; '.join(changes)}. "
            "Serve with the old settings, or name a new store."
        )


def _continued(header: Header, new: RunInfo, next_number: int) -> Header:
    old = header.info
    if old.setup.outdated(new.setup):
        since = {"rule_since": next_number, "scored_since": next_number}
        return Header(audit_probability=header.audit_probability, info=new, **since)
    merged = {
        "setup": old.setup.merged(new.setup),
        "methods": tuple(dict.fromkeys(old.methods + new.methods)),
    }
    was, now = old.policy or {}, new.policy or {}
    same_rule = was.items() <= now.items() if was else not now and old.threshold == new.threshold
    changes = {
        "info": new.model_copy(update=merged),
        "rule_since": header.rule_since if same_rule else next_number,
    }
    return header.model_copy(update=changes)
