import io
import random
import re
import zlib
from concurrent.futures import ThreadPoolExecutor

import pypdfium2
import pytest

from asktwice.core.errors import InputError
from asktwice.sources.files import read_bytes
from asktwice.sources.readers import base, ocr
from tests.support.sources import at, column, pdf, picture, rows, says, statements, unread

PROSE = "Give the first dose with food and a full glass of water, and tell the patient"


def seen(*pages, **options):
    return statements("a.pdf", pdf(*pages, **options))


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "is_available", lambda: False)


@pytest.mark.parametrize(
    ("drawn", "text"),
    [
        ("Restart on day 7^2^.", "Restart on day 7 [2]."),
        ("Restart on day 10^2^.", "Restart on day 10 [2]."),
        ("Give 5 mg^12,13^ daily.", "Give 5 mg [12,13] daily."),
        ("Below 50 x 10^9^/L.", "Below 50 x 10^9/L."),
        ("×10^9^/L", "×10^9/L"),
        ("It is 10^-3^ in all.", "It is 10^-3 in all."),
        ("Give 75 mg/m^2^ weekly.", "Give 75 mg/m^2 weekly."),
        ("On the 2^nd^ day, check Ca^2+^ again.", "On the 2nd day, check Ca2+ again."),
        ("Use ^99m^Tc today.", "Use 99mTc today."),
        ("Keep at 4^o^C.", "Keep at 4°C."),
    ],
)
def test_raised_text_never_joins_the_number_before_it(drawn, text):
    assert seen(at(72, 100, drawn)) == [text]


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize(
    "names", [("STOP", "CONTINUE"), ("Medicines to stop", "Keep taking"), ("Don't", "Do")]
)
def test_each_of_two_lists_keeps_its_own_heading_though_one_is_longer(names, by_column):
    left, right = (
        [names[0], "Warfarin 5 mg", "Naproxen 250 mg", "Ibuprofen 400 mg"],
        [names[1], "Aspirin 81 mg"],
    )
    drawn = column(72, 100, *left) + column(320, 100, *right)
    found = seen(drawn if by_column else rows(100, (72, 320), *zip(left, [*right, "", ""], strict=True)))
    assert all(says(found, names[0], drug, without=["Aspirin"]) for drug in left[1:])
    assert says(found, names[1], "Aspirin", without=[names[0]])


@pytest.mark.parametrize("by_column", [False, True])
def test_a_sentence_runs_on_from_one_column_to_the_next(by_column):
    left = [
        "Most adults can stop the drug for a short",
        "time without any harm, but those who have",
        "a mechanical heart valve must certainly not",
    ]
    right = [
        "stop warfarin unless they are given heparin",
        "in its place for all of the days that it is held",
        "and for two more days after the operation.",
    ]
    drawn = column(72, 100, *left) + column(310, 100, *right)
    assert seen(drawn if by_column else rows(100, (72, 310), *zip(left, right, strict=True))) == [
        " ".join(left + right)
    ]


@pytest.mark.parametrize("by_column", [False, True])
def test_a_dose_stays_under_its_own_header_beside_empty_cells(by_column):
    table = [
        ("Drug", "Adult", "Child"),
        ("Morphine", "10 mg", "2 mg"),
        ("Codeine", "30 mg", ""),
        ("Ondansetron", "", "4 mg"),
    ]
    xs = (72, 200, 330)
    drawn = "".join(column(x, 100, *cells) for x, cells in zip(xs, zip(*table, strict=True), strict=True))
    assert seen(drawn if by_column else rows(100, xs, *table)) == [
        "Drug: Morphine; Adult: 10 mg; Child: 2 mg.",
        "Drug: Codeine; Adult: 30 mg.",
        "Drug: Ondansetron; Child: 4 mg.",
    ]


@pytest.mark.parametrize("size", [11, 13])
def test_two_tables_with_a_heading_between_keep_their_own_headers(size):
    drugs = rows(
        100, (72, 260, 330), ("Medicine", "Morning", "Night"), ("Bisoprolol 2.5 mg tablets", "1", "2")
    )
    results = rows(156, (72, 140, 260), ("Test", "Result", "Unit"), ("Sodium", "139", "mmol/L"))
    assert "Results: Test: Sodium; Result: 139 mmol/L." in seen(
        drugs + at(72, 138, "Results", size, True) + results
    )


