"""Check a model that Ollama, vLLM or any other OpenAI-compatible server runs.

Ollama: python examples/ollama_or_vllm.py llama3.1 http://127.0.0.1:11434/v1
vLLM:   python examples/ollama_or_vllm.py meta-llama/Llama-3.1-8B-Instruct http://127.0.0.1:8000/v1
"""

import argparse

from asktwice import Assessor, Question

parser = argparse.ArgumentParser()
parser.add_argument("name")
parser.add_argument("base_url")
arguments = parser.parse_args()

model = f"openai:{arguments.name}"
question = Question(text="Which drug reverses an opioid overdose?", options=["Naloxone", "Flumazenil"])

# The server also judges entailment, so no torch is needed. Neither method needs log-probabilities.
with Assessor(
    model=model, base_url=arguments.base_url, nli=model, methods=["two-phase", "answer-agreement"]
) as assessor:
    result = assessor.assess(question)

print(result.answer, result.decision, result.scores)
