"""The work of benchmarks/claim_speed.py through LM-Polygraph's claim estimators. Runs in its environment.

Its pipeline writes an answer token by token and has a hosted model cut it. Here the answer exists already, so
one pass over it gives the same statistics in less time, and the claims are ours.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path

import torch
from lm_polygraph import estimators
from lm_polygraph.stat_calculators import ClaimPromptCalculator, GreedyAlternativesNLICalculator
from lm_polygraph.stat_calculators.extract_claims import Claim
from lm_polygraph.utils.deberta import MultilingualDeberta
from lm_polygraph.utils.model import WhiteboxModel
from spacy.lang.en.stop_words import STOP_WORDS
from transformers import AutoModelForCausalLM, AutoTokenizer

ALTERNATIVES = 10

work = json.loads(Path(sys.argv[1]).read_bytes())
tokenizer = AutoTokenizer.from_pretrained(work["model"], padding_side="left")
network = AutoModelForCausalLM.from_pretrained(work["model"], **work["loading"])
model = WhiteboxModel(network, tokenizer, model_path=work["model"], instruct=True)
# This loader takes any architecture, where the default one takes only the first DeBERTa.
nli = GreedyAlternativesNLICalculator(MultilingualDeberta(work["nli"], batch_size=work["nli_batch"]))
# Its own stop words are a download of NLTK's.
conditioned = estimators.ClaimConditionedProbabilityClaim(is_stopword=STOP_WORDS.__contains__)
scorers = [estimators.MaximumClaimProbability(), estimators.PTrueClaim(), conditioned]
tokens_read = []
network.get_input_embeddings().register_forward_hook(lambda _, ids, __: tokens_read.append(ids[0].numel()))


@torch.no_grad()
def read(answer):
    """What its calculators of greedy probabilities and of claims would give."""
    prompt = model.tokenize([answer["question"]])["input_ids"][0].tolist()
    reply = tokenizer(answer["reply"], add_special_tokens=False, return_offsets_mapping=True)
    tokens, places = reply["input_ids"], reply["offset_mapping"]
    logits = network(torch.tensor([prompt + tokens[:-1]]), logits_to_keep=len(tokens)).logits[0]
    alternatives = []
    for token, row in zip(tokens, logits.float().log_softmax(-1), strict=True):
        best = [*dict.fromkeys([token, *row.topk(ALTERNATIVES).indices.tolist()])][:ALTERNATIVES]
        alternatives.append([(each, row[each].item()) for each in best])
    claims = [
        Claim(text, text, [at for at, (first, last) in enumerate(places) if first < end and start < last])
        for text, start, end in answer["claims"]
    ]
    return {
        "greedy_log_likelihoods": [[each[0][1] for each in alternatives]],
        "greedy_tokens_alternatives": [alternatives],
        "claims": [claims],
        "claim_texts_concatenated": [claim.claim_text for claim in claims],
        "claim_input_texts_concatenated": [answer["question"]] * len(claims),
    }


doubts, stages = defaultdict(list), defaultdict(float)
ready = time.time()
for answer in work["answers"]:
    times = [time.time()]
    stats = read(answer)
    times.append(time.time())
    stats |= ClaimPromptCalculator()(stats, [], model)
    times.append(time.time())
    stats |= nli(stats, [], model)
    times.append(time.time())
    for scorer, start, end in zip(scorers, times, times[1:], strict=False):
        doubts[str(scorer)] += map(float, scorer(stats)[0])
        stages[str(scorer)] += end - start
found = {
    "ready": ready,
    "seconds": time.time() - ready,
    "nli_seconds": stages[str(conditioned)],
    "stages": stages,
    "read": sum(tokens_read),
    "written": len(doubts[str(conditioned)]),
    "doubts": doubts,
}
print(json.dumps(found))
