"""The work of benchmarks/speed.py through UQLM's SemanticEntropy. Runs in that library's environment.

UQLM has no engine, so this gives it a plain adapter over transformers' `generate`.
"""

import asyncio
import json
import math
import sys
import time

import torch
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from transformers import AutoModelForCausalLM, AutoTokenizer
from uqlm import SemanticEntropy

work = json.loads(sys.argv[1])
tokenizer = AutoTokenizer.from_pretrained(work["model"], padding_side="left")
model = AutoModelForCausalLM.from_pretrained(work["model"], **work["loading"])
ROLES = {"system": "system", "human": "user", "ai": "assistant"}
waiting, lengths = [], []


def generate(chats, temperature):
    inputs = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
    )
    sampling = {"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {}
    output = model.generate(
        **inputs,
        max_new_tokens=work["max_tokens"],
        return_dict_in_generate=True,
        output_logits=True,
        **sampling,
    )
    tokens = output.sequences[:, inputs["input_ids"].shape[1] :]
    logprobs = model.compute_transition_scores(output.sequences, output.logits, normalize_logits=True)
    for row, values in zip(tokens.tolist(), logprobs.tolist(), strict=True):
        length = row.index(tokenizer.eos_token_id) + 1 if tokenizer.eos_token_id in row else len(row)
        lengths.append(length)
        listed = [{"token": str(t), "logprob": p} for t, p in zip(row[:length], values, strict=False)]
        text = tokenizer.decode(row, skip_special_tokens=True)
        yield AIMessage(text, response_metadata={"logprobs_result": listed})


class Adapter(BaseChatModel):
    """Answers the calls that are waiting together, up to the batch size."""

    temperature: float = 0.0
    logprobs: bool = True

    @property
    def _llm_type(self):
        return "transformers"

    def _generate(self, *_, **__):
        raise NotImplementedError("UQLM makes async calls only")

    async def _agenerate(self, messages, *_, **__):
        future = asyncio.get_running_loop().create_future()
        waiting.append(([{"role": ROLES[m.type], "content": m.content} for m in messages], future))
        await asyncio.sleep(0.05)
        while not future.done():
            batch, waiting[:] = waiting[: work["batch"]], waiting[work["batch"] :]
            replies = generate([chat for chat, _ in batch], self.temperature)
            for (_, answered), reply in zip(batch, replies, strict=True):
                answered.set_result(reply)
        return ChatResult(generations=[ChatGeneration(message=future.result())])


scorer = SemanticEntropy(
    llm=Adapter(),
    use_best=False,
    nli_model_name=work["nli"],
    sampling_temperature=work["temperature"],
    prompts_in_nli=False,
)
# UQLM takes the labels to be contradiction, neutral and entailment, in that order.
nli = scorer.nli.model
order = [nli.config.label2id[label] for label in ("contradiction", "neutral", "entailment")]
with torch.no_grad():
    nli.classifier.weight.copy_(nli.classifier.weight[order])
    nli.classifier.bias.copy_(nli.classifier.bias[order])

prompts = [convert_to_messages(chat) for chat in work["chats"]]
ready = time.time()
result = asyncio.run(
    scorer.generate_and_score(prompts, num_responses=work["samples"], show_progress_bars=False)
)
seconds = time.time() - ready
scored = sum(map(math.isfinite, result.data["tokenprob_entropy_values"]))
print(json.dumps({"ready": ready, "seconds": seconds, "scored": scored, "lengths": lengths}))
