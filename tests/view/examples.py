"""A chatbot's long answer with a table, and a made-up check of it against a note."""

from asktwice.claims import cut_claims
from asktwice.core.assessment import Assessment
from asktwice.core.claim import Claim, Quotation, Words
from asktwice.core.source import Source

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b> ![x](x.png) [y](javascript:1)"
QUESTION = "How is a gout flare treated in a patient with kidney disease?"
SOURCE_SENTENCE = "Prednisolone is given at 30 mg daily for 5 days, whatever the kidney function."
_ROUNDS = "".join(
    f"Day {day}. Seen on the ward round. Slept well, and is eating and drinking. The left first toe is "
    f"still red, warm and tender, and the pain is {9 - day // 2} out of 10. No fever. Blood pressure "
    f"{128 + day}/78. Walked to the bathroom with a frame. The plan was explained, and is unchanged.\n\n"
    for day in range(1, 15)
)
NOTE = Source(
    "ward-note.md", f"{_ROUNDS}Treat early. {SOURCE_SENTENCE} Avoid clarithromycin.\n\n{_ROUNDS}".strip()
)
"""Three pages, with the line that matters in the middle."""
LONG_ANSWER = """Great question! A gout flare is best treated **within 24 hours** of its start, and the \
choice of drug depends on how well the kidneys work. Rest the joint, raise it, and cool it with ice for 20 \
minutes at a time. Most flares settle within one to two weeks, and early treatment shortens them by days.

### Doses by kidney function

| Drug | eGFR ≥ 60 | eGFR 30–59 | eGFR < 30 |
|---|---|---|---|
| **Naproxen** | 500 mg twice daily | 250 mg twice daily | Avoid |
| **Colchicine** | 500 micrograms three times daily | 500 micrograms twice daily | Specialist advice |
| **Prednisolone** | 30 mg daily | 300 mg daily | 30 mg daily |

### Before you prescribe

1. **Check the other medicines.**
   - Colchicine must not be taken with clarithromycin, which raises its level in the blood.
   - Naproxen adds to the risk of bleeding in people who take warfarin or apixaban.
2. **Protect the stomach.** Offer a proton pump inhibitor with naproxen, above all to people over 65 years.
3. **Watch the blood sugar.** Prednisolone raises glucose, so people with diabetes should test more often.

### Preventing the next flare

Allopurinol lowers urate, and is offered after a second flare, or after the first in people with kidney \
disease. Start at 50 to 100 mg daily, and raise the dose every four weeks until urate is below 360 µmol/L. \
Stop allopurinol during every flare. Flares may be more frequent in the first months, so a low dose of \
colchicine is often given beside it for up to six months. A rash in the first weeks may be the start of a \
severe reaction, and the drug should then be stopped at once.

Losing weight, drinking less beer and fewer sweet drinks, and drinking enough water all help a little. They \
seldom replace medicine in people who have had several flares. Thiazide diuretics raise urate, so ask \
whether another drug could control the blood pressure instead.

Seek urgent care if the joint is hot and you have a fever, because an infected joint can look just like \
gout and needs treatment on the same day. Go back to your doctor if the pain is no better after two days \
of treatment, or if you pass much less urine than usual. I hope this helps!"""

_LINE = NOTE.text.index(SOURCE_SENTENCE)
_DOUBTS = {
    "300 mg daily": {
        "status": "contradicted",
        "doubt": 0.99,
        "reason": "The answer says 300 mg, and the source says 30 mg.",
        "wrong_words": [Words(start=LONG_ANSWER.index("300"), end=LONG_ANSWER.index("300") + 3)],
        "evidence": [
            Quotation(source=NOTE.name, start=_LINE, end=_LINE + len(SOURCE_SENTENCE), text=SOURCE_SENTENCE)
        ],
    },
    "Stop allopurinol during every flare.": {
        "status": "unsupported",
        "doubt": 0.8,
        "reason": "No source says this.",
    },
}


def checked(reply=LONG_ANSWER, doubts=_DOUBTS, **fields):
    """`doubts` maps a claim's own words to its fields. Every other claim is supported."""
    passed = {"status": "supported", "doubt": 0.1}
    claims = [
        Claim(text=cut.text, start=cut.start, end=cut.end, **doubts.get(reply[cut.start : cut.end], passed))
        for cut in cut_claims(reply)
    ]
    usual = {"question": QUESTION, "answer": reply[:20], "scores": {"claim-support": 0.99}}
    return Assessment(
        reply=reply, claims=claims, **usual | {"supplied_reply": True, "grounded": True} | fields
    )
