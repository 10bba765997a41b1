"""GGUF files with random weights, small enough to write and run in milliseconds."""

import string

import gguf
import numpy as np
from gguf import TokenType
from gguf.vocab import bytes_to_unicode

from localjudge.engine import SHARED_PREFIX_KEY

WIDTH, HEADS, HIDDEN, LAYERS = 64, 2, 96, 2
HEAD = WIDTH // HEADS
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
WORDS = ["yes", "Yes", "no", "No", "It", "the", "refund", "is", "due", *"ABCDEFGHIJKL"]
CONTROL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>"]
USER_DEFINED = ["<think>", "</think>"]

CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
THINKING = CHATML + "<think>\n{% if enable_thinking is false %}\n\n</think>\n\n{% endif %}"


def vocabulary(tokenizer, byte_tokens=True):
    """Each token's name and type, in order, and the merges of a BPE vocabulary."""
    tokens = {"<unk>": TokenType.UNKNOWN}
    tokens |= dict.fromkeys(CONTROL, TokenType.CONTROL)
    tokens |= dict.fromkeys(USER_DEFINED, TokenType.USER_DEFINED)
    space = bytes_to_unicode()[32] if tokenizer == "gpt2" else SPACE
    words = [start + word for word in WORDS for start in (space, "")]
    if tokenizer == "gpt2":
        # Like SmolLM2's, it lacks some control characters.
        names = [name for byte, name in bytes_to_unicode().items() if byte != 4]
    else:
        names = [space, *string.ascii_letters, *string.digits, *string.punctuation]
    if tokenizer == "llama":
        # With these, merging alone arrives at the control token "</s>".
        names += ["\n", "</", "s>"]
        if byte_tokens:
            tokens |= {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
    starts = [word[:end] for word in words for end in range(2, len(word) + 1)]
    tokens |= dict.fromkeys(names + starts, TokenType.NORMAL)
    ordered = sorted(dict.fromkeys(starts), key=lambda start: not start.startswith(space))
    return tokens, [f"{start[:-1]} {start[-1]}" for start in ordered]


def write(
    path,
    architecture="llama",
    *,
    tokenizer=None,
    pre_tokenizer="smollm",
    template=CHATML,
    length=1024,
    byte_tokens=True,
    poisoned=None,
    edit=None,
    prefix_layers=1,
):
    """Write a model. The ``poisoned`` token's embedding is NaN; ``edit`` gets the writer."""
    shared_prefix, architecture = (
        architecture == "shared_prefix",
        architecture.replace("shared_prefix", "t5"),
    )
    tokenizer = tokenizer or {"t5": "t5", "t5encoder": "t5", "gemma3": "llama"}.get(
        architecture, "gpt2"
    )
    writer = gguf.GGUFWriter(path, architecture)
    if shared_prefix:
        writer.add_uint32(SHARED_PREFIX_KEY, prefix_layers)
        writer.add_decoder_block_count(LAYERS)
    writer.add_context_length(length)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_block_count(LAYERS)
    writer.add_head_count(HEADS)
    writer.add_key_length(HEAD)
    writer.add_value_length(HEAD)
    writer.add_layer_norm_rms_eps(1e-6)

    tokens, merges = vocabulary(tokenizer, byte_tokens)
    writer.add_tokenizer_model(tokenizer)
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    if tokenizer == "gpt2":
        writer.add_tokenizer_pre(pre_tokenizer)
        writer.add_token_merges(merges)
    else:
        writer.add_token_scores([-1.0 if name.startswith(SPACE) else -2.0 for name in tokens])
        writer.add_add_space_prefix(True)
        writer.add_remove_extra_whitespaces(tokenizer == "t5")
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(tokenizer == "llama")
    if template and tokenizer != "t5":
        writer.add_chat_template(template)

    shapes = {"token_embd.weight": (len(tokens), WIDTH)}
    if architecture != "t5encoder":
        shapes["output.weight"] = (len(tokens), WIDTH)
    shapes |= _ARCHITECTURES[architecture](writer)
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        tensor = random.normal(0, 0.15, shape).astype(np.float32)
        if "norm" in name:
            tensor += 1
        if name.endswith("ssm_a"):
            tensor = -np.abs(tensor)
        if poisoned and name == "token_embd.weight":
            tensor[list(tokens).index(poisoned)] = np.nan
        writer.add_tensor(name, tensor)
    if edit:
        edit(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _block(prefix, **shapes):
    return {f"{prefix}.{name}.weight": shape for name, shape in shapes.items()}


_SQUARE = (WIDTH, WIDTH)
_FEED = {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH), "ffn_down": (WIDTH, HIDDEN)}
_NORMS = {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,)}
_HEAD_NORMS = {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}
_ATTENTION = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], _SQUARE)


