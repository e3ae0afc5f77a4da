import json
from random import Random

import pytest
import torch
from safetensors.torch import load_file

from asktwice.models.encoder import SHIPPED, Layout
from asktwice.models.encoder.sharing import Encoder
from tests.support.tiny import checker_folder
from training import compare, fitting, public, readings, recipe, records, written
from training.__main__ import main
from training.network import Network
from training.readings import example_of, reading_of
from training.rows import Label, Row

CASE = {"c": "One at night.", "ok": ["At night.", "When? || Night."], "bad": ["At [[noon]].", "[[Two]]."]}


@pytest.fixture
def prepared_encoders():
    """The graphs of these checkers must not join the shared ones."""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder, model = checker_folder(tmp_path_factory.mktemp("tiny"))
    model.config.id2label = dict(enumerate(["entailment", "neutral", "contradiction"]))
    model.config.label2id = {name: at for at, name in model.config.id2label.items()}
    model.classifier = torch.nn.Linear(64, 3)
    del model.words
    model.save_pretrained(folder / "base")
    return folder


def test_training_writes_a_checker_that_loads_and_has_learnt_its_cases(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "first_pass", lambda *_: {})
    (cases := tmp_path / "cases.jsonl").write_text(f"{json.dumps(CASE)}\n" * 10)
    first, second = tmp_path / "first", tmp_path / "second"
    rows = written.read_cases(cases)[0]
    monkeypatch.setattr(written, "varied", lambda some, _: (row for case in some * 6 for row in case))
    flags = ["--cases", str(cases), "--float32", "--batch", "4"]
    main(["--pass", "first", "--start", str(tiny), "--out", str(first), "--rate", "0.01", *flags])
    main(
        [
            "--pass",
            "none",
            "--start",
            str(first),
            "--teacher",
            str(first),
            "--out",
            str(second),
            "--minutes",
            "0.01",
            *flags,
        ]
    )
    assert {file.name for file in second.iterdir()} == {"checker.json", "adapter.safetensors"}

    scores = Encoder(second).read_blocking(list(map(reading_of, rows)))
    assert [each.doubt > 0.5 for each in scores] == [False, False, True, True]
    assert max(scores[2].tokens, key=lambda token: token.wrong).start in range(3, 7)
    with pytest.raises(SystemExit):
        main(["--out", str(second)])


def test_a_pass_that_was_stopped_ends_as_one_that_was_not(tiny, tmp_path, monkeypatch):
    layout = Layout(tiny / "base/tokenizer.json")
    examples = [example_of(Row("One.", f"{number}.", Label(number % 5)), layout) for number in range(6)]
    monkeypatch.setattr(fitting, "_CHECKPOINT_SECONDS", 0)

    def trained():
        torch.manual_seed(0)
        network = Network(tiny / "base", bfloat16=False)
        assert (
            fitting.fit(network, examples, rate=0.1, batch=1, minutes=99, checkpoint=tmp_path / "at.pt") == 6
        )
        return network.adapter()

    whole = trained()
    (tmp_path / "at.pt").unlink()
    with monkeypatch.context() as patch:
        losses = [fitting._loss] * 4
        patch.setattr(fitting, "_loss", lambda *given: losses.pop()(*given))
        with pytest.raises(IndexError):
            trained()
    assert torch.load(tmp_path / "at.pt")["step"] == 4
    torch.testing.assert_close(trained(), whole)


def test_the_shipped_adapters_have_the_tensors_that_training_writes(tiny):
    def names(tensors):
        return {name for name in tensors if ".layer." not in name or ".layer.0." in name}

    for folder in SHIPPED.values():
        assert names(load_file(folder / "adapter.safetensors")) == names(
            Network(tiny / "base", bfloat16=True).adapter()
        )


@pytest.mark.parametrize("make_pass", [recipe.short_pass, recipe.taught_pass])
def test_marks_keep_to_their_words_and_no_held_out_source_is_trained_on(make_pass):
    held_out = {row.source for rows in compare.development_sets(None).values() for row in rows}
    rows = [row for some in make_pass(None, Random(0)).values() for row in some]
    assert len(held_out) > 50
    assert not any(source in seen for seen in {row.source for row in rows} for source in held_out)
    marked = [row.claim[start:end] for row in rows for start, end in row.wrong_words]
    assert len(marked) > 1000
    assert all(words and words == words.strip() and "[[" not in words for words in marked)
    assert not any(row.wrong_words for row in rows if not row.label.is_wrong)


def test_a_joined_sentence_keeps_the_label_and_the_marks_of_its_wrong_part():
    case = [Row.parse("", f"Take {drug} daily.", Label.SUPPORTED) for drug in ("iron", "zinc", "senna")]
    case.append(Row.parse("", "Take iron [[weekly]].", Label.CONTRADICTED))
    rows = list(written.gathered([case] * 20, Random(0)))
    assert len(rows) == 40
    for faithful, wrong in zip(rows[::2], rows[1::2], strict=True):
        assert (faithful.label, wrong.label) == (Label.SUPPORTED, Label.CONTRADICTED)
        assert faithful.claim == wrong.claim.replace("weekly", "daily")
        assert [wrong.claim[start:end] for start, end in wrong.wrong_words] == ["weekly"]


def test_rows_keep_their_order_when_several_processes_lay_them_out(tiny, monkeypatch):
    layout = Layout(tiny / "base/tokenizer.json")
    rows = [Row(f"Take {9 - at} tablets.", f"Take {at}.", Label.SUPPORTED) for at in range(5)]
    monkeypatch.setattr(readings, "_ROWS_TOGETHER", 2)
    assert readings.examples_of(rows, layout, [90]) == [[example_of(row, layout, 90)] for row in rows]


def test_invented_records_are_half_wrong_and_each_wrong_sentence_has_a_mark():
    rows = list(records.rows(200, [f"drug{letter}" for letter in "abcdefgh"], Random(0)))
    assert 0.4 < sum(row.label.is_wrong for row in rows) / len(rows) < 0.6
    assert all(bool(row.wrong_words) == row.label.is_wrong for row in rows)


def test_a_long_source_is_cut_to_the_lines_that_the_product_would_show():
    source = "\n".join([*(f"Visit {day} was uneventful." for day in range(200)), "Digoxin was stopped."])
    excerpt = reading_of(Row(source, "She takes digoxin.", Label.CONTRADICTED), 30).excerpt
    assert "Digoxin was stopped." in excerpt
    assert len(excerpt.split()) <= 30


def test_no_source_of_the_test_cases_is_among_the_written_ones(shared):
    tests = [shared / f"cases/{name}.jsonl" for name in ("clinical", "traps")]
    sources = {str(record["context"]) for file in tests for record in public.records(file)}
    assert sources.isdisjoint(
        case[0].source for name in ("cases", *written.DRILLS) for case in written.cases(name)
    )


def test_a_comparison_gives_each_auroc_and_the_interval_of_the_gain():
    rows = [Row(f"source {at // 2}", "claim", Label(at % 2)) for at in range(40)]
    line = compare.comparison(rows, [1.0] * 40, [at % 2 - 0.5 for at in range(40)])
    assert line == "20, 20 | 0.500 to 1.000 (+0.500, +0.500) | 100% to 100% | 100% to 0%"
