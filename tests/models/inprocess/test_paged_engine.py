"""The scheduler, over a model whose logits are a hash of all that its blocks hold."""

import zlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from asktwice.core.errors import PromptTooLong
from asktwice.models.inprocess.engine import SCORED_AT_ONCE, Job, sequences_of
from asktwice.models.inprocess.openvino_runtime import BLOCK
from asktwice.models.inprocess.paged_engine import PagedEngine


def logits_after(tokens):
    return np.random.default_rng(zlib.crc32(bytes(tokens))).normal(size=12).astype(np.float32)


class HashingModel:
    def __init__(self, blocks):
        self.cache = np.full((blocks, BLOCK), 255, np.uint8)
        self.most_rows = self.tokens_read = 0

    def copy_block(self, source, target):
        self.cache[target] = self.cache[source]

    def forward(self, slices, rows):
        ends, self.most_rows = [], max(self.most_rows, len(rows))
        for part in slices:
            self.tokens_read += len(part.tokens)
            for place, token in enumerate(part.tokens, part.start):
                self.cache[part.blocks[place // BLOCK], place % BLOCK] = token
                ends.append((part.blocks, place + 1))
        return [logits_after(self.cache[ends[row][0]].ravel()[: ends[row][1]].tolist()) for row in rows]


def alone(job):
    sequences = sequences_of(job)
    for sequence in sequences:
        while not sequence.has_ended:
            sequence.extend(logits_after(job.prompt + sequence.tokens))
    return [sequence.generated() for sequence in sequences]


def finish(engine, arrivals, cancelled=()):
    """One job arrives at each step. A cancelled one is withdrawn two steps later."""
    waiting, results = {}, {}
    for step in range(5000):
        waiting |= dict(list(enumerate(arrivals))[step : step + 1])
        if step - 2 in cancelled:
            waiting.pop(step - 2, None)
        if not waiting and step >= len(arrivals):
            return results
        for ticket, result in list(engine.step(waiting)):
            results[ticket] = result
            del waiting[ticket]
    raise AssertionError("the engine is stuck")


PROMPTS = st.builds(
    lambda stem, shared, own: [stem] * shared + own,
    st.integers(1, 2),
    st.sampled_from([0, 5, BLOCK - 1, BLOCK, BLOCK + 9, 2 * BLOCK]),
    st.lists(st.integers(1, 3), min_size=1, max_size=40),
)
JOBS = st.builds(
    Job,
    PROMPTS,
    max_tokens=st.integers(1, 24),
    temperature=st.sampled_from([0.0, 1.0]),
    seed=st.integers(0, 2),
    n=st.integers(1, 3),
    end_tokens=st.just(frozenset({0})),
    candidates=st.sampled_from([(), (), (2, 7)]),
    given=st.just(()),
) | st.builds(
    lambda prompt, given: Job(prompt, given=tuple(given)),
    PROMPTS,
    st.lists(st.integers(0, 2), min_size=1, max_size=24),
)


@given(st.lists(JOBS, min_size=1, max_size=8), st.sampled_from([6, 9, 64]), st.sets(st.integers(0, 7)))
def test_a_reply_is_the_same_alone_and_among_others_however_small_the_cache(jobs, blocks, cancelled):
    results = finish(PagedEngine(HashingModel(blocks), blocks), jobs, cancelled)
    assert results.keys() >= set(range(len(jobs))) - cancelled
    assert results == {ticket: alone(jobs[ticket]) for ticket in results}


def test_long_given_texts_are_scored_a_few_tokens_at_a_time_even_where_they_are_cached():
    model, text = HashingModel(64), [1, 2, 3] * SCORED_AT_ONCE
    jobs = [Job([4, *text]), Job([4], given=tuple(text)), Job([4, 1], given=tuple(text[1:]))]
    assert finish(PagedEngine(model, 64), jobs) == dict(enumerate(map(alone, jobs)))
    assert model.most_rows <= SCORED_AT_ONCE + len(jobs)


def test_shared_text_is_read_once_for_all_samples_and_statements():
    model = HashingModel(64)
    engine, examples = PagedEngine(model, 64), [1] * 100
    finish(engine, [Job([*examples, own] + [own] * 9, n=5, temperature=1.0) for own in (2, 3, 4)])
    # Each further sample reads the prompt's last token again, for its logits.
    assert model.tokens_read == 100 + 3 * (10 + 4)


def test_finished_replies_give_their_memory_to_the_next_and_prompts_stay_cached():
    model = HashingModel(64)
    engine, prompt = PagedEngine(model, 64), [1] * (2 * BLOCK + 1)
    for seed in range(10):
        finish(engine, [Job(prompt, max_tokens=3 * BLOCK, temperature=1.0, seed=seed)])
    # The prompt's two full blocks, its last block for each reply, and one reply's other two.
    assert (model.cache != 255).any(axis=1).sum() == 2 + 10 + 2
    assert model.tokens_read == 2 * BLOCK + 10 * 3 * BLOCK


def test_samples_leave_one_copy_of_their_prompts_last_block():
    model = HashingModel(64)
    engine = PagedEngine(model, 64)
    for token in range(1, 11):
        finish(engine, [Job([token] * 5, max_tokens=4, n=5, temperature=1.0)])
    assert (model.cache != 255).any(axis=1).sum() == 10 + 4


def test_a_prompt_that_can_never_fit_is_refused_and_holds_up_no_other():
    results = finish(PagedEngine(HashingModel(6), 6), [Job([1] * 200), Job([1, 2])])
    assert isinstance(results[0], PromptTooLong) and results[1] == alone(Job([1, 2]))


def test_tokens_are_drawn_from_the_whole_distribution_and_scored_before_temperature():
    probabilities = np.full(1000, 0.5 / 999)
    probabilities[700] = 0.5
    sequences = sequences_of(Job([1], temperature=2.0, n=3000))
    for sequence in sequences:
        sequence.extend(np.log(probabilities))
    drawn = np.array([sequence.tokens[0] for sequence in sequences])
    assert abs(np.mean(drawn == 700) - 0.5**0.5 / np.sqrt(probabilities).sum()) < 0.01
    assert len(set(drawn)) > 900
    assert np.allclose([sequence.logprobs[0] for sequence in sequences], np.log(probabilities[drawn]))
