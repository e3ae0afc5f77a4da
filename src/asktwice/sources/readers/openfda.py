"""openFDA's drug labels: an answer of its API, or its download, which is read a label at a time."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

from asktwice.core.errors import InputError
from asktwice.core.source import Drug, Source
from asktwice.sources.readers.base import RecordStream, SourceFile
from asktwice.sources.readers.writing import heading, squeezed

_SECTIONS = {
    *("indications_and_usage", "dosage_and_administration", "contraindications", "adverse_reactions"),
    *("warnings", "boxed_warning", "drug_interactions", "purpose", "active_ingredient", "do_not_use"),
}
_PACKAGING = {"package_label_principal_display_panel", "spl_product_data_elements", "references", "questions"}
_TITLES = {
    "ask_doctor": "Ask a doctor before use",
    "ask_doctor_or_pharmacist": "Ask a doctor or pharmacist before use",
    "when_using": "When using this product",
    "stop_use": "Stop use and ask a doctor",
    "spl_unclassified_section": "Other information",
    "spl_medguide": "Medication guide",
    "spl_patient_package_insert": "Patient information",
}
_BULLET = re.compile(r"\s*[■•●▪◾⦁]\s*")
_DOWNLOAD = re.compile(rb'\s*\{\s*"meta"\s*:.{0,2000}?"results"\s*:\s*\[', re.DOTALL)


def labels_in(value: Any) -> list[dict[str, Any]]:
    results = value.get("results", [value]) if isinstance(value, dict) else None
    return results if isinstance(results, list) and any(map(_is_label, results)) else []


def _is_label(value: Any) -> bool:
    is_marked = isinstance(value, dict) and ("set_id" in value or "openfda" in value)
    return is_marked and any(isinstance(value.get(name), list) for name in _SECTIONS)


def opens_download(start: bytes) -> bool:
    return bool(_DOWNLOAD.match(start)) and b'"set_id"' in start


def labels_in_download(file: SourceFile) -> Iterator[Any]:
    import ijson

    with file.open() as stream:
        records = RecordStream(file, stream, lambda chunk: sum(map(chunk.count, (b",", b"{", b"["))))
        try:
            for label in ijson.items(records, "results.item"):
                records.next_record()
                yield label
        except ijson.JSONError:
            raise InputError("its JSON is cut short or damaged. Download it again.") from None


def read_labels(file: SourceFile, labels: Iterable[Any]) -> Iterator[Source]:
    """A source for each section."""
    return (section for label in labels if isinstance(label, dict) for section in _sections(file, label))


def _sections(file: SourceFile, label: dict[str, Any]) -> Iterator[Source]:
    drug = _drug(label)
    title = _title(drug) or file.title
    for name in dict.fromkeys(key.removesuffix("_table") for key in label):
        texts, tables = _texts(label.get(name)), _texts(label.get(f"{name}_table"))
        if name in _PACKAGING or not (texts or tables):
            continue
        section = _TITLES.get(name, name.replace("_", " ").capitalize())
        text, rows = "\n\n".join(map(squeezed, texts)), []
        for markup in tables:
            from asktwice.sources.readers.markup import blocks_of

            text = _without(text, markup)
            rows += blocks_of(file, markup)
        # The text opens with the section's own number and title.
        text = re.sub(rf"^[\d. ]*{re.escape(section)}\b:?(?-i:(?= [^a-z]|$)) ?", "", text, flags=re.I)
        blocks = [heading(1, title), heading(2, section), _BULLET.sub("\n- ", text).strip(), *rows]
        yield Source(
            f"{file.name}, {title}, {section}",
            "\n\n".join(filter(None, blocks)),
            title=title,
            id=f"{label.get('set_id') or label.get('id') or file.name}:{name}",
            drug=drug if drug.generic else None,
        )


def _drug(label: dict[str, Any]) -> Drug:
    names = label["openfda"] if isinstance(label.get("openfda"), dict) else {}
    brand, generic = (", ".join(_texts(names.get(key))) for key in ("brand_name", "generic_name"))
    # Most labels have no such names. Their product's data opens with them.
    product = "".join(_texts(label.get("spl_product_data_elements"))[:1]).split()[:4]
    generic = generic or brand or " ".join(dict.fromkeys(word.lower() for word in product))
    form = "".join(_texts(label.get("dosage_forms_and_strengths")))[:300]
    return Drug(generic.lower(), brand, tuple(route.lower() for route in _texts(names.get("route"))), form)


def _title(drug: Drug) -> str:
    is_branded = drug.brand.lower() not in ("", drug.generic)
    name = f"{drug.brand} ({drug.generic})" if is_branded else drug.brand or drug.generic
    return ", ".join(filter(None, (name, *drug.routes)))


def _without(text: str, table: str) -> str:
    """A section's text holds its table's words run together, where any dose could be any row's."""
    wanted = "".join(html.unescape(re.sub(r"<[^<>]*>", "", table)).split())
    if not wanted or (start := "".join(text.split()).find(wanted)) < 0:
        return text
    places = [at for at, character in enumerate(text) if not character.isspace()]
    return f"{text[: places[start]].rstrip()}\n\n{text[places[start + len(wanted) - 1] + 1 :].lstrip()}"


def _texts(value: Any) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
