"""Model folders that are made on the spot, with one token for each byte."""

import json

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from asktwice.models.inprocess.model import InProcessModel

TEMPLATE = (
    "{% for turn in messages %}<|start|>{{ turn.role }}\n{{ turn.content }}<|end|>{% endfor %}"
    "<|start|>assistant{{ '\n' }}"
)


def tokenizer_folder(folder, template=TEMPLATE):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": "<|end|>",
        "chat_template": template,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", "max_position_embeddings": 512}))
    return folder


SIZES = {
    "vocab_size": 264,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "max_position_embeddings": 4096,
    "eos_token_id": 257,
    "initializer_range": 0.3,
}


def model_folder(folder, model_type="llama", auto_class="AutoModelForCausalLM", dtype="float32", **config):
    """With seeded random weights. Returns the model too."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **config or SIZES)
    model = getattr(transformers, auto_class).from_config(config, dtype=dtype).eval()
    model.save_pretrained(tokenizer_folder(folder))
    return folder, model


def checker_folder(folder):
    """A trained checker with random weights, and the plain transformers model that it stands for."""
    import torch
    from safetensors.torch import save_file

    (folder / "base").mkdir(parents=True)
    _, model = model_folder(
        folder / "base",
        "deberta-v2",
        "AutoModelForSequenceClassification",
        vocab_size=264,
        hidden_size=64,
        pooler_hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.15,
        relative_attention=True,
        position_buckets=32,
        max_position_embeddings=128,
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
    )
    model.classifier, model.words = torch.nn.Linear(64, 4), torch.nn.Linear(64, 1)
    adapter = {}
    for name, weight in model.named_parameters():
        if not name.startswith(("deberta", "pooler")):
            adapter[name] = weight.data.mul_(2)
        elif name.endswith(("_proj.weight", "output.dense.weight")):
            down, up = torch.randn(4, weight.shape[1]) / 6, torch.randn(len(weight), 4) / 6
            adapter[name.replace("weight", "lora_A.default.weight")] = down
            adapter[name.replace("weight", "lora_B.default.weight")] = up
            weight.data += 1.5 * up @ down
    save_file(adapter, folder / "adapter.safetensors")
    (folder / "checker.json").write_text(json.dumps({"base": "base", "revision": "1", "adapter_scale": 1.5}))
    return folder, model


class InFloat32(InProcessModel):
    """On transformers, at one precision on every machine."""

    def __init__(self, source):
        super().__init__("hf", str(source), 256)

    def _load_engine(self, snapshot):
        from asktwice.models.inprocess.torch_engine import TorchEngine

        return TorchEngine(self._source, snapshot, "float32")
