"""A chat model that sees through a projector, by llama.cpp's mtmd. All calls run on the worker."""

import ctypes
import os
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from gguf import GGUFReader
from llama_cpp import mtmd_cpp
from PIL import Image as pillow  # noqa: N813

from localjudge.engine import LabelLogits, Prompt, worker
from localjudge.engine.chat import CHAT_BATCH, ChatReader
from localjudge.engine.llama import LlamaRuntime, Model, too_long
from localjudge.engine.native import (
    FileVersion,
    Weights,
    failure,
    gguf_version,
    llama,
    log_callback,
    logged_errors,
)
from localjudge.engine.threads import thread_count
from localjudge.engine.vocabulary import Logits, Vocabulary, log_probabilities
from localjudge.values.cancellation import stop_if_cancelled
from localjudge.values.errors import InputTooLongError, ModelError
from localjudge.values.images import Image, read_images

T = TypeVar("T")
ReadOn = Callable[[Sequence[int]], Logits]

mtmd: Any = mtmd_cpp
mtmd.mtmd_helper_log_set(log_callback, None)

TILE = 512
"""The side of a tile in pixels, for a projector that cuts its own."""
LONGEST_ANSWER = 96
"""Tokens that ``write`` may add to a prompt."""
_KEPT_BYTES = 64 * 2**20
_AROUND = "<fake_token_around_image>"


@dataclass(frozen=True)
class Picture:
    """An image, and the tiles that it is read in beside a view of the whole."""

    image: Image
    columns: int = 1
    rows: int = 1


@dataclass(frozen=True)
class Written:
    """The log-probability of the words that the model was given, and what it wrote after them."""

    likelihood: float
    text: str
    tokens: int


class Projector:
    """Turns pixels into the text model's input, and keeps the latest: that is most of the work."""

    def __init__(self, path: Path, weights: Weights, threads: int) -> None:
        self.path, self.threads = path, threads
        parameters = mtmd.mtmd_context_params_default()
        parameters.use_gpu, parameters.n_threads = weights.on_gpu, threads
        parameters.print_timings = parameters.warmup = False
        # With an image's many queries, it splits no sum between threads.
        parameters.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
        logged_errors()
        self.handle = mtmd.mtmd_init_from_file(os.fsencode(path), weights.handle, parameters)
        if not self.handle or not mtmd.mtmd_support_vision(self.handle):
            raise ModelError(
                f"{path} is not an image projector for {weights.path} (llama.cpp: "
                f"{logged_errors()}). Put the model's own mmproj file beside it."
            )
        fields = {name: field.contents() for name, field in GGUFReader(path).fields.items()}
        smolvlm = fields.get("clip.projector_type") == "idefics3"
        self.tile: int | None = fields["clip.vision.image_size"] if smolvlm else None
        """The side of SmolVLM's tiles, which we cut: mtmd would cut any image into the most."""
        self._width: int = llama.llama_model_n_embd_inp(weights.handle)
        self._kept: OrderedDict[object, ctypes.Array[ctypes.c_float]] = OrderedDict()

    @contextmanager
    def chunks(self, pixels: pillow.Image) -> Iterator[list[Any]]:
        """The runs of tokens and of pixels that stand for an image in a prompt."""
        data = (ctypes.c_uint8 * (3 * pixels.width * pixels.height)).from_buffer_copy(
            pixels.tobytes()
        )
        bitmap, chunks = mtmd.mtmd_bitmap_init(*pixels.size, data), mtmd.mtmd_input_chunks_init()
        try:
            marker = mtmd.mtmd_default_marker()
            text = ctypes.byref(mtmd.mtmd_input_text(marker, len(marker), False, True))
            bitmaps = (mtmd.mtmd_bitmap_p_ctypes * 1)(bitmap)
            if mtmd.mtmd_tokenize(self.handle, chunks, text, bitmaps, 1):
                raise failure(self.path, "prepare an image")
            count = mtmd.mtmd_input_chunks_size(chunks)
            yield [mtmd.mtmd_input_chunks_get(chunks, index) for index in range(count)]
        finally:
            mtmd.mtmd_input_chunks_free(chunks)
            mtmd.mtmd_bitmap_free(bitmap)

    def encode(self, key: object, chunk: Any) -> ctypes.Array[ctypes.c_float]:
        """The embeddings of a run of pixels, which ``key`` stands for."""
        if key not in self._kept:
            if worker.STOP.value or mtmd.mtmd_encode_chunk(self.handle, chunk):
                raise failure(self.path, "encode an image")
            values = (ctypes.c_float * (self._width * mtmd.mtmd_input_chunk_get_n_tokens(chunk)))()
            ctypes.memmove(values, mtmd.mtmd_get_output_embd(self.handle), ctypes.sizeof(values))
            while sum(map(ctypes.sizeof, self._kept.values())) > _KEPT_BYTES:
                self._kept.popitem(last=False)
            self._kept[key] = values
        self._kept.move_to_end(key)
        return self._kept[key]

    def free(self) -> None:
        """Give the memory back."""
        mtmd.mtmd_free(self.handle)


