"""The work of benchmarks/sampling_speed.py through LM-Polygraph's UEManager. Runs in its environment."""

import json
import sys
import time

import numpy as np
from lm_polygraph import estimators
from lm_polygraph.defaults.register_default_stat_calculators import register_default_stat_calculators
from lm_polygraph.utils.builder_enviroment_stat_calculator import BuilderEnvironmentStatCalculator
from lm_polygraph.utils.dataset import Dataset
from lm_polygraph.utils.generation_parameters import GenerationParameters
from lm_polygraph.utils.manager import UEManager
from lm_polygraph.utils.model import WhiteboxModel
from transformers import AutoModelForCausalLM, AutoTokenizer

work = json.loads(sys.argv[1])
chats = work["chats"]
model = WhiteboxModel(
    AutoModelForCausalLM.from_pretrained(work["model"], **work["loading"]),
    AutoTokenizer.from_pretrained(work["model"], padding_side="left"),
    model_path=work["model"],
    generation_parameters=GenerationParameters(temperature=work["temperature"], top_k=0),
    instruct=True,
)
calculators = register_default_stat_calculators("Whitebox", output_attentions=False)
for calculator in calculators:
    if "nli_model" in calculator.cfg:
        calculator.cfg.nli_model.deberta_path = work["nli"]
manager = UEManager(
    Dataset(chats, [""] * len(chats), batch_size=work["batch"]),
    model,
    [
        estimators.LexicalSimilarity("rougeL"),
        estimators.MonteCarloSequenceEntropy(),
        estimators.MonteCarloNormalizedSequenceEntropy(),
        estimators.SemanticEntropy(),
    ],
    builder_env_stat_calc=BuilderEnvironmentStatCalculator(model),
    available_stat_calculators=calculators,
    generation_metrics=[],
    ue_metrics=[],
    processors=[],
    ignore_exceptions=False,
    max_new_tokens=work["max_tokens"],
    save_stats=["sample_tokens", "greedy_tokens"],
)
for calculator in manager.stat_calculators:
    if hasattr(calculator, "samples_n"):
        calculator.samples_n = work["samples"]

ready = time.time()
manager()
seconds = time.time() - ready
replies = [
    *manager.stats["greedy_tokens"],
    *(s for samples in manager.stats["sample_tokens"] for s in samples),
]
scored = np.isfinite(list(manager.estimations.values())).all(axis=0).sum()
print(
    json.dumps({"ready": ready, "seconds": seconds, "scored": int(scored), "lengths": [*map(len, replies)]})
)
