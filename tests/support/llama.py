"""A real `llama-server` with SmolLM2-135M-Instruct, converted once and kept outside the repository."""

import contextlib
import json
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.paths import program

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def gguf_file():
    path = user_cache_path("asktwice-tests", ensure_exists=True) / "SmolLM2-135M-Instruct-Q8_0.gguf"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            draft = path.with_suffix(".draft")
            _convert(draft)
            draft.replace(path)
    return path


@contextlib.contextmanager
def llama_server(slots=4, window=2048):
    """Yields the server's address. It answers to any model name."""
    command = [program("llama-server"), "--model", gguf_file(), "--host", "127.0.0.1", "--port", "0"]
    command += ["--parallel", str(slots), "--ctx-size", str(slots * window), "--threads", "1", "--jinja"]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
            try:
                yield _wait_until_ready(process, log)
            finally:
                process.kill()


def _wait_until_ready(process, log):
    while process.poll() is None:
        if address := re.search(r"listening on (http://127\.0\.0\.1:\d+)\s", log.read_text(errors="replace")):
            with contextlib.suppress(OSError), urllib.request.urlopen(f"{address[1]}/health"):
                return f"{address[1]}/v1"
        time.sleep(0.1)
    raise RuntimeError(f"llama-server ended early:\n{log.read_text(errors='replace')[-2000:]}")


def _convert(target):
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    def read(name):
        return json.loads(Path(hf_hub_download(MODEL, name)).read_text(encoding="utf-8"))

    config = read("config.json")
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, config, read("tokenizer.json"), read("tokenizer_config.json")["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        weights, kind = tensor.float().numpy(), None
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates the two halves of a head; llama.cpp rotates neighbouring rows.
            weights = (
                weights.reshape(-1, 2, half_head, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            )
        if weights.ndim == 2:
            kind = gguf.GGMLQuantizationType.Q8_0
            weights = gguf.quantize(weights, kind)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, config, tokenizer, chat_template):
    from gguf import TokenType

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {added["content"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat_template)
