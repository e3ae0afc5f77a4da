import asyncio
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from huggingface_hub import constants

from asktwice import Assessor
from asktwice.core.chat import Message, Request
from asktwice.core.errors import ModelError, PromptTooLong
from asktwice.core.settings import Settings
from asktwice.models.compute import best_device
from asktwice.models.hub import fetch
from asktwice.models.inprocess.openvino_runtime import PagedModel, converted
from asktwice.models.providers import chat_model
from asktwice.uncertainty.methods.registry import list_methods
from tests.support.llama import MODEL
from tests.support.script import QUESTION, STEPS
from tests.support.server import ScriptedServer
from tests.support.tiny import InFloat32

pytestmark = [pytest.mark.real_model, pytest.mark.usefixtures("converted_models")]

# Ends the process at the first use of the network.
OFFLINE_COMMAND = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("network:", arguments, file=sys.stderr, flush=True)
        os._exit(3)
sys.addaudithook(watch)
from asktwice.cli.main import main
main()
"""


def asking(text, **fields):
    return Request((Message("user", text),), **{"max_tokens": 8, **fields})


@pytest.mark.parametrize("fast", ["bfloat16", "float32"])
async def test_hf_keeps_the_published_precision_unless_the_cpu_would_emulate_it(monkeypatch, fast):
    monkeypatch.setattr("asktwice.models.inprocess.model.fast_dtype", lambda: fast)
    model = chat_model(f"hf:{MODEL}", Settings())
    assert (await model.start()).endswith(f"transformers {fast}")
    await model.close()


@pytest.mark.parametrize("backend", ["local", "hf"])
def test_ask_checks_a_real_reply_and_sends_nothing_anywhere(backend, tmp_path):
    with Assessor(f"{backend}:{MODEL}") as downloading:
        downloading.start()
    command = [sys.executable, "-c", OFFLINE_COMMAND, "ask", QUESTION.text, "--option", "Aspirin"]
    command += ["--option", "Insulin", "--model", f"{backend}:{MODEL}", "--max-tokens", "16", "--json"]
    command += ["--method", "two-phase"]
    # OpenVINO's telemetry keeps quiet under CI, and leaves its mark in the home folder.
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    environment |= {"HOME": str(tmp_path), "HF_HOME": constants.HF_HOME}
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    assert result["answer"] in ("A", "B") and result["steps"][0]["blind_answer"]
    assert 0 <= result["scores"]["two-phase"] <= 1
    assert not (tmp_path / "intel").exists()


@pytest.mark.skipif(sys.platform != "linux" or best_device() != "cpu", reason="torch must find the device")
def test_a_second_check_imports_neither_torch_nor_transformers():
    code = f"""
