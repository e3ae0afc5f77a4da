"""FHIR, HL7 v2, openFDA and other JSON."""

import base64
import json
import re

import pytest

from asktwice.sources.files import read_bytes
from tests.support.sources import says, statements, unread, zipped

WARFARIN = {"medicationCodeableConcept": {"coding": [{"code": "855332", "display": "Warfarin 5 MG"}]}}
MSH = "MSH|^~\\&|A|B|C|D|202501010000||RDE^O11|1|P|2.5"


def bundle(*resources, **fields):
    entries = [{"fullUrl": f"urn:uuid:{n}", "resource": each} for n, each in enumerate(resources)]
    return json.dumps({"resourceType": "Bundle", "entry": entries, **fields})


def resource(kind, **fields):
    return {"resourceType": kind, **fields}


def coded(code):
    return {"coding": [{"system": "http://example.org", "code": code}]}


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (resource("MedicationRequest", status="on-hold", **WARFARIN), "Warfarin 5 mg is on hold"),
        (
            resource("MedicationRequest", status="active", doNotPerform=True, **WARFARIN),
            "must not take Warfarin",
        ),
        (resource("MedicationRequest", status="active", intent="proposal", **WARFARIN), "only proposed"),
        (resource("MedicationStatement", status="not-taken", **WARFARIN), "is not taking Warfarin"),
        (resource("MedicationAdministration", status="not-done", **WARFARIN), "was not given Warfarin"),
        (
            resource("MedicationRequest", status="stopped", medication={"concept": {"text": "Warfarin"}}),
            "Warfarin was stopped",
        ),
        (
            resource(
                "Condition",
                code={"text": "PE"},
                clinicalStatus=coded("active"),
                verificationStatus=coded("refuted"),
            ),
            "does not have PE",
        ),
        (resource("Condition", code={"text": "gout"}, clinicalStatus="resolved"), "had gout in the past"),
        (resource("Condition", code={"text": "gout"}, verificationStatus="Refuted"), "does not have gout"),
        (
            resource(
                "AllergyIntolerance",
                code={"text": "latex"},
                reaction=[{"manifestation": [{"text": "hives"}]}],
            ),
            "allergic to latex; reaction: hives",
        ),
        (resource("Immunization", status="not-done", vaccineCode={"text": "MMR"}), "did not have MMR"),
        (resource("ServiceRequest", status="revoked", code={"text": "CT head"}), "(revoked): CT head"),
        (
            resource(
                "FamilyMemberHistory", relationship={"text": "Father"}, condition=[{"code": {"text": "gout"}}]
            ),
            "father has gout",
        ),
        (
            resource(
                "Observation",
                code={"text": "Troponin"},
                valueQuantity={"value": 0.01, "comparator": "<", "code": "ug/L"},
                interpretation=[coded("N")],
            ),
            "Troponin was <0.01 ug/L, which is normal",
        ),
        (
            resource(
                "Observation",
                code={"text": "BP"},
                component=[{"code": {"text": "Systolic"}, "valueQuantity": {"value": 140, "unit": "mm[Hg]"}}],
            ),
            "Systolic was 140 mmHg",
        ),
    ],
)
def test_a_resource_says_its_status_in_words(given, text):
    [found] = statements("a.json", bundle(given))
    assert text in found and "http" not in found and "855332" not in found


def test_a_dose_and_its_notes_stay_in_the_sentence_that_stops_the_drug():
    dosage = {
        "timing": {"repeat": {"frequency": 2, "period": 1, "periodUnit": "d"}},
        "doseAndRate": [{"doseQuantity": {"value": 2.5, "unit": "mg"}}],
    }
    order = resource(
        "MedicationRequest",
        status="stopped",
        medicationReference={"reference": "urn:uuid:0"},
        dosageInstruction=[dosage],
        note=[{"text": "Take with food. Review in May."}],
    )
    [found] = statements("a.json", bundle(resource("Medication", code={"text": "Apixaban"}), order))
    assert found.startswith("Apixaban 2.5 mg twice a day was stopped") and "Review in May" in found


