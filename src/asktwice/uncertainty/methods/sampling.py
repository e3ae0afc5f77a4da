"""Methods that measure how much sampled replies differ from each other."""

import math
import re
import unicodedata
from collections.abc import Callable
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from rapidfuzz.distance import LCSseq

from asktwice.asking.calls import gathered
from asktwice.asking.verdicts import entailment
from asktwice.core.loop import together
from asktwice.stats import entropy
from asktwice.uncertainty.evidence import Evidence
from asktwice.uncertainty.evidence.sample import groups, sample_logprobs, samples, why_samples_cannot_vouch
from asktwice.uncertainty.methods import Method, Need, built_in

# Scripts written without spaces (Thai, Lao, Myanmar, Khmer, kana, Han) count a character as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# Python's \w leaves out the vowel marks of Hebrew, Arabic and the Indic scripts.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_MOST_WORDS = 4096


def _of_samples(name: str, *needs: Need, **facts: Any) -> Callable[..., Method]:
    """A method that compares meanings may use NLI to hold an open reply against its samples too."""
    may_use_nli = "nli" in (*needs, *facts.get("paper_needs", ()))

    async def objection(evidence: Evidence) -> str | None:
        return await why_samples_cannot_vouch(evidence, may_use_nli)

    return built_in(name, "samples", *needs, cost="the samples", objection=objection, **facts)


@_of_samples("lexical-similarity")
async def lexical_similarity(evidence: Evidence) -> float:
    """1 − the mean ROUGE-L F1 over pairs of samples."""
    return 1 - fmean(rouge_l(a.text, b.text) for a, b in combinations(await samples(evidence), 2))


@_of_samples("predictive-entropy", "logprobs")
async def predictive_entropy(evidence: Evidence) -> float:
    """Mean over samples of the summed negative log-probabilities."""
    return entropy.predictive_entropy(await sample_logprobs(evidence))


@_of_samples("length-normalized-entropy", "logprobs")
async def length_normalized_entropy(evidence: Evidence) -> float:
    """Predictive entropy, with each sample's sum divided by its length."""
    return entropy.length_normalized_entropy(await sample_logprobs(evidence))


@_of_samples("semantic-entropy", "logprobs", paper_needs=("nli",))
async def semantic_entropy(evidence: Evidence) -> float:
    """Entropy over groups of samples that mean the same, weighted by likelihood."""
    return entropy.semantic_entropy(await sample_logprobs(evidence), await groups(evidence))


@_of_samples("discrete-semantic-entropy", paper_needs=("nli",))
async def discrete_semantic_entropy(evidence: Evidence) -> float:
    """Entropy over those groups, weighted by count."""
    return entropy.discrete_semantic_entropy(await groups(evidence))


@_of_samples("sar", "logprobs", "nli")
async def sar(evidence: Evidence) -> float:
    """Entropy in which similar samples support each other (sentence-level SAR)."""
    return entropy.shifted_entropy(await sample_logprobs(evidence), await _similarity(evidence))


@_of_samples("degree", "nli")
async def degree(evidence: Evidence) -> float:
    """1 − the mean entailment probability between samples."""
    return entropy.degree(await _similarity(evidence))


@_of_samples("laplacian-eigenvalues", "nli")
async def laplacian_eigenvalues(evidence: Evidence) -> float:
    """A soft count of the samples' meanings, from their entailment graph."""
    return entropy.laplacian_eigenvalues(await _similarity(evidence))


@_of_samples("eccentricity", "nli")
async def eccentricity(evidence: Evidence) -> float:
    """Spread of the samples in that graph's embedding."""
    return entropy.eccentricity(await _similarity(evidence))


@gathered
async def _similarity(evidence: Evidence) -> np.ndarray:
    texts = [sample.text for sample in await samples(evidence)]
    results = await together(entailment(evidence, first, second) for first in texts for second in texts)
    entails = np.array([result.entailment for result in results]).reshape(len(texts), -1)
    return np.asarray((entails + entails.T) / 2)


def rouge_l(a: str, b: str) -> float:
    """ROUGE-L F1 over lower-cased, unstemmed words. Equal texts score 1 unless they are blank.

    Where both pass 4,096 words, they are compared part by part, which takes linear time and may score lower.
    """
    if a.strip() == b.strip():
        return float(bool(a.strip()))
    # Numbered words are compared exactly; rapidfuzz would compare the words' hashes.
    numbers: dict[str, int] = {}
    first, second = ([numbers.setdefault(word, len(numbers)) for word in _words(text)] for text in (a, b))
    if not first or not second:
        return 0.0
    parts = math.ceil(min(len(first), len(second)) / _MOST_WORDS)
    common = sum(LCSseq.similarity(_part(first, n, parts), _part(second, n, parts)) for n in range(parts))
    return 2 * common / (len(first) + len(second))


def _part(words: list[int], n: int, parts: int) -> list[int]:
    return words[len(words) * n // parts : len(words) * (n + 1) // parts]


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold())