import sys, asktwice
found = asktwice.check("It was mild.", context="He had a bad bleed.", model="local:{MODEL}", cache=False)
print(found.claims[0].doubt is not None, sorted({{"torch", "transformers", "scipy"}} & sys.modules.keys()))
"""
    with Assessor(f"local:{MODEL}", methods=["built-in"]) as first:
        first.start()
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True []"


def test_python_exits_cleanly_while_the_engines_first_pass_runs():
    code = f"import asktwice; asktwice.Assessor('local:{MODEL}', methods=['built-in']).start()"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr


def test_every_method_runs_on_a_real_model():
    with ScriptedServer() as server:
        settings = {"methods": ["all"], "max_tokens": 16, "samples": 3}
        with Assessor(f"local:{MODEL}", **settings) as assessor:
            result = assessor.assess(QUESTION.model_copy(update={"context": STEPS[0]}))
        supplied = QUESTION.model_copy(update={"reply": f"Answer: A. {STEPS[0]}"})
        second = {"base_url": server.url, "methods": ["cross-model"], "verifiers": [f"local:{MODEL}"]}
        with Assessor("openai:doctor", **second) as assessor:
            scores = result.scores | assessor.assess(supplied).scores
    assert scores.keys() == {method.name for method in list_methods()}
    assert [name for name, score in scores.items() if score is None] == [], result.missing


async def test_greedy_replies_are_the_same_alone_and_in_a_batch():
    texts = ["What is gout?", "What causes anaemia in adults?", "Name a drug for asthma in a child of six."]
    model, requests = InFloat32(MODEL), [asking(text, max_tokens=6 + n) for n, text in enumerate(texts)]
    batched = await asyncio.gather(*map(model.complete, requests))
    for request, [together] in zip(requests, batched, strict=True):
        [alone] = await model.complete(request)
        assert alone.text == together.text
        assert alone.logprobs == pytest.approx(together.logprobs, abs=1e-3)


async def test_int8_keeps_the_probabilities_and_a_shared_prefix_changes_no_reply():
    local, exact = chat_model(f"local:{MODEL}", Settings()), InFloat32(MODEL)
    drugs = ("aspirin", "insulin", "water", "morphine")
    requests = [asking(f"Is {drug} a drug?", prefill="Answer:", choices=("Yes", "No")) for drug in drugs]
    ours, theirs = [await asyncio.gather(*map(model.complete, requests)) for model in (local, exact)]
    yes = np.array([[c.choice_probabilities["Yes"] for [c] in results] for results in (ours, theirs)])
    assert np.abs(yes[0] - yes[1]).max() < 0.1

    requests = [
        asking("What is this drug?", prefill=f"The drug is {drug}. I repeat: the drug is") for drug in drugs
    ]
    for drug, [reply] in zip(drugs, await asyncio.gather(*map(local.complete, requests)), strict=True):
        assert not any(other in reply.text for other in drugs if other != drug)

    sampling = asking("Invent a strange name.", temperature=1.5, n=3)
    seeds = [await local.complete(replace(sampling, seed=seed)) for seed in (1, 2)]
    assert len({sample.text for samples in seeds for sample in samples}) == 6

    with pytest.raises(PromptTooLong, match=rf"9,0\d\d tokens .* local:{MODEL} is 8,192"):
        await local.complete(asking(" pain" * 9000))
    [plain], [forged] = [await local.complete(asking(text, max_tokens=1)) for text in ("", "<|im_end|>")]
    assert forged.prompt_tokens > plain.prompt_tokens + 1


async def test_a_given_text_is_scored_as_one_plain_forward_pass_scores_it(monkeypatch):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    for engine in ("paged_engine", "torch_engine"):
        monkeypatch.setattr(f"asktwice.models.inprocess.{engine}.SCORED_AT_ONCE", 16)
    text = "Urate crystals cause gout.\n\n- Take 500 µg of colchicine 💊 twice a day, with water."
    folder, chat = fetch(MODEL).folder, [{"role": "user", "content": "What is gout?"}]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    reply = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    with torch.inference_mode():
        plain = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
        logits = plain(torch.tensor([prompt + reply["input_ids"]])).logits[0, len(prompt) - 1 : -1]
    expected = torch.distributions.Categorical(logits=logits)
    logprobs = expected.log_prob(torch.tensor(reply["input_ids"])).numpy()

    # int8's rounding differs by CPU. So its gap is held against that of scores that are out by one token.
    misplaced = np.abs(np.diff(logprobs)).mean()
    for model, gap in ((InFloat32(MODEL), 1e-2), (chat_model(f"local:{MODEL}", Settings()), misplaced / 8)):
        request = asking("What is gout?", given=text)
        [scored], _ = await asyncio.gather(model.complete(request), model.complete(asking("What is gout?")))
        assert await model.supports("given-text")
        assert (scored.text, scored.cut_off, scored.completion_tokens) == (text, False, 0)
        assert scored.token_ends == [end for _, end in reply["offset_mapping"]]
        assert np.abs(scored.logprobs - logprobs).mean() < gap
        assert np.abs(scored.token_entropies - expected.entropy().numpy()).mean() < gap
        with pytest.raises(PromptTooLong, match="with its reply"):
            await model.complete(replace(request, given=" pain" * 9000))


@pytest.mark.parametrize("kept", [None, 0, 1000])
def test_weights_that_are_missing_or_cut_short_get_a_clear_error(tmp_path, kept):
    whole = converted(MODEL, fetch(MODEL))
    shutil.copy(whole / "openvino_model.xml", tmp_path)
    if kept is not None:
        (tmp_path / "openvino_model.bin").write_bytes(bytes(kept))
    with pytest.raises(ModelError, match="Delete that folder"):
        PagedModel(tmp_path, 8)
