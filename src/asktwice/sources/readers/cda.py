"""C-CDA clinical documents and DailyMed's SPL labels. In both, a section's narrative is what was signed."""

from lxml.etree import _Element as Element

from asktwice.core.source import Drug, Source
from asktwice.sources.readers import clinical, read_attached
from asktwice.sources.readers.base import SourceFile
from asktwice.sources.readers.clinical import date, unit
from asktwice.sources.readers.markup import Markup, name_of, text_of
from asktwice.sources.readers.writing import heading, record, sections, squeezed

_STATUSES = {"aborted": "stopped", "suspended": "on hold", "nullified": "entered in error"}


def read(file: SourceFile, root: Element) -> list[Source]:
    markup = Markup(file, root)
    title = markup.text(root.find("{*}title"))
    products = _products(root)
    # A prescription label's title is a legal notice, and not the drug's name.
    if products and (not title or len(title) > 100):
        title = _name(products[0][0])
    blocks = [heading(1, title or file.title), *_patient(root), *(line for _, line in products)]
    for section in root.iter("{*}section"):
        _write_out_entries(section)
    blocks += markup.blocks(root.find("{*}component/{*}structuredBody"), 1)
    found = [each._replace(drug=products[0][0] if products else None) for each in sections(file.name, blocks)]
    if (body := root.find("{*}component/{*}nonXMLBody/{*}text")) is not None:
        content = text_of(body) if body.get("representation") == "B64" else text_of(body).encode()
        found += read_attached(file, "body", content, body.get("mediaType") or "text/plain")
    return found


def _patient(root: Element) -> list[str]:
    lines = []
    if (patient := root.find("{*}recordTarget//{*}patient")) is not None:
        sex = _attribute(patient, "{*}administrativeGenderCode", "code")
        lines = clinical.patient(_words(patient.find("{*}name")), sex, _attribute(patient, "{*}birthTime"))
    stay = "{*}componentOf/{*}encompassingEncounter/{*}effectiveTime"
    dates = {
        "The encounter began on": f"{stay}/{{*}}low",
        "The encounter ended on": f"{stay}/{{*}}high",
        "The document is dated": "{*}effectiveTime",
    }
    return lines + [f"{words} {date(at)}." for words, path in dates.items() if (at := _attribute(root, path))]


def _products(root: Element) -> list[tuple[Drug, str]]:
    """Each product of a label: its names, and a line on what it holds."""
    found = []
    for product in root.iterfind(".//{*}subject/{*}manufacturedProduct/*[{*}name]"):
        name, generic = _words(product.find("{*}name")), _words(product.find(".//{*}genericMedicine/{*}name"))
        strengths = [
            f"{_words(part.find('.//{*}name')).lower()} {_quantity(part.find('{*}quantity'))}"
            for part in product.iter("{*}ingredient")
            if part.get("classCode", "").startswith("ACTI")
        ]
        form = _attribute(product, "{*}formCode", "displayName").lower()
        routes = (route.get("displayName", "").lower() for route in root.iter("{*}routeCode"))
        drug = Drug(generic.lower() or name.lower(), name, tuple(dict.fromkeys(routes)), form)
        found.append((drug, record(f"{_name(drug)} {form}", [f"contains {each}" for each in strengths])))
    return found


def _name(drug: Drug) -> str:
    return drug.brand if drug.brand.lower() == drug.generic else f"{drug.brand} ({drug.generic})"


def _write_out_entries(section: Element) -> None:
    """Gives a section with no narrative the words of its coded entries, which would otherwise be lost."""
    if _words(section.find("{*}text")):
        return
    for entry in section.findall("{*}entry"):
        line = record("", filter(None, map(_coded, entry.iter())))
        entry.clear()
        entry.tag, entry.text = "paragraph", line.strip(".") and line


def _coded(element: Element) -> str:
    name = name_of(element)
    if element.get("negationInd") == "true":
        return "not so, or not given"
    if name == "statusCode" and (code := element.get("code", "")):
        # An observation is "completed" once it is made, however the problem stands.
        is_observed = name_of(element.getparent()) == "observation"  # type: ignore[arg-type]
        return "" if is_observed and code == "completed" else f"status: {_STATUSES.get(code, code)}"
    if name in ("low", "high", "effectiveTime") and not element.get("unit") and element.get("value"):
        return {"low": "from ", "high": "until "}.get(name, "on ") + date(element.get("value", ""))
    if element.get("unit") or name == "doseQuantity":
        return {"period": "every ", "doseQuantity": "dose "}.get(name, "") + _quantity(element)
    if name in ("name", "originalText", "text", "value") and (words := _words(element)):
        return words
    return element.get("displayName", "") if name != "translation" else ""


def _quantity(element: Element | None) -> str:
    if element is None:
        return ""
    if len(element):
        return " per ".join(part for part in map(_quantity, element) if part not in ("", "1"))
    return f"{element.get('value', '')} {unit(element.get('unit', ''))}".strip()


def _words(element: Element | None) -> str:
    return squeezed(text_of(element, " "))


def _attribute(element: Element, path: str, name: str = "value") -> str:
    return "" if (found := element.find(path)) is None else found.get(name, "")
