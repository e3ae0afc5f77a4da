import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.core.chat import Message
from asktwice.core.storage import cache_folder
from asktwice.models.hub import fetch
from asktwice.models.inprocess.tokenizer import ChatTokenizer
from asktwice.models.torch_device import load_pretrained
from tests.support.tiny import TEMPLATE, tokenizer_folder

CHAT = (Message("user", "Why?"),)
# Dates and thinking, in the way of SmolLM3's template.
THINKING_TEMPLATE = (
    "{% if enable_thinking is not defined %}{% set enable_thinking = true %}{% endif %}"
    "{{ 'Today Date: ' + strftime_now('%d %B %Y') + '\\n' }}"
    "Mode: {{ '/think' if enable_thinking else '/no_think' }}\n" + TEMPLATE
)


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return ChatTokenizer("tiny", tokenizer_folder(tmp_path_factory.mktemp("tiny")))


def test_a_prompt_has_no_date_and_asks_for_no_thinking(tmp_path, tokenizer):
    dated = ChatTokenizer("dated", tokenizer_folder(tmp_path, THINKING_TEMPLATE))
    assert dated.render(CHAT) == "Mode: /no_think\n" + tokenizer.render(CHAT)
    assert dated.is_template_adjusted and not tokenizer.is_template_adjusted


@pytest.mark.real_model
def test_a_real_tokenizer_gives_the_tokens_that_transformers_does_when_made_and_when_kept():
    folder = fetch("HuggingFaceTB/SmolLM2-135M-Instruct").folder
    chat = (Message("system", "Be brief."), *CHAT, Message("assistant", " 5 µg "), Message("user", "痛?\n"))
    expected = load_pretrained("AutoTokenizer", "real", folder).apply_chat_template(
        [message._asdict() for message in chat], add_generation_prompt=True, return_dict=False
    )
    for made in (ChatTokenizer("real", folder), ChatTokenizer("real", folder)):
        assert made.encode(made.render(chat)) == expected


def test_a_template_may_use_all_that_transformers_offers_it(tmp_path):
    template = (
        "{% for m in messages %}\n  {% if m.role == 'system' %}{% continue %}{% endif %}\n"
        "  {% generation %}{{ m | tojson }}{{ eos_token }}{% endgeneration %}\n{% endfor %}"
        "{% if tools is none and documents is none %}{{ {'b': '<µ>', 'a': 1} | tojson(indent=1) }}{% endif %}"
    )
    folder, chat = tokenizer_folder(tmp_path, template), (Message("system", "x"), Message("user", "é & <"))
    expected = load_pretrained("AutoTokenizer", "tiny", folder).apply_chat_template(
        [message._asdict() for message in chat], tokenize=False
    )
    assert ChatTokenizer("tiny", folder).render(chat) == expected


def test_a_kept_tokenizer_is_made_again_if_its_model_changes_or_its_file_is_damaged(tmp_path):
    assert ChatTokenizer("tiny", tokenizer_folder(tmp_path, "first")).render(CHAT) == "first"
    assert ChatTokenizer("tiny", tokenizer_folder(tmp_path, "the second")).render(CHAT) == "the second"
    for kept in (cache_folder() / "models").iterdir():
        kept.write_text("{")
    assert ChatTokenizer("tiny", tmp_path).render(CHAT) == "the second"


@given(
    st.lists(st.sampled_from(["a", " ", "\n", "µ", "💊", "<|end|>", "<", "\ud83e"]), min_size=1).map("".join)
)
def test_a_given_texts_tokens_end_where_its_characters_do(tokenizer, reply):
    opening = tokenizer.render(CHAT)
    prompt, tokens, ends = tokenizer.reply_tokens(opening, reply)
    assert prompt == tokenizer.encode(opening)
    assert tokenizer.encode("<|end|>")[0] not in tokens
    assert ends == sorted(ends) and {*ends} == set(range(1, len(reply) + 1))
    for end in {*ends}:
        so_far = tokenizer.decode([token for token, at in zip(tokens, ends, strict=True) if at <= end])
        assert so_far.replace("\u200b", "") == reply[:end].replace("\ud83e", "?")


@given(st.text("a \nµ💊痛", min_size=1))
def test_a_written_texts_tokens_end_where_a_given_texts_do(tokenizer, reply):
    prompt, tokens, ends = tokenizer.reply_tokens(tokenizer.render(CHAT), reply)
    assert tokenizer.ends(prompt, tokens) == ends