@pytest.mark.parametrize("bounds", [{}, {"repeat": {"boundsDuration": {"value": 7, "unit": "d"}}}])
@pytest.mark.parametrize("code", [coded("BID"), {"text": "twice a day"}])
def test_a_frequency_that_is_given_as_a_code_is_said(code, bounds):
    order = resource(
        "MedicationRequest", dosageInstruction=[{"timing": {"code": code, **bounds}}], **WARFARIN
    )
    assert says(statements("a.json", bundle(order)), "Warfarin 5 mg twice a day")


@pytest.mark.parametrize("flag", ["wasNotGiven", "notGiven", "notPerformed"])
@pytest.mark.parametrize("kind", ["Immunization", "Procedure", "MedicationAdministration"])
def test_what_an_older_version_flags_as_not_done_is_not_said_to_be_done(kind, flag):
    [found] = statements(
        "a.json", bundle(resource(kind, status="completed", code={"text": "MMR"}, **{flag: True}))
    )
    assert found in ("The patient did not have MMR.", "The patient is not taking MMR.")


def test_a_record_inside_a_field_is_read_for_an_index_too(write, read):
    order = json.dumps(resource("MedicationRequest", status="stopped", **WARFARIN))
    [document], warnings = read(write("a.json", json.dumps({"result": order})))
    assert document.text.startswith("Warfarin 5 mg was stopped") and not warnings


def test_json_lines_and_xml_say_what_a_bundle_says():
    order = resource("MedicationRequest", status="stopped", medicationCodeableConcept={"text": "Warfarin"})
    xml = """<Bundle xmlns="http://hl7.org/fhir"><entry><resource><MedicationRequest><status value="stopped"/>
    <medicationCodeableConcept><text value="Warfarin"/></medicationCodeableConcept>
    </MedicationRequest></resource></entry></Bundle>"""
    expected = statements("a.json", bundle(order))
    assert statements("a.xml", xml) == statements("a.ndjson", f"{json.dumps(order)}\n" * 2) == expected


def test_two_patients_are_kept_apart_and_an_entry_made_in_error_is_left_out():
    people = [resource("Patient", name=[{"given": [name]}]) for name in ("Ann", "Bo")]
    gout = resource("Condition", code={"text": "gout"}, subject={"reference": "urn:uuid:1"})
    wrong = resource("MedicationRequest", status="entered-in-error", **WARFARIN)
    found = statements("a.json", bundle(*people, gout, wrong))
    assert says(found, "Bo", "gout", without=["Ann"]) and not says(found, "Warfarin")


def test_a_note_inside_a_bundle_is_read():
    note = {"contentType": "text/plain; charset=utf-8", "data": base64.b64encode(b"Stop warfarin.").decode()}
    assert "Stop warfarin." in statements(
        "a.json", bundle(resource("DocumentReference", content=[{"attachment": note}]))
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            bundle(resource("MedicationRequest", medicationReference={"reference": "Medication/9"})),
            "only by a code or a link",
        ),
        (
            bundle(resource("MedicationRequest", modifierExtension=[{"url": "x"}], **WARFARIN)),
            "changes its meaning",
        ),
        (
            bundle(resource("MedicationRequest", **WARFARIN), link=[{"relation": "next"}]),
            "one page of a longer",
        ),
        (
            bundle(
                resource(
                    "DocumentReference",
                    content=[{"attachment": {"contentType": "text/plain", "url": "Binary/9"}}],
                )
            ),
            "is not inside",
        ),
        (f"{MSH}\rAL1|1||^Latex\rORC|DC|77", "does not name the drug"),
    ],
    ids=range(5),
)
def test_what_a_record_only_points_to_is_reported(content, cause):
    assert cause in unread("record", content)


@pytest.mark.parametrize("ending", ["\r", "\n", "\r\n"])
def test_a_later_message_stops_an_order_by_its_number(ending):
    first = [
        MSH,
        "PID|1||7",
        "ORC|NW|1",
        "RXE||^Warfarin|5||mg",
        "TQ1|1||QD",
        "RXR|PO",
        "ORC|NW|2",
        "RXE|^Q8H|^Amoxicillin|500||mg",
    ]
    stopped, taken = statements("a.hl7", ending.join([*first, MSH, "PID|1||7", "ORC|DC|1"]))
    assert stopped.startswith("Warfarin 5 mg once a day by mouth was stopped")
    assert taken == "The patient takes Amoxicillin 500 mg every 8 hours."


