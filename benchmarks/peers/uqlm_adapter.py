"""What UQLM needs to run a model of transformers, since it has no engine of its own."""

import asyncio
from typing import Any

import torch
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from transformers import AutoModelForCausalLM, AutoTokenizer

ROLES = {"system": "system", "human": "user", "ai": "assistant"}


class Generator:
    def __init__(self, work, with_logprobs):
        self.work, self.with_logprobs = work, with_logprobs
        self.tokenizer = AutoTokenizer.from_pretrained(work["model"], padding_side="left")
        self.model = AutoModelForCausalLM.from_pretrained(work["model"], **work["loading"])
        self.waiting, self.lengths, self.tokens_read = [], [], 0

    def generate(self, chats, temperature):
        tokenizer = self.tokenizer
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
        )
        self.tokens_read += int(inputs["attention_mask"].sum())
        sampling = {"do_sample": True, "temperature": temperature, "top_k": 0} if temperature else {}
        output = self.model.generate(
            **inputs,
            max_new_tokens=self.work["max_tokens"],
            return_dict_in_generate=True,
            output_logits=self.with_logprobs,
            **sampling,
        )
        logprobs = [[]] * len(chats)
        if self.with_logprobs:
            scores = self.model.compute_transition_scores(
                output.sequences, output.logits, normalize_logits=True
            )
            logprobs = scores.tolist()
        for row, values in zip(
            output.sequences[:, inputs["input_ids"].shape[1] :].tolist(), logprobs, strict=True
        ):
            length = row.index(tokenizer.eos_token_id) + 1 if tokenizer.eos_token_id in row else len(row)
            self.lengths.append(length)
            listed = [{"token": str(t), "logprob": p} for t, p in zip(row[:length], values, strict=False)]
            text = tokenizer.decode(row, skip_special_tokens=True)
            yield AIMessage(text, response_metadata={"logprobs_result": listed})


class Adapter(BaseChatModel):
    """Answers the calls that are waiting together, up to the batch size."""

    generator: Any
    temperature: float = 0.0
    logprobs: bool = True

    @property
    def _llm_type(self):
        return "transformers"

    def _generate(self, *_, **__):
        raise NotImplementedError("UQLM makes async calls only")

    async def _agenerate(self, messages, *_, **__):
        waiting, size = self.generator.waiting, self.generator.work["batch"]
        future = asyncio.get_running_loop().create_future()
        waiting.append(([{"role": ROLES[m.type], "content": m.content} for m in messages], future))
        await asyncio.sleep(0.05)
        while not future.done():
            batch, waiting[:] = waiting[:size], waiting[size:]
            replies = self.generator.generate([chat for chat, _ in batch], self.temperature)
            for (_, answered), reply in zip(batch, replies, strict=True):
                answered.set_result(reply)
        return ChatResult(generations=[ChatGeneration(message=future.result())])


def put_labels_in_order(nli):
    """UQLM takes them to be contradiction, neutral and entailment."""
    order = [nli.config.label2id[label] for label in ("contradiction", "neutral", "entailment")]
    with torch.no_grad():
        nli.classifier.weight.copy_(nli.classifier.weight[order])
        nli.classifier.bias.copy_(nli.classifier.bias[order])
