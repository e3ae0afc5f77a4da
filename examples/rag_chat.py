"""A RAG chat behind `asktwice serve --proxy`. Its arguments are a model's name and a question."""

import sys
from pathlib import Path

from openai import OpenAI

model, question = sys.argv[1:]
notes = Path(__file__).with_name("discharge-note.txt").read_text(encoding="utf-8").splitlines()
found = sorted(notes, key=lambda note: -sum(word in note.lower() for word in question.lower().split()))[:3]
system = "Answer from this note.\n<context>\n{}\n</context>".format("\n".join(found))
messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
reply = OpenAI().chat.completions.create(model=model, messages=messages)  # OPENAI_BASE_URL names the proxy
text = reply.choices[0].message.content
for claim in reversed(reply.asktwice["claims"]):
    if claim["status"] not in ("supported", "consistent", "no-fact"):
        start, end = claim["start"], claim["end"]
        text = f"{text[:start]}\033[7m{text[start:end]}\033[0m ({claim['reason']}){text[end:]}"
print(f"{reply.asktwice['decision']}: {text}")
