"""Defaults that the command's help shows. Kept free of imports, so that `--help` is quick."""

MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
CHECKER = "asktwice"
NLI = "cross-encoder/nli-deberta-v3-small"
PAPER_NLI = "microsoft/deberta-large-mnli"
SAMPLES = 5
TEMPERATURE = 0.5
MAX_TOKENS = 320
CONCURRENCY = 32
TIMEOUT_SECONDS = 120.0
