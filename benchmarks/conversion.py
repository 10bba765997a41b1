"""Do converted models agree with Transformers, in token ids and in logits?

    python benchmarks/conversion.py flan-t5-small smollm2-135m --random

Needs torch and transformers. Exits 1 if a token id or an unquantized distribution differs.
"""

import argparse
import ctypes
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np
import tokenizers
import torch
import transformers
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

from localjudge.store.convert import Conversion
from localjudge.store.records import checkpoint_files, read_pins

TOLERANCE = 0.01
"""The most that any token's probability may differ, unquantized."""

TEXTS = [
    "Your booking is cancelled and 120 EUR will be refunded. Is the booking cancelled?",
    "Is the sky green? Answer yes or no.",
    "Review: the soup was cold and the waiter rude. Is this review positive? OPTIONS: - yes - no",
    "I can't help with that; you'll need to call +44 20 7946 0958 before 17:30.",
    "Order #A-99812 shipped on 2024-03-07, total $1,299.50 (incl. 19% VAT).",
    "Die Rückerstattung beträgt zwölf Euro. Ça va très bien, señor.",
    "Line one\nLine two\n\n- a bullet\n\t- an indented bullet",
    "Two  spaces,   three spaces and a\u00a0hard one.",
    '{"status": "ok", "items": [1, 2, 3], "path": "C:\\\\temp"}',
    "def add(a, b):\n    return a + b  # sum",
    "See https://example.com/a?b=c&d=e or write to help@example.com.",
    "\uff26\uff55\uff4c\uff4c width, the \ufb01 ligature, \u00bd and \u201cquotes\u201d\u2026",
    "予約はキャンセルされました。 Привет, мир! 👍",
    "SHOUTING, camelCase, snake_case and hy-phen-a-tion!!!",
    "yes",
    "No.",
]


