"""FHIR resources and bundles, in JSON or XML. Each resource becomes one line that opens with its status."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from asktwice.core.source import Source
from asktwice.sources.readers import clinical, read_attached
from asktwice.sources.readers.base import SourceFile
from asktwice.sources.readers.writing import heading, record, sections, words_of

Resource = dict[str, Any]

_MEDICINES = [f"Medication{kind}" for kind in ("Request", "Order", "Statement", "Administration", "Dispense")]
_SECTIONS = {
    **dict.fromkeys(_MEDICINES, "medicines"),
    **{"Condition": "conditions", "AllergyIntolerance": "allergies", "Observation": "results"},
    **{"FamilyMemberHistory": "family history", "Patient": "patient"},
}
_BILLING = {"Claim", "ClaimResponse", "ExplanationOfBenefit", "Coverage", "Account"}
_AUDIT = {"Provenance", "AuditEvent"}
# These are named where another resource points to them.
_NAMED = {"Medication", "Practitioner", "PractitionerRole", "Organization", "Location", "Binary"}
# Fields that say nothing of the patient's health.
_PLUMBING = {
    *("resourceType", "id", "meta", "implicitRules", "language", "contained", "format", "version", "issued"),
    *("identifier", "groupIdentifier", "masterIdentifier", "system", "url", "sequence", "userSelected"),
    *("subject", "patient", "encounter", "context", "basedOn", "partOf", "link", "result", "hasMember"),
    *("telecom", "address", "photo", "location", "custodian", "serviceProvider"),
    *("category", "class", "use", "primarySource"),
}
# How each version of FHIR says that a thing was not taken, given or done.
_DENIALS = ("wasNotTaken", "wasNotGiven", "notGiven", "notDone", "notPerformed")
_STATUS_FIELDS = ("verificationStatus", "clinicalStatus", "status", "docStatus")
_LABELS = {
    **dict.fromkeys(("effective", "performed", "occurrence", "period", "date"), "date"),
    **dict.fromkeys(("reason code", "reason reference"), "reason"),
    **{"authored on": "prescribed", "abatement": "ended"},
}
_PAIRS = (("low", "to", "high"), ("start", "to", "end"), ("numerator", "per", "denominator"))
_TYPE_ENDING = re.compile(
    r"(?<=[a-z])(?:DateTime|Instant|CodeableConcept|Quantity|String|Boolean|Period|Integer|Ratio|Range|Age)$"
)
_STATE = re.compile(r"[A-Za-z _-]{3,}")
_SUSPECTED = ("unconfirmed", "provisional", "differential")
_REFUTED = ("refuted", "ruled-out")
_PRESENT = ("", "active", "confirmed", "recurrence", "relapse")
_CONDITIONS = {
    **dict.fromkeys(_REFUTED, "The patient does not have {}, which was ruled out"),
    **dict.fromkeys(_SUSPECTED, "{} is only suspected, and is not confirmed"),
    **dict.fromkeys(("resolved", "inactive"), "The patient had {} in the past, and it has resolved"),
    "remission": "The patient's {} is in remission",
}
_ALLERGIES = {
    **dict.fromkeys(_REFUTED, "The patient is not allergic to {}, which was ruled out"),
    **dict.fromkeys(("resolved", "inactive"), "The patient is no longer allergic to {}"),
    "unconfirmed": "The patient may be allergic to {}, which is not confirmed",
}
# The word that `clinical.medicine` has for a status, where the kind of resource gives it another sense.
_EVENTS = {
    "MedicationAdministration": {"completed": "given", "in-progress": "given", "not-done": "not-given"},
    "MedicationDispense": {"completed": "dispensed", "not-done": "not-dispensed"},
    "MedicationStatement": {"not-done": "not-taken"},
}


def is_resource(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("resourceType"), str)


def read_resources(file: SourceFile, given: list[Resource]) -> list[Source]:
    """A source for each kind of resource, and for each document that they hold."""
    chart = _Chart(file, given)
    groups: dict[tuple[str, str], list[str]] = {}
    for resource in _in_force(file, chart.resources):
        kind = resource["resourceType"]
        if kind in _BILLING or kind in _AUDIT:
            file.leave_out(kind, "billing or audit")
        elif kind not in _NAMED or len(chart.resources) == 1:
            section = _SECTIONS.get(kind) or words_of(kind).lower()
            groups.setdefault((chart.whose(resource), section), []).extend(chart.lines(resource))
    found = [
        Source(f"{file.name}, {section}", whose + "\n\n".join(dict.fromkeys(lines)))
        for (whose, section), lines in groups.items()
        if lines
    ]
    return found + list(dict.fromkeys(chart.documents))


def _in_force(file: SourceFile, resources: list[Resource]) -> Iterator[Resource]:
    """Less those entered in error, and the earlier versions that a history or a joined export holds."""
    names = [f"{each['resourceType']} {each.get('id', '')}".strip() for each in resources]
    versions = list(map(_version, resources))
    newest = dict(sorted(zip(names, versions, strict=True)))
    for resource, name, version in zip(resources, names, versions, strict=True):
        if 0 < version < newest[name]:
            file.leave_out(name, "replaced by a later version")
        elif "entered-in-error" in (_state(resource[key]) for key in _STATUS_FIELDS if key in resource):
            file.leave_out(name, "entered in error")
        else:
            yield resource


def _version(resource: Resource) -> int:
    number = _get(resource.get("meta"), "versionId")
    return int(number) if number and "id" in resource and re.fullmatch(r"[0-9]{1,18}", str(number)) else 0


class _Chart:
    def __init__(self, file: SourceFile, given: list[Resource]) -> None:
        self._file = file
        self._known: dict[str, Resource] = {}
        self._current: Resource = {"resourceType": "Bundle"}
        self._following = False
        self.documents: list[Source] = []
        self.resources = [each for resource in given for each in self._unbundled(resource, None)]
        patients = sum(resource["resourceType"] == "Patient" for resource in self.resources)
        subjects = (_get(each.get("subject") or each.get("patient"), "reference") for each in self.resources)
        ids = {re.split("[/:]", str(subject))[-1] for subject in subjects if subject}
        self._has_several = patients > 1 or len(ids) > 1

    def _unbundled(self, resource: Any, address: Any) -> Iterator[Resource]:
        if not is_resource(resource):
            return
        if resource["resourceType"] != "Bundle":
            self._known[f"{resource['resourceType']}/{resource.get('id')}"] = resource
            self._known.update({str(address): resource} if address else {})
            yield resource
            return
        if any(_get(link, "relation") == "next" for link in _many(resource.get("link"))):
            self._file.could_not_read("is one page of a longer FHIR result. Give all its pages.")
        for entry in _many(resource.get("entry")):
            yield from self._unbundled(_get(entry, "resource"), _get(entry, "fullUrl"))

    def whose(self, resource: Resource) -> str:
        """A heading with the patient's name, where there are several."""
        if not self._has_several:
            return ""
        subject = resource.get("subject") or resource.get("patient")
        name = _name(resource) if resource["resourceType"] == "Patient" else self.words(subject)
        return heading(1, f"Patient {name}") + "\n\n" if (name := name or _get(subject, "reference")) else ""

    def lines(self, resource: Resource) -> list[str]:
        self._current, rest, kind = resource, dict(resource), resource["resourceType"]
        if "modifierExtension" in rest:
            self._file.could_not_read(f"gives one {kind} an extension that changes its meaning.")
        narrative = rest.pop("text", None)
        if kind == "Patient":
            born, died = self.words(rest.get("birthDate")), self.words(rest.get("deceasedDateTime"))
            facts = clinical.patient(_name(rest), str(rest.get("gender")), born, died)
            return facts + ["The patient has died."] * _took(rest, "deceasedBoolean")
        if "section" in rest:
            self.documents += sections(self._file.name, self._section_blocks(rest.pop("section"), 1))
        opening = self._opening(kind, rest)
        details = list(self._details(rest))
        contained = list(filter(is_resource, _many(resource.get("contained"))))
        for inner in contained and _in_force(self._file, contained):
            details += self.lines(inner) if inner["resourceType"] not in _NAMED else []
        self._current = resource
        # A generated narrative only repeats the fields.
        prose = self._prose(narrative) if _get(narrative, "status") != "generated" or not details else []
        return [record(opening, [*details, *prose])]

    def _opening(self, kind: str, rest: Resource) -> str:
        """Says what the resource is, and takes from `rest` the fields that it has said."""
        if kind in _MEDICINES:
            return self._medicine(kind, rest)
        name = self._subject(kind, rest)
        if kind in ("Condition", "AllergyIntolerance"):
            return _condition(kind, name, rest)
        status = _state(rest.pop("status", None))
        if kind == "Observation":
            return self._result(name, rest) + f" ({status.replace('-', ' ')})" * (status not in ("", "final"))
        if kind == "FamilyMemberHistory":
            relative = self.words(rest.pop("relationship", None)).lower() or "relative"
            conditions = self.words(rest.pop("condition", None)) or "no recorded condition"
            return f"The patient's {relative} has {conditions}"
        if kind in ("Procedure", "Immunization"):
            status = "not-done" if _took(rest, *_DENIALS) else status
            if status in ("completed", "not-done"):
                return f"The patient {'had' if status == 'completed' else 'did not have'} {name}"
        forbidden = "Not to be done: " * _took(rest, "doNotPerform")
        state = f" ({status.replace('-', ' ')})" if status not in ("", "final", "current", "finished") else ""
        return f"{forbidden}{words_of(kind)}{state}: {name}".rstrip(": ")

    def _subject(self, kind: str, rest: Resource) -> str:
        keys = [key for key in rest if key.startswith("medication")] if kind in _MEDICINES else []
        keys += ["code", "vaccineCode", "substance", "title", "description", "type"]
        keys += [] if kind in _SECTIONS else ["category"]
        if name := self.words(next((rest.pop(key) for key in keys if key in rest), None)):
            return name
        if kind in _SECTIONS and kind != "FamilyMemberHistory":
            self._file.could_not_read(f"names one {words_of(kind).lower()} only by a code or a link.")
            return "something unnamed"
        return ""

    def _medicine(self, kind: str, rest: Resource) -> str:
        drug, status = self._subject(kind, rest), _state(rest.pop("status", None))
        dosages = [*_many(rest.pop("dosageInstruction", None)), *_many(rest.pop("dosage", None))]
        how = ", then ".join(filter(None, map(self._dosage, dosages)))
        taken = _state(rest.pop("taken", None))
        status = "not-done" if taken == "n" or _took(rest, *_DENIALS) else status
        if _took(rest, "doNotPerform"):
            status = "forbidden" if status in ("", "active") else "unknown"
        elif _state(rest.pop("intent", None)) in ("proposal", "option") and status in ("", "active"):
            status = "draft"
        elif taken == "unk" and status in ("", "active"):
            status = "unknown"
        elif status in _EVENTS.get(kind, ()):
            status = _EVENTS[kind][status]
        elif adherence := _state(_get(rest.get("adherence"), "code")):
            status = {"taking": "active", "not-taking": "not-taken"}.get(adherence, adherence)
        status = "stopped" if status == "ended" else status
        # "Take one daily" is a sentence of its own, and must not come before the status.
        if how[:1].isupper():
            return f"{clinical.medicine(status, drug)}; directions{' had been' * (status != 'active')}: {how}"
        return clinical.medicine(status, f"{drug} {how}".strip())

    def _dosage(self, dosage: Any) -> str:
        if not isinstance(dosage, dict):
            return self.words(dosage)
        rest = dict(dosage)
        text = self.words(rest.pop("text", None))
        amounts = _objects(rest.pop("doseAndRate", None))
        given = [value for each in amounts for key, value in each.items() if key != "type"]
        parts = [
            f"({part.removesuffix('.0')} at a time)" if part.replace(".", "").isdecimal() else part
            for part in map(self.words, [*given, *_take_all(rest, "dose")])
        ]
        parts += [self.words(rest.pop("route", None)), self._timing(rest.pop("timing", None))]
        need = rest.pop("asNeededCodeableConcept", None) or rest.pop("asNeededFor", None)
        if _took(rest, "asNeededBoolean", "asNeeded") or need:
            parts.append("as needed" + f" for {self.words(need)}" * bool(need))
        coded = " ".join(part for part in parts if part and part.lower() not in text.lower())
        return ", ".join(filter(None, [text, coded, *self._details(rest)]))

    def _result(self, name: str, rest: Resource) -> str:
        value = " ".join(map(self.words, _take_all(rest, "value")))
        meanings = _many(rest.pop("interpretation", None))
        flags = (clinical.FLAGS.get(_code(each)) or self.words(each) for each in meanings)
        said = [clinical.result(name, value, " and ".join(flags).lower())]
        for part in map(dict, _objects(rest.pop("component", None))):
            said += [self._result(self.words(part.pop("code", None)), part), *self._details(part)]
        return "; ".join(said)

    def _details(self, fields: Resource) -> Iterator[str]:
        for key, value in fields.items():
            if key in ("attachment", "presentedForm"):
                for attachment in _objects(value):
                    self._attach(attachment)
            elif key not in _PLUMBING and not key.startswith("_") and (words := self.words(value)):
                yield _label(key) + words

    def words(self, value: Any) -> str:
        """Any of FHIR's data types, without its codes and ids."""
        if isinstance(value, list):
            return ", ".join(dict.fromkeys(filter(None, map(self.words, value))))
        if not isinstance(value, dict):
            return _scalar("" if value is None else str(value))
        keys = value.keys()
        if "coding" in keys or keys <= {"system", "code", "display", "version"}:
            codings = _many(value.get("coding", value))
            shown = value.get("text") or next(filter(None, (_get(each, "display") for each in codings)), "")
            # A status's code is a word, and a drug's is not.
            shown = shown or (code if re.fullmatch(r"[a-z-]+", code := _code(codings)) else "")
            return _plain(str(shown))
        if keys <= {"concept", "reference"} and not isinstance(value.get("reference"), str):
            return self.words(value.get("concept")) or self.words(value.get("reference"))
        if "reference" in keys and not isinstance(value["reference"], dict):
            return self._referred(str(value["reference"])) or _plain(str(value.get("display", "")))
        if "value" in keys and keys <= {"value", "unit", "code", "system", "comparator"}:
            unit = clinical.unit(str(value.get("unit") or value.get("code") or ""))
            unit = f"{clinical.PERIODS[unit]}s" if unit in clinical.PERIODS else unit
            return f"{value.get('comparator', '')}{value['value']} {unit}".strip()
        if "contentType" in keys or "data" in keys:
            return self._attach(value)
        if keys & {"repeat", "event"}:
            return self._timing(value)
        for first, joiner, second in _PAIRS:
            if keys & {first, second}:
                rest = dict(value)
                one, other = self.words(rest.pop(first, None)), self.words(rest.pop(second, None))
                pair = f"{one} {joiner} {other}" if other else f"from {one}"
                return ", ".join([pair if one else f"up to {other}", *self._details(rest)])
        if "url" in keys and (inner := ", ".join(self._details(value))):
            return f"{words_of(str(value['url']).rpartition('/')[2]).replace('-', ' ')}: {inner}"
        return ", ".join(self._details(value))

    def _timing(self, timing: Any) -> str:
        if not isinstance(timing, dict):
            return self.words(timing)
        repeat = dict(timing["repeat"]) if isinstance(timing.get("repeat"), dict) else {}
        if "period" in repeat:
            times, period = (
                " to ".join(str(repeat.pop(key)) for key in (name, f"{name}Max") if key in repeat) or "1"
                for name in ("frequency", "period")
            )
            unit = "".join(map(str, _take_all(repeat, "periodUnit")))
            parts = [clinical.every_so_often(times, period, unit)]
        elif (often := clinical.frequency(code := _code(timing.get("code")))) != code:
            parts = [often]
        else:
            parts = [self.words(timing.get("code")) or code * code.isalpha()]
        if "boundsDuration" in repeat:
            parts.append(f"for {self.words(repeat.pop('boundsDuration'))}")
        parts += [clinical.frequency(str(when)) for when in _many(repeat.pop("when", None))]
        return " ".join(filter(None, [*parts, *self._details(repeat), self.words(timing.get("event"))]))

    def _find(self, address: str) -> Any:
        inside = (each for each in _many(self._current.get("contained")) if f"#{_get(each, 'id')}" == address)
        short = "/".join(address.partition("/_history")[0].split("/")[-2:])
        return next(inside, None) or self._known.get(address) or self._known.get(short)

    def _referred(self, address: str) -> str:
        if (target := self._find(address)) is None or self._following:
            return ""
        self._following = True
        name = _name(target) or self.words(target.get("code"))
        parts = (", ".join(self._details(each)) for each in _objects(target.get("ingredient")))
        name = name if re.search(r"\d", name) else f"{name} {', '.join(parts)}".strip()
        self._following = False
        return name

    def _attach(self, attachment: Resource) -> str:
        title = str(attachment.get("title") or words_of(self._current["resourceType"]).lower())
        held = attachment.get("data") or _get(self._find(str(attachment.get("url"))), "data")
        found = read_attached(self._file, title, str(held or ""), str(attachment.get("contentType")))
        above = "# Superseded\n\n" * (_state(self._current.get("status")) == "superseded")
        self.documents += [each._replace(text=above + each.text) for each in found]
        return ""

    def _section_blocks(self, given: Any, level: int) -> Iterator[str]:
        for section in _many(given):
            if title := _get(section, "title"):
                yield heading(level, str(title))
            yield from self._prose(_get(section, "text"), level)
            yield from self._section_blocks(_get(section, "section"), level + 1)

    def _prose(self, narrative: Any, level: int = 0) -> list[str]:
        if not isinstance(markup := _get(narrative, "div"), str):
            return []
        from asktwice.sources.readers.markup import blocks_of

        return blocks_of(self._file, markup, level)