def _is_text(chunk: Any) -> bool:
    return bool(mtmd.mtmd_input_chunk_get_type(chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT)


class VisionReader(ChatReader):
    """Reads the pictures, the shared part and the question, and keeps the state after each."""

    def __init__(self, projector: Path, weights: Weights, vocabulary: Vocabulary) -> None:
        super().__init__(weights, vocabulary)
        self._weights, self._path = weights, projector
        self._projector: Projector | None = None
        self._pictures: tuple[Picture, ...] | None = None
        self._plain_gap, self._whole_room = self._gap, self._room - LONGEST_ANSWER
        self.max_tokens -= LONGEST_ANSWER
        self._plain_tail, self._position = self._tail, 0
        self.seen = 0
        """The tokens that the pictures take."""

    def look(self, pictures: tuple[Picture, ...], lead: str, threads: int) -> None:
        """Put these pictures before the next prompts, and ``lead`` after them."""
        self._tail = self._plain_tail + self._vocabulary.plain(lead, continues=True)
        if pictures and (self._projector is None or self._projector.threads != threads):
            stale, self._projector = self._projector, Projector(self._path, self._weights, threads)
            if stale:
                stale.free()
        self.context.use_threads(threads)
        if pictures != self._pictures:
            self._start(pictures)

    def forget(self) -> None:
        """Drop whatever a failed pass left behind."""
        super().forget()
        self._pictures = None

    def free(self) -> None:
        """Give the memory back."""
        if self._projector:
            self._projector.free()
        super().free()

    def _go_to(self, prefix: list[int]) -> None:
        shared = prefix[len(self._head) :]
        kept = len(shared) if prefix == self._prefix else 0
        # A recurrent state cannot be cut back, so it is read again from the kept embeddings.
        if self._is_recurrent or not self.context.cut(self._position + kept):
            self._start(self._pictures or ())
            kept = 0
        self.context.decode(shared[kept:])
        self._prefix = prefix

    def _start(self, pictures: tuple[Picture, ...]) -> None:
        self._pictures = self._prefix = None
        self._position, self.seen = len(self._head), 0
        self.context.clear()
        self.context.decode(self._head)
        for picture in pictures:
            assert self._projector
            (self._add_tiles if self._projector.tile else self._add_whole)(self._projector, picture)
        self._gap = "" if pictures else self._plain_gap
        self._pictures, self._room = pictures, self._whole_room - self.seen

    def _add_tiles(self, projector: Projector, picture: Picture) -> None:
        """As Transformers' processor for SmolVLM does: row after row, and then the whole."""
        side, columns, rows = projector.tile or TILE, picture.columns, picture.rows
        pixels, lead = picture.image.pixels(), ""

        def add(markup: str, tile: pillow.Image, *place: int) -> None:
            self._add_markup(markup)
            with projector.chunks(tile) as chunks:
                *_, whole = (chunk for chunk in chunks if not _is_text(chunk))
                self._add_chunk(projector, (picture.image.key, *place), whole)

        if columns * rows > 1:
            large = pixels.resize((columns * side, rows * side), pillow.Resampling.LANCZOS)
            for y, x in np.ndindex(rows, columns):
                tile = large.crop((x * side, y * side, (x + 1) * side, (y + 1) * side))
                markup = "\n" * (y > 0 and x == 0) + f"{_AROUND}<row_{y + 1}_col_{x + 1}>"
                add(markup, tile, columns, rows, x, y)
            lead = "\n\n"
        add(f"{lead}{_AROUND}<global-img>", pixels.resize((side, side), pillow.Resampling.LANCZOS))
        self._add_markup(_AROUND)

    def _add_whole(self, projector: Projector, picture: Picture) -> None:
        pixels, edge = picture.image.pixels(), TILE * max(picture.columns, picture.rows)
        pixels.thumbnail((edge, edge), pillow.Resampling.LANCZOS)
        with projector.chunks(pixels) as chunks:
            for index, chunk in enumerate(chunks):
                self._add_chunk(projector, (picture.image.key, edge, index), chunk)

    def _add_markup(self, markup: str) -> None:
        tokens = self._vocabulary.markup(markup, continues=True)
        self._take(len(tokens))
        self.context.decode(tokens)
        self._position += len(tokens)

    def _add_chunk(self, projector: Projector, key: object, chunk: Any) -> None:
        self._take(count := mtmd.mtmd_input_chunk_get_n_tokens(chunk))
        start = projector.handle, self.context.handle, chunk
        place, after = (self._position, 0, CHAT_BATCH), llama.llama_pos(self._position)
        if _is_text(chunk):
            status = mtmd.mtmd_helper_eval_chunk_single(*start, *place, False, ctypes.byref(after))
        elif count > CHAT_BATCH and mtmd.mtmd_decode_use_non_causal(projector.handle, chunk):
            raise ModelError(
                f"{projector.path} reads an image as {count} tokens at once, and the most is "
                f"{CHAT_BATCH}. Pass a smaller image, or use another model."
            )
        else:
            status = mtmd.mtmd_helper_decode_image_chunk(
                *(*start, projector.encode(key, chunk), *place, ctypes.byref(after)),
                *(mtmd.mtmd_helper_post_decode_callback(), None),
            )
        if status:
            raise failure(self._weights.path, "read an image")
        self._position = after.value

    def _take(self, tokens: int) -> None:
        self.seen += tokens
        if self.seen >= self.max_tokens:
            raise InputTooLongError(
                f"The images take over {self.max_tokens:,} tokens, which is all that the model "
                "reads. Pass fewer or smaller images."
            )


@dataclass(frozen=True)
class VisionRuntime(LlamaRuntime):
    """A ``Runtime`` that shows the same pictures before each prompt."""

    pictures: tuple[Picture, ...] = ()
    lead: str = ""

    def showing(self, pictures: Sequence[Picture], lead: str = "") -> "VisionRuntime":
        """The same model with other pictures. Its answers start with ``lead``."""
        return replace(self, pictures=tuple(pictures), lead=lead)

    def read(self, prompt: Prompt) -> LabelLogits:
        """Run the model on the pictures and one prompt."""

        def read(reader: VisionReader) -> LabelLogits:
            reply = self.model.read(prompt, self.threads)
            return replace(reply, tokens=reply.tokens + reader.seen)

        return self._looking(read)

    def write(self, prompt: Prompt, lead: str, words: str, done: Callable[[str], bool]) -> Written:
        """Start the answer with ``lead`` and ``words``, and add the likeliest until ``done``."""
        written: list[Written] = []

        def go_on(size: int, logits: Logits, read_on: ReadOn) -> LabelLogits:
            vocabulary, path = self.model.vocabulary, self.model.path
            start, forced = (vocabulary.plain(text, continues=True) for text in (lead, words))
            if (room := LONGEST_ANSWER - len(start) - len(forced)) < 1:
                raise too_long(len(start) + len(forced), LONGEST_ANSWER)
            logits, likelihood, added = read_on(start) if start else logits, 0.0, list[int]()
            for token in forced:
                likelihood += float(log_probabilities(logits, path)[token])
                logits = read_on([token])
            while len(added) < room and not vocabulary.ends(best := int(logits.argmax())):
                added.append(best)
                if done(vocabulary.text(added)):
                    break
                logits = read_on([best])
            size += len(start) + len(forced) + len(added)
            written.append(Written(likelihood, vocabulary.text(added), size))
            return LabelLogits((), size)

        def write(reader: VisionReader) -> Written:
            reader.read(prompt, self.threads, go_on)
            return replace(written[0], tokens=written[0].tokens + reader.seen)

        return self._looking(write)

    def _looking(self, job: Callable[[VisionReader], T]) -> T:
        reader = self.model.reader
        assert isinstance(reader, VisionReader)

        def run() -> T:
            self.model.vocabulary  # noqa: B018 - It checks that the model is still usable.
            try:
                reader.look(self.pictures, self.lead, self.threads)
                return job(reader)
            except BaseException:
                reader.forget()
                raise

        stop_if_cancelled()
        return worker.run(run)


_models: dict[tuple[Path, FileVersion, FileVersion, int], Model] = {}


def load(
    path: Path, projector: Path, *, threads: int | None = None, gpu_layers: int = 0
) -> VisionRuntime:
    """The runtime for a model's two files. They are loaded once a process, and stay loaded."""
    key = (path.resolve(), gguf_version(path), gguf_version(projector), gpu_layers)

    def load_once() -> None:
        if key not in _models:
            reader = partial(VisionReader, projector.absolute())
            _models[key] = Model(path.absolute(), key[1], gpu_layers, reader)

    if key not in _models:
        worker.run(load_once)
    return VisionRuntime(_models[key], thread_count(threads))


def trial_runtime(path: str, projector: str) -> VisionRuntime:
    """A user's model with a grey picture, to see whether llama.cpp can run it."""
    (grey,) = read_images(pillow.new("RGB", (64, 64), "grey"))
    return load(Path(path), Path(projector), threads=1).showing([Picture(grey)])