def library_reading(folder: Path) -> tuple[list[list[int]], NDArray[np.float32]]:
    """Each text's tokens and next-token logits, from Transformers in float32."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    is_t5 = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    loader = transformers.AutoModelForSeq2SeqLM if is_t5 else transformers.AutoModelForCausalLM
    model = loader.from_pretrained(folder, dtype=torch.float32).eval()
    start = {"decoder_input_ids": torch.tensor([[0]])} if is_t5 else {}
    ids = [tokenizer.encode(text).ids for text in TEXTS]
    with torch.no_grad():
        logits = [model(torch.tensor([row]), **start).logits[0, -1].numpy() for row in ids]
    return ids, np.array(logits)


def our_reading(path: Path, inputs: list[list[int]]) -> tuple[list[list[int]], NDArray[np.float32]]:
    """Each text's tokens from llama.cpp, and its logits for the reference's tokens."""
    model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
    if not model:
        sys.exit(f"llama.cpp cannot load {path}")
    settings = llama.llama_context_default_params()
    settings.n_threads = settings.n_threads_batch = 1
    settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
    settings.type_k = settings.type_v = llama.GGML_TYPE_F32
    context, vocab = (
        llama.llama_init_from_model(model, settings),
        llama.llama_model_get_vocab(model),
    )
    ids, logits = [], []
    for text, row in zip(TEXTS, inputs, strict=True):
        data, found = text.encode(), (llama.llama_token * 512)()
        ids.append(found[: llama.llama_tokenize(vocab, data, len(data), found, 512, True, False)])
        llama.llama_memory_clear(llama.llama_get_memory(context), True)
        tokens = (llama.llama_token * len(row))(*row)
        if llama.llama_model_has_encoder(model):
            if llama.llama_encode(context, llama.llama_batch_get_one(tokens, len(tokens))):
                sys.exit("llama_encode failed")
            tokens = (llama.llama_token * 1)(llama.llama_model_decoder_start_token(model))
        if llama.llama_decode(context, llama.llama_batch_get_one(tokens, len(tokens))):
            sys.exit("llama_decode failed")
        last = llama.llama_get_logits_ith(context, -1)
        logits.append(np.ctypeslib.as_array(last, (llama.llama_vocab_n_tokens(vocab),)).copy())
    llama.llama_free(context)
    llama.llama_model_free(model)
    return ids, np.array(logits)


def compare(name: str, folder: Path, scratch: Path, precisions: tuple[Any, ...]) -> bool:
    expected_ids, expected = library_reading(folder)
    names = checkpoint_files((path.name for path in folder.iterdir()), folder)
    conversion = Conversion({file: folder / file for file in names})
    agrees = True
    for precision in precisions:
        conversion.write(scratch / "model.gguf", precision)
        ids, logits = our_reading(scratch / "model.gguf", expected_ids)
        differing = [t for t, a, b in zip(TEXTS, ids, expected_ids, strict=True) if a != b]
        ours, theirs = (torch.tensor(rows).softmax(-1) for rows in (logits, expected))
        gap = float((ours - theirs).abs().max())
        print(
            f"| {name} | {precision} | {len(TEXTS) - len(differing)}/{len(TEXTS)} "
            f"| {(logits.argmax(1) == expected.argmax(1)).sum()}/{len(TEXTS)} "
            f"| {np.abs(logits - expected).max():.4f} | {gap:.4f} |"
        )
        for text in differing:
            print(f"tokens differ for {text!r}", file=sys.stderr)
        agrees &= not differing and (precision != "F32" or gap <= TOLERANCE)
    return agrees


def random_checkpoints(scratch: Path) -> Iterator[tuple[str, Path]]:
    """Small models of the kinds that no built-in model has, with tokenizers learnt from TEXTS."""
    t = transformers
    shape = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "head_dim": 16}
    shape |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 800}
    llama3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
    llama3 |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
    linear = {"rope_type": "linear", "rope_theta": 500.0, "factor": 2.0}
    t5 = t.T5Config(vocab_size=800, d_model=64, d_kv=16, d_ff=96, num_layers=2, num_heads=4)
    for name, config, tokenizer in [
        ("Llama 3", t.LlamaConfig(**shape, rope_parameters=llama3), t.GPT2Tokenizer()),
        ("Llama, linear RoPE", t.LlamaConfig(**shape, rope_parameters=linear), t.GPT2Tokenizer()),
        ("Mistral", t.MistralConfig(**shape), None),
        ("Qwen2", t.Qwen2Config(**shape), t.Qwen2Tokenizer()),
        ("Qwen3", t.Qwen3Config(**shape), t.Qwen2Tokenizer()),
        ("T5 1.0", t5, t.GPT2Tokenizer()),
    ]:
        torch.manual_seed(0)
        loader = t.AutoModelForSeq2SeqLM if config is t5 else t.AutoModelForCausalLM
        model = loader.from_config(config)
        # Fresh weights are so small that attention is flat, and a misplaced row would not show.
        for parameter in model.parameters():
            parameter.data += 0.15 * torch.randn_like(parameter)
        folder = scratch / name
        model.save_pretrained(folder)
        if tokenizer is None:
            _sentencepiece().save(str(folder / "tokenizer.json"))
        else:
            trained = tokenizer.train_new_from_iterator([TEXTS], 600, show_progress=False)
            trained.save_pretrained(folder)
        yield f"random {name}", folder


def _sentencepiece() -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=True, unk_token="<unk>"))
    tokenizer.normalizer = tokenizers.normalizers.Sequence(
        [tokenizers.normalizers.Prepend("▁"), tokenizers.normalizers.Replace(" ", "▁")]
    )
    special = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=500, special_tokens=special, limit_alphabet=60, show_progress=False
    )
    tokenizer.train_from_iterator(TEXTS, trainer)
    saved = json.loads(tokenizer.to_str())
    del saved["added_tokens"][3:]
    return tokenizers.Tokenizer.from_str(json.dumps(saved))


@llama.llama_log_callback
def _quiet(level: int, text: bytes, data: ctypes.c_void_p) -> None:
    if b"error" in text:
        sys.stderr.write(text.decode(errors="replace"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="built-in names, or folders of safetensors")
    parser.add_argument("--random", action="store_true", help="add small random-weight models")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    llama.llama_log_set(_quiet, None)
    llama.llama_backend_init()
    print("| Model | Weights | Same token ids | Same top token | Logit gap | Probability gap |")
    print("|---|---|---|---|---|---|")
    results = []
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for name in arguments.models:
            if not (folder := Path(name)).is_dir():
                source, folder = read_pins(name).source, scratch / name
                snapshot_download(
                    source.repo,
                    revision=source.revision,
                    allow_patterns=list(source.files),
                    local_dir=folder,
                )
            results.append(compare(name, folder, scratch, ("F32", "Q8_0")))
        for name, folder in random_checkpoints(scratch) if arguments.random else ():
            results.append(compare(name, folder, scratch, ("F32",)))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
