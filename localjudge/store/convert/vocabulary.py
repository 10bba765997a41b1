"""Carry a ``tokenizer.json`` over to llama.cpp. One that it would split differently is refused."""

import base64
import re
from collections.abc import Iterator

from gguf import GGUFWriter, TokenType

from localjudge.store.convert.checkpoint import Checkpoint, Json, unsupported
from localjudge.values.errors import ModelError

_NEVER = -1e9
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPLITTERS: dict[tuple[str, ...], str] = {
    ("words",): "gpt-2",
    ("each digit", "words"): "smollm",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "bytes"): "llama-bpe",
    (_WORDS.replace("DIGITS", r"\p{N}"), "bytes"): "qwen2",
}
"""llama.cpp's name for each way of splitting text before byte-level merges."""


def describe_vocabulary(checkpoint: Checkpoint, writer: GGUFWriter) -> None:
    tokenizer = checkpoint.tokenizer
    model = tokenizer["model"]
    tokens, types = _tokens(tokenizer, checkpoint.config["vocab_size"])
    # Older files do not name the type.
    kind = model.get("type") or ("BPE" if "merges" in model else "Unigram")
    if kind == "Unigram":
        _describe_unigram(tokenizer, len(tokens), writer)
    elif kind == "BPE" and model.get("byte_fallback"):
        _describe_sentencepiece(tokenizer, tokens, writer)
    elif kind == "BPE":
        _describe_byte_level(tokenizer, writer)
    else:
        raise unsupported(f"a {kind} tokenizer")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    _describe_special_tokens(checkpoint, tokens, writer)
    if checkpoint.chat_template:
        writer.add_chat_template(checkpoint.chat_template)


def _tokens(tokenizer: Json, size: int) -> tuple[list[str], list[int]]:
    model = tokenizer["model"]
    vocab = model["vocab"]
    ids = vocab if isinstance(vocab, dict) else {piece: i for i, (piece, _) in enumerate(vocab)}
    known = {index: (piece, TokenType.NORMAL) for piece, index in ids.items()}
    if model.get("byte_fallback"):
        for piece, index in ids.items():
            if re.fullmatch(r"<0x[0-9A-F]{2}>", piece):
                known[index] = piece, TokenType.BYTE
    for added in tokenizer.get("added_tokens", []):
        kind = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        known[added["id"]] = added["content"], kind
    if (unknown := model.get("unk_id", ids.get(model.get("unk_token")))) is not None:
        known[unknown] = known[unknown][0], TokenType.UNKNOWN
    if max(known) >= size:
        raise ModelError(
            f"The tokenizer has {max(known) + 1} tokens and the model only {size}. "
            "Use the tokenizer.json that belongs to these weights."
        )
    # Embeddings are often padded beyond the vocabulary, and every row needs a distinct token.
    rows = [known.get(index, (f"[unused {index}]", TokenType.UNUSED)) for index in range(size)]
    return [piece for piece, _ in rows], [int(kind) for _, kind in rows]


def _describe_unigram(tokenizer: Json, size: int, writer: GGUFWriter) -> None:
    scores = [float(score) for _, score in tokenizer["model"]["vocab"]]
    writer.add_tokenizer_model("t5")
    writer.add_tokenizer_pre("default")
    writer.add_token_scores(scores + [_NEVER] * (size - len(scores)))
    writer.add_add_space_prefix(_adds_space(tokenizer))
    writer.add_remove_extra_whitespaces(True)
    for step in _steps(tokenizer.get("normalizer")):
        if step["type"] == "Precompiled":
            writer.add_precompiled_charsmap(base64.b64decode(step["precompiled_charsmap"] or ""))
        elif step["type"] not in {"Replace", "Strip"}:
            raise unsupported(f"a tokenizer with a {step['type']} normalizer")


def _describe_sentencepiece(tokenizer: Json, tokens: list[str], writer: GGUFWriter) -> None:
    # llama.cpp merges the pair whose result scores highest, so earlier merges score higher.
    scores: dict[str, float] = {}
    for rank, (left, right) in enumerate(_merges(tokenizer)):
        scores.setdefault(left + right, -float(rank))
    writer.add_tokenizer_model("llama")
    writer.add_tokenizer_pre("default")
    writer.add_token_scores([scores.get(token, _NEVER) for token in tokens])
    writer.add_add_space_prefix(_adds_space(tokenizer))


def _describe_byte_level(tokenizer: Json, writer: GGUFWriter) -> None:
    splitter = _SPLITTERS.get(tuple(map(_split_rule, _steps(tokenizer.get("pre_tokenizer")))))
    normalizers = {step["type"] for step in _steps(tokenizer.get("normalizer"))}
    if splitter is None or normalizers - {"NFC"}:
        raise unsupported("this tokenizer, whose way of splitting text it does not know")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_merges([f"{left} {right}" for left, right in _merges(tokenizer)])


def _describe_special_tokens(checkpoint: Checkpoint, tokens: list[str], writer: GGUFWriter) -> None:
    setters = {
        "bos": writer.add_bos_token_id,
        "eos": writer.add_eos_token_id,
        "unk": writer.add_unk_token_id,
        "pad": writer.add_pad_token_id,
    }
    for role, setter in setters.items():
        named = checkpoint.tokenizer_config.get(f"{role}_token")
        piece = named["content"] if isinstance(named, dict) else named
        index = (
            tokens.index(piece) if piece in tokens else checkpoint.config.get(f"{role}_token_id")
        )
        if isinstance(index, list):
            index = index[0]
        if index is not None and 0 <= index < len(tokens):
            setter(index)
    steps = _steps(checkpoint.tokenizer.get("post_processor"))
    template: list[Json] = next((step["single"] for step in steps if "single" in step), [{}])
    writer.add_add_bos_token("SpecialToken" in template[0])
    writer.add_add_eos_token("SpecialToken" in template[-1])


def _steps(stage: Json | None) -> Iterator[Json]:
    if stage and stage["type"] == "Sequence":
        for key in ("normalizers", "pretokenizers", "processors"):
            for step in stage.get(key, []):
                yield from _steps(step)
    elif stage:
        yield stage


def _merges(tokenizer: Json) -> list[list[str]]:
    merges = tokenizer["model"]["merges"]
    return [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]


def _split_rule(step: Json) -> str:
    if step["type"] == "ByteLevel" and not step.get("add_prefix_space"):
        return "words" if step.get("use_regex", True) else "bytes"
    if step["type"] == "Digits" and step.get("individual_digits"):
        return "each digit"
    return str(step.get("pattern", {}).get("Regex"))


def _adds_space(tokenizer: Json) -> bool:
    for step in (*_steps(tokenizer.get("normalizer")), *_steps(tokenizer.get("pre_tokenizer"))):
        if step["type"] == "Prepend":
            return True
        if step["type"] == "Metaspace":
            return step.get("add_prefix_space", True) and step.get("prepend_scheme") != "never"
    return False