def _condition(kind: str, name: str, rest: Resource) -> str:
    """Says a condition or an allergy, and takes its statuses from `rest`."""
    phrases = _CONDITIONS if kind == "Condition" else _ALLERGIES
    states = [_state(rest.pop(key, None)) for key in _STATUS_FIELDS]
    states += ["resolved"] * (not states[1] and any(key.startswith("abatement") for key in rest))
    usual = "The patient has {}" if kind == "Condition" else "The patient is allergic to {}"
    if _state(rest.pop("type", None)) == "intolerance":
        usual = "The patient has an intolerance of {}"
    if name.lower().startswith("no known"):
        usual = "The patient has {}"
    usual += "".join(f" (status: {state.replace('-', ' ')})" for state in states if state not in _PRESENT)
    return next((phrases[state] for state in states if state in phrases), usual).replace("{}", name)


@lru_cache(maxsize=1024)
def _label(key: str) -> str:
    """What stands before a field's value."""
    label = words_of(_TYPE_ENDING.sub("", key) if key != "referenceRange" else key)
    is_plain = label in ("code", "value", "text", "manifestation", "extension")
    return "" if is_plain else f"{_LABELS.get(label, label)}: "


def _name(resource: Resource) -> str:
    name = next(iter(_many(resource.get("name"))), "")
    parts = [*_many(_get(name, "given")), *_many(_get(name, "family"))]
    return str(name.get("text") or " ".join(map(str, parts)) if isinstance(name, dict) else name)


