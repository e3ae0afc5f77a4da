"""The work of benchmarks/sampling_speed.py through UQLM's SemanticEntropy. Runs in UQLM's environment."""

import asyncio
import json
import math
import sys
import time

from langchain_core.messages import convert_to_messages
from uqlm import SemanticEntropy
from uqlm_adapter import Adapter, Generator, put_labels_in_order

work = json.loads(sys.argv[1])
generator = Generator(work, with_logprobs=True)
scorer = SemanticEntropy(
    llm=Adapter(generator=generator),
    use_best=False,
    nli_model_name=work["nli"],
    sampling_temperature=work["temperature"],
    prompts_in_nli=False,
)
put_labels_in_order(scorer.nli.model)

prompts = [convert_to_messages(chat) for chat in work["chats"]]
ready = time.time()
result = asyncio.run(
    scorer.generate_and_score(prompts, num_responses=work["samples"], show_progress_bars=False)
)
seconds = time.time() - ready
scored = sum(map(math.isfinite, result.data["tokenprob_entropy_values"]))
print(json.dumps({"ready": ready, "seconds": seconds, "scored": scored, "lengths": generator.lengths}))
