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


def messages(*bodies):
    return "\r".join(f"{MSH}\r{body}" for body in bodies)


def sodium(value, status="F", when="", report="", name="Sodium"):
    time = when and f"202501010{when}00"
    return f"OBR|1||B{'|' * 22}{report}\rOBX|1|NM|NA^{name}||{value}||||||{status}|||{time}"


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
    assert found in ("The patient did not have MMR.", "The patient was not given MMR.")


@pytest.mark.parametrize(
    ("kind", "fields", "text"),
    [
        ("AllergyIntolerance", {"status": "refuted"}, "is not allergic to X"),
        ("AllergyIntolerance", {"status": "resolved"}, "no longer allergic to X"),
        ("Condition", {"verificationStatus": {"text": "Ruled out"}}, "does not have X"),
        ("Condition", {"clinicalStatus": {"coding": [{"code": "3"}, {"code": "resolved"}]}}, "had X in the"),
        ("Condition", {"clinicalStatus": {"coding": [{"code": "3", "display": "Resolved"}]}}, "had X in the"),
        ("Condition", {"verificationStatus": {"text": "Doubtful"}}, "has X (status: doubtful)"),
        ("Immunization", {"notGiven": True}, "did not have X"),
        ("MedicationStatement", {"status": "active", "taken": "N"}, "is not taking X"),
        ("MedicationStatement", {"status": "active", "taken": "unk"}, "not known whether"),
        ("MedicationStatement", {"status": "active", "wasNotTaken": True}, "is not taking X"),
        ("MedicationDispense", {"status": "completed", "notDone": True}, "X was not dispensed"),
        ("MedicationRequest", {"status": "ON_HOLD"}, "X is on hold"),
    ],
)
def test_a_status_is_said_however_a_version_or_a_system_writes_it(kind, fields, text):
    [found] = statements("a.json", bundle(resource(kind, code={"text": "X"}, **fields)))
    assert text in found


GOUT = resource("Condition", id="1", code={"text": "gout"})
NOTE = {"attachment": {"contentType": "text/plain", "data": base64.b64encode(b"He has gout.").decode()}}


@pytest.mark.parametrize(
    "given",
    [
        [GOUT | {"verificationStatus": {"text": "Entered in Error"}}],
        [resource("CarePlan", contained=[GOUT | {"verificationStatus": coded("entered-in-error")}])],
        [resource("DocumentReference", status="current", docStatus="entered-in-error", content=[NOTE])],
        [
            GOUT | {"meta": {"versionId": "10"}, "code": {"text": "a sprain"}},
            GOUT | {"meta": {"versionId": "9"}},
        ],
    ],
    ids=["in words", "contained", "document", "earlier version"],
)
def test_what_is_in_error_or_replaced_is_no_fact_wherever_it_stands(given):
    found = statements("a.json", bundle(resource("Condition", code={"text": "asthma"}), *given))
    assert says(found, "has asthma") and not says(found, "gout")


def test_the_second_versions_name_for_a_period_is_known():
    timing = {"repeat": {"frequency": 2, "period": 1, "periodUnits": "d"}}
    order = resource("MedicationOrder", status="active", dosageInstruction=[{"timing": timing}], **WARFARIN)
    assert statements("a.json", bundle(order)) == ["The patient takes Warfarin 5 mg twice a day."]


@pytest.mark.parametrize("field", ["result", "text"])
def test_a_record_inside_a_field_is_read_for_an_index_too(write, read, field):
    order = json.dumps(resource("MedicationRequest", status="stopped", **WARFARIN))
    [document], warnings = read(write("a.json", json.dumps({field: order})))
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
        (
            bundle(resource("DiagnosticReport", presentedForm=[{"url": "https://a.example/1"}])),
            "is not inside",
        ),
        (messages(sodium(104, when=9) + "\r" + sodium(105, when=8), sodium(140, "C")), "does not say which"),
    ],
    ids=range(7),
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
    results = [f"OBR|1||{test}\rOBX|1|NM|^Sodium||{value}||||||{s}" for test, value, s in sent]
    found = " ".join(statements("a.hl7", messages(*results)))
    assert re.findall(r"Sodium was (\d+)", found) == ["133", *left]


SCAN = "OBX|1|ED|^Scan||^text^plain^Base64^" + base64.b64encode(b"A wrong finding.").decode()


@pytest.mark.parametrize(
    ("earlier", "later", "gone"),
    [
        (sodium(104, "P"), sodium(140), "104"),
        (sodium(104), sodium(140, report="C"), "104"),
        (sodium(104), sodium(140, "A", name="Na, serum"), "104"),
        (sodium(104, when=8), sodium(140, "C", when=9), "104"),
        (sodium(104) + "\rNTE|1||Critically low.", sodium(140, "C"), "Critically"),
        ("OBX|1|TX|^CT|1|There is a\rOBX|2|TX|^CT|2|mass.", "OBX|1|TX|^CT|2|All clear.||||||C", "mass"),
        (SCAN, "OBX|1|ED|^Scan||||||||W", "finding"),
        ("AL1|1||^Latex", "IAM|1||^Latex|||D", "is allergic"),
        ("IAM|1||^Latex|||D", "AL1|1||^Latex", "not allergic"),
        ("AL1|1||^No known allergies", "AL1|1||^Latex", "No known"),
        ("DG1|1||M10^Gout", f"DG1|1||M10^Gout{'|' * 18}D", "is Gout"),
        ("PR1|1||7^a biopsy", f"PR1|1||7^a biopsy{'|' * 17}D", "had a biopsy"),
        ("PRB|AD||7^Gout", "PRB|DE||7^Gout", "Problem: Gout"),
        ("RXA|0|1|20250101||^MMR|1", f"RXA|0|1|20250101||^MMR|1{'|' * 15}D", "was given"),
        ("ORC|NW|1|9\rRXE||^Warfarin|5||mg", "ORC|DC||9\rRXE||^Warfarin|5||mg", "takes"),
        ("ORC|NW|1\rRXE||^Warfarin 5 mg", "ORC|XO|1\rRXE||^Warfarin 2 mg", "5 mg"),
        ("ORC|NW|1\rRXE||^Warfarin|||||^Take two", "ORC|XO|1\rRXE||^Warfarin|||||^Take one", "two"),
    ],
    ids=range(17),
)
def test_what_a_later_message_overrides_is_gone_whether_the_oldest_or_the_newest_comes_first(
    earlier, later, gone
):
    first = messages(f"PV1{'|' * 44}20250101\r{earlier}")
    second = messages(later).replace("202501010000", "202501020000")
    assert says(statements("a.hl7", first), gone)
    for content in (f"{first}\r{second}", f"{second}\r{first}"):
        assert not says(statements("a.hl7", content), gone)


@pytest.mark.parametrize(
    "sent",
    [
        (sodium(104, "R", when=8), sodium(140, "R", when=9)),
        (sodium(104, when=8), sodium(140, when=9)),
        (sodium(104, when=8), sodium(133, when=9), sodium(140, "C", when=9)),
        (sodium(104, "P"), sodium("", "U")),
    ],
    ids=["monitored", "repeated", "another is corrected", "made final"],
)
def test_a_result_that_nothing_overrides_stays(sent):
    assert says(statements("a.hl7", messages(*sent)), "Sodium was 104")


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