def _llama(writer, **extra):
    shapes = {"output_norm.weight": (WIDTH,)}
    for layer in range(LAYERS):
        shapes |= _block(f"blk.{layer}", **_NORMS, **_ATTENTION, **_FEED, **extra)
    return shapes


def _gemma3(writer):
    writer.add_sliding_window(16)
    writer.add_sliding_window_pattern(2)
    return _llama(writer, **_HEAD_NORMS, post_attention_norm=(WIDTH,), post_ffw_norm=(WIDTH,))


def _lfm2(writer):
    writer.add_head_count_kv([0, HEADS])
    writer.add_shortconv_l_cache(3)
    convolution = {"conv": (WIDTH, 3), "in_proj": (3 * WIDTH, WIDTH), "out_proj": _SQUARE}
    return (
        {"token_embd_norm.weight": (WIDTH,)}
        | _block("blk.0", **_NORMS, **_FEED)
        | _block("blk.0.shortconv", **convolution)
        | _block("blk.1", **_NORMS, **_FEED, **_ATTENTION, **_HEAD_NORMS)
    )


def _qwen35(writer):
    writer.add_rope_dimension_count(HEAD)
    writer.add_rope_dimension_sections([6, 5, 5, 0])
    writer.add_ssm_conv_kernel(4)
    writer.add_ssm_inner_size(WIDTH)
    writer.add_ssm_state_size(HEAD)
    writer.add_ssm_time_step_rank(HEADS)
    writer.add_ssm_group_count(HEADS)
    writer.add_full_attention_interval(2)
    common = {"attn_norm": (WIDTH,), "post_attention_norm": (WIDTH,), **_FEED}
    linear = {
        "attn_qkv": (3 * WIDTH, WIDTH),
        "attn_gate": _SQUARE,
        "ssm_conv1d": (3 * WIDTH, 4),
        "ssm_beta": (HEADS, WIDTH),
        "ssm_alpha": (HEADS, WIDTH),
        "ssm_norm": (HEAD,),
        "ssm_out": _SQUARE,
    }
    gated = _ATTENTION | {"attn_q": (2 * WIDTH, WIDTH)}
    return (
        {"output_norm.weight": (WIDTH,), "blk.0.ssm_dt.bias": (HEADS,), "blk.0.ssm_a": (HEADS,)}
        | _block("blk.0", **common, **linear)
        | _block("blk.1", **common, **gated, **_HEAD_NORMS)
    )


def _t5(writer, sides=("enc", "dec")):
    writer.add_relative_attn_buckets_count(32)
    writer.add_decoder_start_token_id(1)
    attention = {f"attn_{part}": _SQUARE for part in "qkvo"}
    cross = {f"cross_{name}": shape for name, shape in attention.items()}
    shapes = {}
    for side in sides:
        shapes[f"{side}.output_norm.weight"] = (WIDTH,)
        shapes[f"{side}.blk.0.attn_rel_b.weight"] = (32, HEADS)
        for layer in range(LAYERS):
            shapes |= _block(f"{side}.blk.{layer}", **_NORMS, **_FEED, **attention)
            if side == "dec":
                shapes |= _block(f"dec.blk.{layer}", cross_attn_norm=(WIDTH,), **cross)
    return shapes


_ARCHITECTURES = {
    "llama": _llama,
    "gemma3": _gemma3,
    "lfm2": _lfm2,
    "qwen35": _qwen35,
    "t5": _t5,
    "t5encoder": lambda writer: _t5(writer, sides=("enc",)),
}