def _scalar(text: str) -> str:
    if text.startswith(("urn:", "http://", "https://")):
        return ""
    return clinical.date(text) if "-" in text else {"true": "yes", "false": "no"}.get(text.lower(), text)


def _plain(name: str) -> str:
    """SNOMED writes "Gout (disorder)", and RxNorm "250 MG"."""
    name = re.sub(r" \((?:disorder|finding|procedure|situation|substance)\)$", "", name)
    return re.sub(r"(?<=\d )(?:MG|MCG)\b(?:/ML)?", lambda unit: unit[0].lower().replace("ml", "mL"), name)


def _code(value: Any) -> str:
    """The code of a status, which FHIR's versions give as a word, a coding or a concept."""
    if isinstance(value, list):
        return _code(value[0]) if value else ""
    if isinstance(value, dict):
        return _code(value.get("coding") or value.get("code") or str(value.get("text", "")).lower())
    return "" if value is None else str(value)


def _state(value: Any) -> str:
    """As FHIR spells it. Some systems write "Entered in Error", or put a number of their own first."""
    if value is None:
        return ""
    if not _STATE.fullmatch(word := _code(value)):
        codings = _objects(_get(value, "coding"))
        others = [each.get(key) for key in ("code", "display") for each in codings] + [_get(value, "text")]
        word = next((each for each in others if isinstance(each, str) and _STATE.fullmatch(each)), word)
    return word.lower().replace(" ", "-").replace("_", "-")


def _took(fields: Resource, *flags: str) -> bool:
    """Takes these flags out of `fields`, and tells whether any was set."""
    values = [fields.pop(flag, None) for flag in flags]
    return True in values or "true" in values


def _take_all(fields: Resource, prefix: str) -> list[Any]:
    """A field's name ends in its type, as "valueQuantity" does."""
    return [fields.pop(key) for key in [*fields] if key.startswith(prefix)]


def _objects(value: Any) -> list[Resource]:
    return [each for each in _many(value) if isinstance(each, dict)]


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _get(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None
