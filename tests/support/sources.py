"""Source files made for a test, and what the checker sees of them."""

import io
import zipfile

from asktwice.claims import cut_statements
from asktwice.sources.files import read_bytes


def statements(name, content):
    sources = read_bytes(content.encode() if isinstance(content, str) else content, name)
    return [cut.text for source in sources for cut in cut_statements(source.text)]


def unread(name, content):
    return " ".join(read_bytes(content.encode() if isinstance(content, str) else content, name)[0].unread)


def says(found, *parts, without=()):
    """Whether one statement holds all the parts, and none of `without`."""
    return any(all(p in each for p in parts) and not any(p in each for p in without) for each in found)


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def at(x, y, text, size=11, bold=False):
    """Draws text in a PDF, with y from the top. Text between carets is raised."""
    font, parts = f"/{'B' if bold else 'R'}", text.replace("(", r"\(").replace(")", r"\)").split("^")
    shown = (f"{font} {size - 4 * (n % 2)} Tf {4 * (n % 2)} Ts ({part}) Tj" for n, part in enumerate(parts))
    return f"BT {x} {792 - y} Td {' '.join(shown)} ET\n"


def column(x, y, *lines):
    return "".join(at(x, y + 14 * n, line) for n, line in enumerate(lines) if line)


def rows(y, xs, *cells):
    return "".join(
        at(x, y + 16 * n, c) for n, row in enumerate(cells) for x, c in zip(xs, row, strict=False) if c
    )


def picture(x, y, width, height):
    pixels = "BI /W 2 /H 2 /BPC 8 /CS /G /F /AHx ID 00ffff00> EI"
    return f"q {width} 0 0 {height} {x} {792 - y - height} cm {pixels} Q\n"


def pdf(*pages, annotations=(), page_entries=""):
    """A PDF of these drawing commands. The annotations are on its first page."""
    fonts = {"R": "Helvetica", "B": "Helvetica-Bold"}
    used = "".join(
        f"/{k}<</Type/Font/Subtype/Type1/BaseFont/{v}/Encoding/WinAnsiEncoding>>" for k, v in fonts.items()
    )
    notes = " ".join(f"{3 + n} 0 R" for n in range(len(annotations)))
    first = 3 + len(annotations)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    objects = [f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[{notes}]>>>>"]
    objects += [
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        *(f"<</Type/Annot{a}>>" for a in annotations),
    ]
    for n, page in enumerate(pages):
        entries = f"/Contents {first + 2 * n + 1} 0 R/Resources<</Font<<{used}>>>>/Annots[{notes * (n == 0)}]"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{entries}{page_entries}>>")
        objects.append(f"<</Length {len(page)}>>stream\n{page}\nendstream")
    parts, places, size = ["%PDF-1.7\n"], [], 9
    for number, body in enumerate(objects, start=1):
        places.append(f"{size:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
        size += len(parts[-1])
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n{''.join(places)}"
    end = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{size}\n%%EOF"
    return "".join([*parts, table, end]).encode("cp1252")