def test_labels_and_values_are_not_taken_for_a_header():
    found = seen(rows(100, (72, 200), ("Allergies", "Penicillin"), ("Weight", "70 kg")))
    assert found == ["Allergies: Penicillin.", "Weight: 70 kg."]


def test_a_table_that_runs_over_a_page_keeps_its_header():
    xs = (72, 200, 330)
    first = rows(680, xs, ("Drug", "Adult", "Child"), ("Morphine", "10 mg", "2 mg"))
    for rest in ([("Codeine", "30 mg", "")], [("Codeine", "30 mg", ""), ("Oxycodone", "5 mg", "1 mg")]):
        assert "Drug: Codeine; Adult: 30 mg." in seen(first, rows(100, xs, *rest))


@pytest.mark.parametrize("bullet", ["- ", "• ", ""])
@pytest.mark.parametrize(
    "lead", [at(72, 680, "Do not take:"), at(72, 680, "Do not take", bold=True)], ids=["colon", "bold"]
)
def test_a_list_keeps_its_heading_over_pages_and_running_headers(bullet, lead):
    margins = [at(72, 30, "Ward 4, allergy: latex", 9) + at(290, 770, f"Page {n} of 3", 9) for n in (1, 2, 3)]
    pages = [
        lead + at(72, 696, f"{bullet}Ibuprofen 400 mg"),
        *(column(72, 100, bullet + drug) for drug in ("Warfarin 5 mg", "Aspirin 81 mg")),
    ]
    found = seen(*(margin + page for margin, page in zip(margins, pages, strict=True)))
    assert all(says(found, "Do not take", drug) for drug in ("Ibuprofen", "Warfarin", "Aspirin"))
    assert [each for each in found if "latex" in each or "Page" in each] == ["Ward 4, allergy: latex"]


def test_a_sentence_that_a_page_cuts_after_not_is_whole():
    assert seen(at(72, 700, f"{PROSE} not to"), at(72, 100, "drive for a day.")) == [
        f"{PROSE} not to drive for a day."
    ]


def test_a_footnote_qualifies_its_sentence():
    found = seen(at(72, 100, f"{PROSE} to take codeine.^a^") + at(72, 700, "^a^ Not in children.", 9))
    assert says(found, "take codeine", "Not in children")