def test_results_keep_their_signs_and_a_reports_lines_are_joined():
    segments = [
        "OBX|1|SN|^Troponin||<^0.01|ng/mL||N|||F",
        "OBX|2|NM|^Sodium||104|mmol/L|||||W",
        "OBX|3|TX|^CT||There is no",
        "OBX|4|TX|^CT||bleeding \\T\\ no mass.",
    ]
    found = statements("a.hl7", "\r".join([MSH, *segments]))
    assert says(found, "Troponin was < 0.01 ng/mL") and says(found, "CT: There is no bleeding & no mass.")
    assert not says(found, "104")


@pytest.mark.parametrize(("status", "left"), [("W", []), ("D", []), ("C", ["140"]), ("F", ["104", "140"])])
def test_a_later_message_takes_back_only_the_result_that_it_withdraws_or_corrects(status, left):
    sent = [("A", "133", "F"), ("B", "104", "F"), ("B", "140", status)]
    messages = [f"{MSH}\rOBR|1||{test}\rOBX|1|NM|^Sodium||{value}||||||{s}" for test, value, s in sent]
    assert re.findall(r"Sodium was (\d+)", " ".join(statements("a.hl7", "\r".join(messages)))) == [
        "133",
        *left,
    ]


LABEL = {
    "set_id": "s",
    "openfda": {"brand_name": ["Febrikid"], "generic_name": ["FEBRAZOLE"], "route": ["ORAL"]},
    "do_not_use": ["Do not use ■ in asthma ■ with alcohol"],
    "dosage_and_administration": ["Shake well. Age Dose 1-3 years 4 mL 4-6 years 6 mL Then rest."],
    "dosage_and_administration_table": [
        "<table><tr><td>Age</td><td>Dose</td></tr><tr><td>1-3 years</td><td>4 mL</td></tr>"
        "<tr><td>4-6 years</td><td>6 mL</td></tr></table>"
    ],
}


def test_a_labels_table_is_read_by_rows_and_not_run_together():
    found = statements("a.json", json.dumps(LABEL))
    assert says(found, "Febrikid (febrazole)", "Do not use", "with alcohol") and says(found, "Then rest.")
    assert says(found, "4-6 years", "6 mL") and not says(found, "4 mL", "6 mL")


def test_the_official_downloads_are_read_as_they_are_packed(write, read):
    labels = zipped({"drug-label.json": json.dumps({"meta": {"results": {}}, "results": [LABEL]})})
    topics = """<health-topics><health-topic title="Gout" url="u" id="1" language="English">
    <also-called>Podagra
    </also-called><full-summary>&lt;p&gt;It hurts.&lt;/p&gt;</full-summary></health-topic>
    <health-topic title="Gota" language="Spanish"/></health-topics>"""
    (first, _, topic), _ = read(write("a.json.zip", labels), write("b.zip", zipped({"topics.xml": topics})))
    assert (first.id, first.drug[:3]) == ("s:do_not_use", ("febrazole", "Febrikid", ("oral",)))
    assert (topic.name, topic.text) == ("u", "# Gout\n\nGout is also called Podagra.\n\nIt hurts.")


def test_any_other_record_keeps_each_drug_with_its_unit_and_status():
    drugs = [
        {"name": "Digoxin", "dose": 125, "unit": "mcg", "active": True},
        {"name": "Warfarin", "dose": 0.50, "unit": "mg", "status": "stopped"},
    ]
    found = statements(
        "a.json", json.dumps({"allergies": [], "medications": drugs, "message": f"{MSH}\rAL1|1||^Latex"})
    )
    assert says(found, "Digoxin", "125 mcg", "active: yes", without=["stopped"]) and says(
        found, "Warfarin", "0.5 mg", "stopped"
    )
    assert says(found, "allergies: none") and says(found, "allergic to Latex")
    xml = '<?xml version="1.0"?><list><drug status="stopped"><name>Warfarin</name></drug>'
    xml += "<drug><name>Digoxin</name></drug></list>"
    assert says(statements("a.xml", xml), "Warfarin", "stopped", without=["Digoxin"])


def test_a_files_name_does_not_stand_over_its_statements():
    assert [source.title for source in read_bytes(b"a,b\n1,2", "stopped drugs.csv")] == [None]
