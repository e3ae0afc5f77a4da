"""What a user of the command sees when a server fails."""

import json
import os

from asktwice.core.storage import cache_folder
from tests.support import faults
from tests.support.command import asktwice
from tests.support.server import ScriptedServer

KEY = "sk-Zq7MARKERx81vTk40pLw9Qj3"
MASKED = f"{KEY[:9]}********{KEY[-4:]}"


def on(server, *arguments):
    options = ["--model", "openai:tiny", "--nli", "openai:tiny", "--base-url", server.url]
    return asktwice(*arguments, *options, env={**os.environ, "OPENAI_API_KEY": KEY, "OPENAI_LOG": "debug"})


def exam(folder, texts):
    rows = [
        {"id": text, "question": f"Which drug suits {text}?", "options": ["Aspirin", "Insulin"]}
        for text in texts
    ]
    (folder / "exam.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "exam.jsonl"


def results(run):
    return {row["id"]: row for row in map(json.loads, (run / "results.jsonl").read_text().splitlines())}


def shows_key(text):
    return any(piece in text for piece in ("Zq7MAR", "MARKER", KEY[-4:]))


def test_a_wrong_key_is_one_message_without_the_key():
    with ScriptedServer(key="another") as server:
        done = on(server, "ask", "What does aspirin do?")
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert "refused the key" in done.stderr
    assert "Traceback" not in done.stderr
    assert not shows_key(done.stderr)


def test_an_echoed_key_reaches_no_output_file_or_log_and_the_run_resumes(tmp_path):
    script = {
        "case-whole": faults.error(500, f"Bad token {KEY}", headers={"retry-after-ms": 1}),
        "case-masked": faults.error(400, f"No access for {MASKED}."),
        "case-in-200": faults.error(200, f"The provider refused {KEY}", code=400),
        "case-in-reply": faults.each_choice(message={"content": f"Answer: A\nYour key is {KEY}."}),
        "case-well": None,
        "case-quota": faults.error(429, f"{MASKED} is spent", type="insufficient_quota"),
    }

    def fault(body):
        return next((f for case, f in script.items() if case in body["messages"][-1]["content"]), None)

    run = tmp_path / "run"
    command = ["run", exam(tmp_path, script), "--out", run, "--concurrency", 1, "--threshold", 0]
    with ScriptedServer(key=KEY, fault=fault) as server:
        stopped = on(server, *command)
        written = [file.read_bytes() for folder in (run, cache_folder()) for file in folder.glob("*.*")]
        del script["case-quota"]
        resumed = on(server, *command)
    assert (stopped.returncode, "no quota left" in stopped.stderr) == (2, True)
    rows = results(run)
    assert [case for case in sorted(rows) if rows[case]["error"]] == [
        "case-in-200",
        "case-masked",
        "case-whole",
    ]
    assert {case for case in rows if rows[case]["decision"] == "accept"} >= {"case-well", "case-quota"}
    assert all(
        "[hidden]" in row["error"] and row["decision"] == "review" for row in rows.values() if row["error"]
    )
    written += [file.read_bytes() for folder in (run, cache_folder()) for file in folder.glob("*.*")]
    printed = [stopped.stdout, stopped.stderr, resumed.stdout, resumed.stderr]
    assert not any(map(shows_key, [*printed, *(data.decode("latin-1") for data in written)]))
