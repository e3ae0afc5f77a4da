"""The prompts here are written by the real libraries."""

import pytest
from langchain_classic.chains import RetrievalQA, RetrievalQAWithSourcesChain
from langchain_classic.chains.question_answering import stuff_prompt
from langchain_classic.chains.summarize import load_summarize_chain
from langchain_core.documents import Document
from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import convert_to_openai_messages
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import create_retriever_tool
from llama_index.core import get_response_synthesizer
from llama_index.core.chat_engine import CondensePlusContextChatEngine, ContextChatEngine
from llama_index.core.llms import ChatMessage, ChatResponse, CompletionResponse, LLMMetadata, MockLLM
from llama_index.core.prompts.default_prompts import DEFAULT_SUMMARY_PROMPT
from llama_index.core.query_engine import CitationQueryEngine, RetrieverQueryEngine
from llama_index.core.retrievers import BaseRetriever as NodeRetriever
from llama_index.core.schema import NodeWithScore, TextNode

from asktwice import Question
from asktwice.sources.chats import question_in, sources_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

PASSAGES = ["Dabigatran 150 mg is taken twice a day.", "Swallow the capsule whole."]
ASKED = "Is 1500 mg of dabigatran right?"


def parts(messages):
    row = Question(messages=messages, reply="Yes.")
    return " ".join(" ".join(each.text for each in sources_of(row, (), ())).split()), question_in(row)


def sent_by_llamaindex(use, is_chat=True, passages=PASSAGES):
    sent = []

    class Model(MockLLM):
        metadata = property(lambda _: LLMMetadata(is_chat_model=is_chat))

        def chat(self, messages, **_):
            sent.append([{"role": each.role.value, "content": each.content} for each in messages])
            return ChatResponse(message=ChatMessage(role="assistant", content="Yes."))

        def complete(self, prompt, **_):
            sent.append([{"role": "user", "content": prompt}])
            return CompletionResponse(text="Yes.")

    class Retriever(NodeRetriever):
        def _retrieve(self, _):
            return [NodeWithScore(node=TextNode(text=text)) for text in passages]

    use(Retriever(), Model())
    return sent


def querying(mode):
    def use(retriever, llm):
        writer = get_response_synthesizer(llm=llm, response_mode=mode)
        RetrieverQueryEngine(retriever, writer).query(ASKED)

    return use


@pytest.mark.parametrize("is_chat", [True, False])
@pytest.mark.parametrize("mode", ["compact", "tree_summarize", "simple_summarize"])
def test_llamaindexs_queries_give_their_passages_and_their_question(mode, is_chat):
    [messages] = sent_by_llamaindex(querying(mode), is_chat)
    assert parts(messages) == (" ".join(PASSAGES), ASKED)


@pytest.mark.parametrize("is_chat", [True, False])
def test_the_answer_that_llamaindex_refines_is_no_source(is_chat):
    assert list(map(parts, sent_by_llamaindex(querying("refine"), is_chat))) == [
        (each, ASKED) for each in PASSAGES
    ]


def test_the_worked_example_of_llamaindexs_citations_is_no_source():
    [messages] = sent_by_llamaindex(lambda retriever, llm: CitationQueryEngine(retriever, llm).query(ASKED))
    found = sources_of(row := Question(messages=messages), (), ())
    assert [(each.citation, each.text) for each in found] == list(zip("12", PASSAGES, strict=True))
    assert question_in(row) == ASKED


@pytest.mark.parametrize("engine", [ContextChatEngine, CondensePlusContextChatEngine])
def test_llamaindexs_chats_give_their_passages(engine):
    [messages] = sent_by_llamaindex(
        lambda retriever, llm: engine.from_defaults(retriever, llm=llm).chat(ASKED)
    )
    assert parts(messages) == (" ".join(PASSAGES), ASKED)


def test_llamaindexs_summary_gives_its_text():
    prompt = DEFAULT_SUMMARY_PROMPT.format(context_str="\n\n".join(PASSAGES))
    assert parts([{"role": "user", "content": prompt}])[0] == " ".join(PASSAGES)


DOCUMENTS = [Document(text, metadata={"source": "label"}) for text in PASSAGES]


class Documents(BaseRetriever):
    def _get_relevant_documents(self, query):
        return DOCUMENTS


def sent_by_langchain(use):
    sent = []

    class Model(SimpleChatModel):
        _llm_type = property(lambda _: "recording")

        def _call(self, messages, *_, **__):
            sent.append(convert_to_openai_messages(messages))
            return "Yes."

    use(Model())
    return sent[-1]


@pytest.mark.parametrize("options", [{}, {"prompt": stuff_prompt.PROMPT}])
def test_langchains_retrieval_gives_its_passages_and_its_question(options):
    def use(llm):
        RetrievalQA.from_chain_type(llm, retriever=Documents(), chain_type_kwargs=options).invoke(ASKED)

    assert parts(sent_by_langchain(use)) == (" ".join(PASSAGES), ASKED)


def test_the_worked_examples_of_langchains_retrieval_with_sources_are_no_source():
    def use(llm):
        RetrievalQAWithSourcesChain.from_chain_type(llm, retriever=Documents()).invoke(ASKED)

    assert parts(sent_by_langchain(use)) == (
        " ".join(f"Content: {text} Source: label" for text in PASSAGES),
        ASKED,
    )


def test_langchains_summary_gives_its_text():
    found, _ = parts(sent_by_langchain(lambda llm: load_summarize_chain(llm).invoke(DOCUMENTS)))
    assert found.strip('"') == " ".join(PASSAGES)


def test_langchains_retriever_tool_gives_its_passages():
    call = {"type": "tool_call", "id": "1", "name": "find", "args": {"query": ASKED}}
    result = create_retriever_tool(Documents(), "find", "Finds labels.").invoke(call)
    assert parts(convert_to_openai_messages([ASKED, result])) == (" ".join(PASSAGES), ASKED)
