"""Flan-T5 in other engines. They are given prompts, and read the labels off one decoder step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.timing import Contender, Run
from benchmarks.speed.workloads import WARM_UP
from localjudge.engine import Prompt
from localjudge.engine.threads import thread_count
from localjudge.readout.patterns.prompts import YES_NO


class _T5(Contender):
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self.run([Prompt(WARM_UP.text, " Is this a greeting?", YES_NO)])

    def run(self, work: Sequence[Prompt]) -> Run:
        encoded = [self._tokenizer.encode(prompt.shared + prompt.question) for prompt in work]
        pairs = zip(work, self._logits(encoded), strict=True)
        probabilities = [self._first_label(prompt, logits) for prompt, logits in pairs]
        return Run(probabilities, sum(map(len, encoded)))

    def _logits(self, encoded: list[Any]) -> list[Any]:
        raise NotImplementedError

    def _first_label(self, prompt: Prompt, logits: Any) -> float:
        openings = [
            [self._tokenizer.encode(spelling).ids[0] for spelling in label]
            for label in prompt.labels
        ]
        labels = [np.logaddexp.reduce(logits[tokens]) for tokens in openings]
        return float(np.exp(labels[0] - np.logaddexp.reduce(labels)))


class Transformers(_T5):
    """A plain loop in 32-bit floats, one prompt at a time."""

    def __init__(self, folder: Path) -> None:
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        torch.set_num_threads(thread_count())
        self._model = transformers.T5ForConditionalGeneration.from_pretrained(
            folder, dtype=torch.float32
        )
        super().__init__(folder)

    def _logits(self, encoded: list[Any]) -> list[Any]:
        import torch

        start = torch.tensor([[self._model.config.decoder_start_token_id]])
        with torch.inference_mode():
            return [
                self._model(torch.tensor([prompt.ids]), decoder_input_ids=start, use_cache=False)
                .logits[0, -1]
                .numpy()
                for prompt in encoded
            ]


class CTranslate2(_T5):
    """Int8 weights, with all the prompts of a call in one batch."""

    def __init__(self, folder: Path) -> None:
        import ctranslate2

        self._model = ctranslate2.Translator(
            str(folder), compute_type="int8", intra_threads=thread_count()
        )
        super().__init__(folder)

    def _logits(self, encoded: list[Any]) -> list[Any]:
        results = self._model.translate_batch(
            [prompt.tokens for prompt in encoded],
            beam_size=1,
            max_input_length=0,
            max_decoding_length=1,
            return_logits_vocab=True,
        )
        return [np.array(result.logits[0][0]).ravel() for result in results]