@pytest.mark.parametrize(
    ("end", "start", "whole"),
    [
        ("metho-", "trexate.", "methotrexate"),
        ("first-", "line drugs.", "first-line"),
        ("500-", "1000 mg.", "500-1000"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line_stays_only_where_it_belongs(end, start, whole):
    assert says(seen(column(72, 100, f"{PROSE} of {end}", start)), whole)


def test_struck_out_digits_are_left_out_and_underlined_ones_are_not():
    strokes = "97 695 m 109 695 l S 72 676 m 140 676 l S"
    assert seen(column(72, 100, "Give 105 mg.", "Rest 2 days.") + strokes) == ["Give 5 mg.", "Rest 2 days."]


def test_a_page_that_is_set_sideways_is_read_upright():
    drawn = rows(300, (72, 200, 330), ("Drug", "Adult", "Child"), ("Codeine", "30 mg", ""))
    assert seen(f"0 1 -1 0 700 0 cm {drawn}", page_entries="/Rotate 90")[0] == "Drug: Codeine; Adult: 30 mg."


def test_fields_ticks_and_comments_are_read_where_they_stand():
    page = column(90, 100, "Continue warfarin 5 mg daily.", "", "Allergies:", "", "Diabetes", "", "Asthma")
    box = "/Subtype/Widget/FT/Btn/T({0})/V/{1}/AS/{1}/AP<</N<</Yes 2 0 R>>>>/Rect[72 {2} 84 {3}]"
    found = seen(
        page,
        annotations=[
            "/Subtype/Widget/FT/Tx/T(a)/V(Penicillin)/Rect[150 660 400 674]",
            box.format("b", "Off", 634, 646),
            box.format("c", "Yes", 606, 618),
            "/Subtype/Text/Contents(STOP warfarin)/Rect[500 100 520 120]",
        ],
    )
    assert says(found, "Allergies: Penicillin") and says(found, "Continue warfarin", "STOP warfarin")
    assert says(found, "Diabetes", "not ticked") and says(found, "Asthma (ticked)", without=["not"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pdf(at(72, 100, "Rest."), picture(0, 0, 612, 792)), "page 2 is a scan"),
        (pdf(at(72, 20, "Fax from ward 4, page 1") + picture(0, 0, 612, 792)), "page 1 is a scan"),
        (pdf(at(72, 100, "Rest.") + picture(72, 300, 400, 60)), "page 1 is a scan or a picture"),
        (pdf(at(72, 100, "Rest.") + picture(72, 300, 40, 20) + picture(72, 320, 400, 60)), "a picture"),
        (
            pdf(
                picture(72, 290, 460, 10)
                + picture(72, 300, 200, 150)
                + column(300, 320, *["Rest and drink."] * 8)
            ),
            "a picture",
        ),
        (
            pdf(at(72, 100, "Rest.") + "".join(picture(72 + 10 * n, 300, 10, 200) for n in range(30))),
            "a picture",
        ),
        (pdf(at(72, 100, "Rest."), annotations=["/Subtype/Ink/Rect[72 600 200 650]"]), "handwriting"),
        (pdf(at(90, 100, "Diabetes") + "72 691 10 10 re S"), "tick boxes"),
    ],
    ids=["scan", "fax", "pasted", "under an icon", "under a banner", "in strips", "ink", "boxes"],
)
def test_what_is_only_drawn_is_reported(content, cause, no_ocr):
    assert cause in unread("a.pdf", content)


def test_a_logo_and_a_blank_page_bar_nothing(no_ocr):
    assert not unread(
        "a.pdf", pdf(picture(72, 20, 300, 70) + at(72, 200, "Rest.") + picture(72, 600, 90, 30), "")
    )


def scanned(page):
    picture = pypdfium2.PdfDocument(pdf(page))[0].render(2.5).to_pil().convert("L")
    picture.rotate(0.3, fillcolor=255).save(content := io.BytesIO(), "PDF", resolution=180)
    return content.getvalue()


@pytest.mark.real_model
def test_ocr_reads_a_scan_and_says_so_and_doubts_raised_or_struck_digits():
    pytest.importorskip("rapidocr")
    [source] = read_bytes(
        scanned(column(72, 100, "Stop warfarin 10 mg today.", "The patient's saturation was 94%.")), "a.pdf"
    )
    assert (source.name, source.unread) == ("a.pdf, page 1, read by OCR", ())
    assert "Stop warfarin 10 mg today." in source.text
    for page in (
        at(72, 100, "Restart aspirin on day 7^2^."),
        at(72, 100, "Give 10 mg 5 mg daily.") + "97 695 m 128 695 l S",
    ):
        assert "could not make out" in unread("a.pdf", scanned(page))


def test_no_word_is_lost_wherever_the_words_lie():
    chance = random.Random(0)
    for _ in range(60):
        places = chance.sample(
            [(x, y) for x in range(40, 560, 65) for y in range(30, 780, 15)], chance.randint(1, 120)
        )
        words = [f"{chance.choice('wW')}{n}x" for n in range(len(places))]
        page = "".join(
            at(x, y, word, chance.choice([9, 11]), chance.random() < 0.2)
            for (x, y), word in zip(places, words, strict=True)
        )
        page += "".join(
            f"{x} 100 m {x} 700 l S 30 {x + 4} m 580 {x + 4} l S "
            for x in chance.sample(range(33, 560, 195), chance.randint(0, 3))
        )
        text = " ".join(source.text for source in read_bytes(pdf(page), "a.pdf"))
        assert set(re.findall(r"[wW]\d+x", text)) == set(words)


def test_uploads_may_be_read_at_the_same_time():
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: seen(at(72, 100, f"Give {n} mg.")), range(40)))
    assert found == [[f"Give {n} mg."] for n in range(40)]


def test_a_stream_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(base, "MOST_BYTES", 100_000)
    with pytest.raises(InputError, match="over the limit"):
        read_bytes(b"%PDF-1.7\nstream\n" + zlib.compress(zlib.compress(b" " * 10**6)), "a.pdf")
