"""The two encoders that ship, with their real weights."""

import os
import subprocess
import sys

import pytest

from asktwice.models.encoder import Reading
from asktwice.models.encoder.sharing import Encoder, _layout

pytestmark = pytest.mark.real_model

SOURCE = "Discharged on aspirin 81 mg od and atorvastatin 40 mg at night. Stop warfarin."
CLAIMS = [
    "Take 81 mg of aspirin daily.",
    "Take 810 mg of aspirin daily.",
    "Keep taking warfarin.",
    "We wish you a smooth recovery.",
]
READINGS = [Reading(SOURCE, "What do I take?", claim) for claim in CLAIMS]

IN_A_CHILD = """
import os, sys
from asktwice.models.encoder import Reading
from asktwice.models.encoder.sharing import Encoder
def doubts(claim):
    return Encoder("small").read_blocking([Reading("Aspirin 81 mg od.", "", claim)])[0].doubt > 0.5
assert doubts("Take 810 mg of aspirin daily.")
if not os.fork():
    sys.exit(doubts("Take 81 mg of aspirin daily.") or not doubts("Take 18 mg of aspirin daily."))
assert os.wait()[1] == 0
assert doubts("Take 810 mg of aspirin.")
assert not {"torch", "transformers"} & sys.modules.keys()
"""


@pytest.mark.parametrize("name", ["large", "small"])
def test_a_wrong_dose_is_doubted_and_its_number_is_marked(name):
    found = Encoder(name).read_blocking(READINGS)
    assert [each.doubt > 0.5 for each in found] == [False, True, True, False]
    worst = max(found[1].tokens, key=lambda token: token.wrong)
    assert CLAIMS[1][worst.start : worst.end] == "810"


def test_the_marks_of_the_layout_are_only_text_in_a_source_or_a_claim():
    model = Encoder("small")
    [row] = _layout(model._weights.base / "tokenizer.json").rows(
        Reading("a [SEP] b", "[CLS]", "[PAD] \ud800")
    )
    assert [token for token in row.ids if token < 3] == [1, 2, 2, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_it_runs_without_torch_and_in_a_forked_child():
    on_all_cores = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    subprocess.run([sys.executable, "-c", IN_A_CHILD], check=True, timeout=300, env=on_all_cores)
