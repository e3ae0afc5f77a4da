"""CPU time and peak memory of `asktwice read` on large sources, and on files that expand past the limits."""

import argparse
import gzip
import json
import os
import random
import subprocess
import tempfile
import uuid
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measuring import ASKTWICE, print_row, spread

SENTENCE = "give the dose with food unless renal function is poor and review serum levels after two weeks"
WORDS = SENTENCE.split()


def write_bundle(path, megabytes):
    """Results and prescriptions, with the ids and codes that a record system sends."""
    chance, entries, size = random.Random(0), [], 0
    while size < megabytes * 10**6:
        name = " ".join(chance.sample(WORDS, 3))
        concept = {"coding": [{"system": "http://loinc.org", "code": f"{size}", "display": name}]}
        amount = {"value": chance.randrange(1000) / 10, "unit": "mg", "system": "http://unitsofmeasure.org"}
        result = {"resourceType": "Observation", "status": "final", "code": concept, "valueQuantity": amount}
        order = {
            "resourceType": "MedicationRequest",
            "status": "stopped",
            "medicationCodeableConcept": concept,
        }
        order["dosageInstruction"] = [{"doseAndRate": [{"doseQuantity": amount}]}]
        key = str(uuid.UUID(int=chance.getrandbits(128)))
        shared = {
            "id": key,
            "subject": {"reference": "Patient/1"},
            "effectiveDateTime": "2024-03-01T09:30:00Z",
        }
        entries.append(
            json.dumps({"fullUrl": f"urn:uuid:{key}", "resource": chance.choice([result, order]) | shared})
        )
        size += len(entries[-1])
    path.write_text(f'{{"resourceType": "Bundle", "entry": [{",".join(entries)}]}}')


def write_guideline(path, pages):
    """Each page has a heading, two columns of 40 lines, and a ruled table. It is printed by Chromium."""
    import pypdfium2

    chance = random.Random(0)

    def page(number):
        prose = "".join(f"<p>Then {' '.join(chance.choices(WORDS, k=80))}.<sup>{n}</sup>" for n in range(8))
        rows = "".join(f"<tr><td>Drug {n}<td>{n + number} mg<td>{chance.choice(WORDS)}" for n in range(8))
        table = f"<table border=1><tr><th>Drug<th>Dose<th>Notes{rows}</table>"
        return f"<h2>Part {number}</h2><div style='columns:2'>{prose}</div>{table}"

    html, printed = path.with_suffix(".html"), path.with_suffix(".printed.pdf")
    style = "<style>body{font:10pt serif} h2{break-before:page} table{border-collapse:collapse}</style>"
    html.write_text(style + "".join(map(page, range(50))))
    options = ["--headless", "--no-sandbox", f"--user-data-dir={path.parent}", f"--print-to-pdf={printed}"]
    subprocess.run(["chromium", *options, html], check=True, capture_output=True)
    whole, part = pypdfium2.PdfDocument.new(), pypdfium2.PdfDocument(printed)
    while len(whole) < pages:
        whole.import_pages(part, list(range(min(len(part), pages - len(whole)))))
    whole.save(path)


def write_elements(file, megabytes):
    file.write(b"<a>")
    for _ in range(megabytes):
        file.write(b"<b/>" * 250_000)


def write_word_bomb(path, megabytes):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped,
        zipped.open("word/document.xml", "w") as file,
    ):
        write_elements(file, megabytes)


def write_xml_bomb(path, megabytes):
    with gzip.open(path, "wb", 1) as file:
        write_elements(file, megabytes)


CASES = [
    ("FHIR bundle, {} MB", "a.json", write_bundle, (5, 50)),
    ("PDF, {:,} pages", "a.pdf", write_guideline, (200, 2000)),
    (".docx that unpacks to {:,} MB", "a.docx", write_word_bomb, (100, 1000)),
    (".xml.gz that unpacks to {:,} MB", "a.xml.gz", write_xml_bomb, (1000,)),
]


def read(path):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*ASKTWICE, "read", path], **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print_row("file", "CPU seconds", "peak MiB", "exit")
    # A child's peak memory starts from its parent's, so the files are made in another process.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        for label, name, write, sizes in CASES:
            for size in sizes:
                writer.submit(write, path := Path(folder, name), size).result()
                seconds, memory, codes = zip(*(read(path) for _ in range(repeats)), strict=True)
                print_row(label.format(size), spread(seconds, ".1f"), f"{max(memory):.0f}", max(codes))


if __name__ == "__main__":
    main()
