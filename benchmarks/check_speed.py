"""One check of 20 claims against 975 words: our checkers, a 3B chat model, and the shapes of two rivals.

make bench [BENCH="--repeats 3 --only asktwice asktwice-fast"]

The rivals' networks have RANDOM weights, which changes no arithmetic. They run as their libraries run them:
in torch and float32, with the same layout of inputs. They are given our tokenizer, whose larger vocabulary
gives them fewer tokens to read. Each trial is a process of its own, which loads its model, warms up on
another text, and checks once. So nothing is answered from memory.
"""

import argparse
import statistics
import sys
import time

import asktwice
from asktwice.claims import cut_claims
from asktwice.models.encoder import SHIPPED, Weights
from benchmarks.measuring import ASKTWICE, LONG_ANSWER, LONG_SOURCE, ROOT, measure, print_row, spread

CHAT = "local:HuggingFaceTB/SmolLM3-3B"
CHECKERS = ["asktwice", "asktwice-fast", CHAT]
WARM_UP = ROOT / "examples" / "summary.md", ROOT / "examples" / "discharge-note.txt"
MINICHECK_CHUNK = 400
# A trial that takes longer is not repeated.
SLOW_SECONDS = 20


def ours(name):
    checker = asktwice.Checker(name)

    def check(reply, source):
        if any(claim.doubt is None for claim in checker.check(reply, context=source).claims):
            sys.exit(f"{name} left a claim unchecked.")

    return check


def random_network(kind, **shape):
    """What runs rows of token ids through it, and what makes those of a text."""
    import torch
    import transformers
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(Weights(SHIPPED["small"]).base / "tokenizer.json"))
    model_class = getattr(transformers, kind)
    model = model_class(model_class.config_class(hidden_size=1024, num_attention_heads=16, **shape)).eval()

    def run(rows):
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
        with torch.no_grad():
            model(input_ids=ids % model.config.vocab_size, attention_mask=(ids != 0).long())

    return run, lambda text: tokenizer.encode(text).ids


def lettucedetect_shape():
    """ModernBERT-large reads the source and the whole reply in one pass."""
    run, tokens = random_network(
        "ModernBertForTokenClassification", num_hidden_layers=28, intermediate_size=2624
    )
    return lambda reply, source: run([tokens(source) + tokens(reply)])


def minicheck_shape():
    """RoBERTa-large, the quickest of MiniCheck's models, reads each claim with each chunk of the source."""
    run, tokens = random_network(
        "RobertaForSequenceClassification",
        num_hidden_layers=24,
        intermediate_size=4096,
        max_position_embeddings=514,
    )

    def check(reply, source):
        whole = tokens(source)
        chunks = [whole[at : at + MINICHECK_CHUNK] for at in range(0, len(whole), MINICHECK_CHUNK)]
        for claim in cut_claims(reply, ""):
            run([chunk + tokens(claim.own) for chunk in chunks])

    return check


RIVALS = {"lettucedetect-shape": lettucedetect_shape, "minicheck-shape": minicheck_shape}


def trial(name):
    check = RIVALS[name]() if name in RIVALS else ours(name)
    check(*(path.read_text(encoding="utf-8") for path in WARM_UP))
    texts = [path.read_text(encoding="utf-8") for path in (LONG_ANSWER, LONG_SOURCE)]
    started = time.perf_counter()
    check(*texts)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[*CHECKERS, *RIVALS], metavar="NAME")
    parser.add_argument("--trial", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.trial:
        print(trial(options.trial))
        return
    loaded, commands = ({name: [] for name in options.only} for _ in range(2))
    # In turns, so that a slow spell of the machine falls on all alike.
    for _ in range(options.repeats):
        for name in options.only:
            if min(loaded[name], default=0) > SLOW_SECONDS:
                continue
            process = measure(sys.executable, "-m", "benchmarks", "check-speed", "--trial", name)
            loaded[name].append(float(process.output))
            if name not in RIVALS:
                check = ("check", LONG_ANSWER, "--context-file", LONG_SOURCE, "--checker", name)
                commands[name].append(measure(*ASKTWICE, *check))
    first = statistics.median(loaded[options.only[0]])
    print_row("", "n", "loaded, s", f"against {options.only[0]}", "whole command, s", "its peak GiB")
    for name, seconds in loaded.items():
        whole = commands[name]
        print_row(
            f"{name} (random weights)" if name in RIVALS else name,
            len(seconds),
            spread(seconds, ".2f"),
            f"{statistics.median(seconds) / first:.2f}",
            spread([each.seconds for each in whole], ".1f") if whole else "",
            f"{max(each.mebibytes for each in whole) / 1024:.1f}" if whole else "",
        )


if __name__ == "__main__":
    main()
