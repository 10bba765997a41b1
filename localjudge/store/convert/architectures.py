"""T5, the Llama family (Llama, SmolLM, Mistral, Qwen) and SmolVLM, in llama.cpp's terms."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from gguf import GGUFWriter, RopeScalingType

from localjudge.store.convert.checkpoint import Checkpoint, Json, Weights, unsupported


@dataclass(frozen=True)
class Placement:
    """Where a tensor of the GGUF file comes from."""

    source: str
    shape: tuple[int, ...]
    """The shape that the configuration implies. llama.cpp may abort on any other."""
    change: Callable[[Weights], Weights] | None = None


@dataclass(frozen=True)
class Layout:
    tensors: dict[str, Placement]
    """By their names in the GGUF file."""
    constants: dict[str, Weights] = field(default_factory=dict)
    """Tensors that are computed from the configuration."""
    spare: tuple[str, ...] = ()
    """Endings of names that a checkpoint may hold and its model never reads."""


def describe_t5(checkpoint: Checkpoint, writer: GGUFWriter) -> Layout:
    config = checkpoint.config
    activation = config.get("feed_forward_proj", "relu")
    if activation not in {"relu", "gated-gelu"}:
        raise unsupported(f"a T5 with the activation {activation}")
    if config.get("relative_attention_max_distance", 128) != 128:
        raise unsupported("a T5 whose relative attention distance is not llama.cpp's 128")
    width, hidden, heads = config["d_model"], config["d_ff"], config["num_heads"]
    inner = heads * config["d_kv"]
    buckets = config.get("relative_attention_num_buckets", 32)
    decoder_layers = config.get("num_decoder_layers") or config["num_layers"]
    epsilon = config.get("layer_norm_epsilon", 1e-6)

    writer.add_context_length(config.get("n_positions", 512))
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(config["num_layers"])
    writer.add_decoder_block_count(decoder_layers)
    writer.add_head_count(heads)
    writer.add_key_length(config["d_kv"])
    writer.add_value_length(config["d_kv"])
    writer.add_layer_norm_eps(epsilon)
    writer.add_layer_norm_rms_eps(epsilon)
    writer.add_relative_attn_buckets_count(buckets)
    writer.add_decoder_start_token_id(config.get("decoder_start_token_id") or 0)

    tensors = _embeddings(checkpoint)

    def place(name: str, source: str, *shape: int) -> None:
        tensors[f"{name}.weight"] = Placement(f"{source}.weight", shape)

    def attention(name: str, layer: str, module: str) -> None:
        place(f"{name}_norm", f"{layer}.layer_norm", width)
        for part in "qkv":
            place(f"{name}_{part}", f"{layer}.{module}.{part}", inner, width)
        place(f"{name}_o", f"{layer}.{module}.o", width, inner)

    inputs = {"up": "wi"} if activation == "relu" else {"gate": "wi_0", "up": "wi_1"}
    for stack, count in (("encoder", config["num_layers"]), ("decoder", decoder_layers)):
        short = stack[:3]
        place(f"{short}.output_norm", f"{stack}.final_layer_norm", width)
        bias = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"
        place(f"{short}.blk.0.attn_rel_b", bias, buckets, heads)
        for index in range(count):
            block, layers = f"{short}.blk.{index}", f"{stack}.block.{index}.layer"
            attention(f"{block}.attn", f"{layers}.0", "SelfAttention")
            if stack == "decoder":
                attention(f"{block}.cross_attn", f"{layers}.1", "EncDecAttention")
            last = f"{layers}.{2 if stack == 'decoder' else 1}"
            place(f"{block}.ffn_norm", f"{last}.layer_norm", width)
            for name, source in inputs.items():
                place(f"{block}.ffn_{name}", f"{last}.DenseReluDense.{source}", hidden, width)
            place(f"{block}.ffn_down", f"{last}.DenseReluDense.wo", width, hidden)
    spare = ("embed_tokens.weight", "EncDecAttention.relative_attention_bias.weight")
    return Layout(tensors, spare=spare)


def _embeddings(checkpoint: Checkpoint) -> dict[str, Placement]:
    config, stored = checkpoint.config, checkpoint.tensors
    shape = config["vocab_size"], config["d_model"]
    aliases = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
    shared = next((name for name in aliases if name in stored), aliases[0])
    tied = config.get("tie_word_embeddings", True)
    head = shared if tied and "lm_head.weight" not in stored else "lm_head.weight"

    # The first T5 scales its output before the head. llama.cpp does not, so the head carries it.
    def scale(weights: Weights) -> Weights:
        weights *= config["d_model"] ** -0.5
        return weights

    scaled = config.get("scale_decoder_outputs", tied)
    return {
        "token_embd.weight": Placement(shared, shape),
        "output.weight": Placement(head, shape, scale if scaled else None),
    }


def describe_llama(checkpoint: Checkpoint, writer: GGUFWriter, root: str = "model") -> Layout:
    config = checkpoint.config
    if config.get("hidden_act", "silu") != "silu":
        raise unsupported(f"a model with the activation {config['hidden_act']}")
    width, hidden = config["hidden_size"], config["intermediate_size"]
    heads = config["num_attention_heads"]
    kv_heads = config.get("num_key_value_heads") or heads
    head_size = config.get("head_dim") or width // heads
    context = config["max_position_embeddings"]
    if config.get("sliding_window") and config.get("use_sliding_window", True):
        # These architectures have no window in llama.cpp. Up to its size, none is needed.
        context = min(context, config["sliding_window"])

    writer.add_context_length(context)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config.get("rms_norm_eps", 1e-6))
    constants = _describe_rope(config, head_size, writer)

    tensors: dict[str, Placement] = {}

    def place(name: str, source: str, *shape: int, rotary: bool = False) -> None:
        paired = rotary and writer.arch in ("llama", "smollm3")
        change = partial(_pair_up, head_size) if paired else None
        tensors[f"{name}.weight"] = Placement(f"{source}.weight", shape, change)
        if f"{source}.bias" in checkpoint.tensors:
            tensors[f"{name}.bias"] = Placement(f"{source}.bias", shape[:1], change)

    place("token_embd", f"{root}.embed_tokens", config["vocab_size"], width)
    place("output_norm", f"{root}.norm", width)
    if not config.get("tie_word_embeddings", False):
        place("output", "lm_head", config["vocab_size"], width)
    for index in range(config["num_hidden_layers"]):
        block, layer = f"blk.{index}", f"{root}.layers.{index}"
        attention = f"{layer}.self_attn"
        place(f"{block}.attn_norm", f"{layer}.input_layernorm", width)
        place(f"{block}.attn_q", f"{attention}.q_proj", heads * head_size, width, rotary=True)
        place(f"{block}.attn_k", f"{attention}.k_proj", kv_heads * head_size, width, rotary=True)
        place(f"{block}.attn_v", f"{attention}.v_proj", kv_heads * head_size, width)
        place(f"{block}.attn_output", f"{attention}.o_proj", width, heads * head_size)
        if writer.arch == "qwen3":
            place(f"{block}.attn_q_norm", f"{attention}.q_norm", head_size)
            place(f"{block}.attn_k_norm", f"{attention}.k_norm", head_size)
        place(f"{block}.ffn_norm", f"{layer}.post_attention_layernorm", width)
        place(f"{block}.ffn_gate", f"{layer}.mlp.gate_proj", hidden, width)
        place(f"{block}.ffn_up", f"{layer}.mlp.up_proj", hidden, width)
        place(f"{block}.ffn_down", f"{layer}.mlp.down_proj", width, hidden)
    return Layout(tensors, constants, spare=("rotary_emb.inv_freq", "lm_head.weight"))


def describe_smollm3(checkpoint: Checkpoint, writer: GGUFWriter) -> Layout:
    config = checkpoint.config
    step, layers = config.get("no_rope_layer_interval", 4), range(config["num_hidden_layers"])
    rotary = config.get("no_rope_layers") or [(index + 1) % step != 0 for index in layers]
    if rotary != [(index + 1) % 4 != 0 for index in layers]:
        raise unsupported("a SmolLM3 whose layers without positions are not every fourth")
    return describe_llama(checkpoint, writer)


def describe_smolvlm(checkpoint: Checkpoint, writer: GGUFWriter) -> Layout:
    """Its text model. The rest goes into a file of its own: see ``describe_projector``."""
    if (kind := checkpoint.config.get("model_type")) != "llama":
        raise unsupported(f"a vision model whose text model is of type {kind}")
    return describe_llama(checkpoint, writer, "model.text_model")


def describe_projector(checkpoint: Checkpoint, writer: GGUFWriter) -> Layout:
    """SmolVLM's image encoder, and the projection of its output into the text model."""
    config, merged = checkpoint.whole["vision_config"], checkpoint.whole.get("scale_factor", 2)
    if config.get("hidden_act", "gelu_pytorch_tanh") != "gelu_pytorch_tanh":
        raise unsupported(f"an image encoder with the activation {config['hidden_act']}")
    # Transformers leaves out a setting that has its default.
    width, hidden = config.get("hidden_size", 1152), config.get("intermediate_size", 3072)
    side, patch = config.get("image_size", 224), config.get("patch_size", 32)
    layers, text_width = config.get("num_hidden_layers", 12), checkpoint.config["hidden_size"]

    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_projection_dim(text_width)
    writer.add_vision_image_size(side)
    writer.add_vision_patch_size(patch)
    writer.add_vision_embedding_length(width)
    writer.add_vision_feed_forward_length(hidden)
    writer.add_vision_block_count(layers)
    writer.add_vision_head_count(config.get("num_attention_heads", 16))
    writer.add_vision_attention_layernorm_eps(config.get("layer_norm_eps", 1e-6))
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    writer.add_vision_projector_scale_factor(merged)
    writer.add_vision_preproc_image_size(side)
    writer.add_vision_use_gelu(True)

    root = "model.vision_model"
    tensors = {
        "mm.model.fc.weight": Placement(
            "model.connector.modality_projection.proj.weight", (text_width, width * merged**2)
        ),
        "v.position_embd.weight": Placement(
            f"{root}.embeddings.position_embedding.weight", ((side // patch) ** 2, width)
        ),
    }

    def place(name: str, source: str, *shape: int) -> None:
        tensors[f"v.{name}.weight"] = Placement(f"{root}.{source}.weight", shape)
        tensors[f"v.{name}.bias"] = Placement(f"{root}.{source}.bias", shape[:1])

    place("patch_embd", "embeddings.patch_embedding", width, 3, patch, patch)
    place("post_ln", "post_layernorm", width)
    for index in range(layers):
        block, layer = f"blk.{index}", f"encoder.layers.{index}"
        for part in ("q", "k", "v", "out"):
            place(f"{block}.attn_{part}", f"{layer}.self_attn.{part}_proj", width, width)
        place(f"{block}.ln1", f"{layer}.layer_norm1", width)
        place(f"{block}.ln2", f"{layer}.layer_norm2", width)
        place(f"{block}.ffn_up", f"{layer}.mlp.fc1", hidden, width)
        place(f"{block}.ffn_down", f"{layer}.mlp.fc2", width, hidden)
    return Layout(tensors)


def _pair_up(head_size: int, weights: Weights) -> Weights:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    rows = np.arange(len(weights)).reshape(-1, 2, head_size // 2)
    return weights[rows.transpose(0, 2, 1).ravel()]


def _describe_rope(config: Json, head_size: int, writer: GGUFWriter) -> dict[str, Weights]:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    base = float(rope.get("rope_theta") or config.get("rope_theta") or 10_000)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(base)
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "linear":
        writer.add_rope_scaling_type(RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif kind == "llama3" and writer.arch == "llama":
        # Frequencies that turn often in the original context are kept, and slow ones divided.
        frequencies = base ** -(np.arange(0, head_size, 2) / head_size)
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        divisors = 1 / (kept + (1 - kept) / rope["factor"])
        return {"rope_freqs.weight": divisors.astype(np.float32)}
    elif kind != "default":
        raise unsupported(f"a model with {kind} position scaling")
    return {}
