"""One step of training: the loss of some lots of examples, and the adapters' gradients."""

import random
from collections.abc import Sequence
from concurrent.futures import Executor, Future

import torch
from torch import Tensor
from torch.nn import functional

from calibration.training.examples import Recorder, Term
from calibration.training.packs import Lot, make_pack
from calibration.training.t5 import T5
from localjudge.engine import Prompt

MASS_WEIGHT = 0.05
"""Keeps the model's probability on the labels, which the readout checks."""
ALWAYS_DRAWN = 0.2
"""An example whose loss has this slope or more always passes its gradient back."""

Result = tuple[Sequence[Tensor], list[float]]
"""A lot's gradient for each adapter, and each example's error from 0 to 1."""


class Learner:
    """Computes gradients. Each lot is read by one thread, and they are summed in a fixed order."""

    def __init__(self, model: T5, recorder: Recorder, pool: Executor) -> None:
        self._model, self._recorder, self._pool = model, recorder, pool

    def start(self, lots: Sequence[Lot], chance: random.Random) -> list[Future[Result]]:
        """Begin to read lots, with the adapters as they are now."""
        model = self._model.snapshot()
        draws = [torch.tensor([chance.random() for _ in lot.examples]) for lot in lots]
        jobs = zip(lots, draws, strict=True)
        return [self._pool.submit(self._gradients, model, *job) for job in jobs]

    def finish(self, started: list[Future[Result]]) -> list[float]:
        """Set the adapters' gradients, and give each example's error."""
        results = [future.result() for future in started]
        for number, adapter in enumerate(self._model.adapters.values()):
            adapter.grad = sum(gradients[number].float() for gradients, _ in results)
        return [error for _, errors in results for error in errors]

    def margins(self, model: T5, lot: Lot) -> tuple[Tensor, Tensor]:
        """For each example, its log-odds of being right and the log-probability of any label."""
        pack = make_pack(lot.examples, self._recorder.tokenize)
        rows = zip(pack.prompts, model.read(pack, lot.one_way).log_softmax(-1), strict=True)
        labels = {prompt: self._labels(prompt, row) for prompt, row in rows}
        margins, masses = [], []
        for example in lot.examples:
            odds = torch.stack([_odds(term, labels[term.prompt]) for term in example.terms])
            margins.append(odds.min() if example.holds else -odds.min())
            masses.append(labels[example.terms[int(odds.argmin())].prompt].logsumexp(0))
        return torch.stack(margins), torch.stack(masses)

    def _gradients(self, model: T5, lot: Lot, draws: Tensor) -> Result:
        margins, masses = self.margins(model, lot)
        errors = torch.sigmoid(-margins.detach())
        # Most examples are already right. They are sampled, and weighted to leave no bias.
        shares = ((errors + MASS_WEIGHT * (1 - masses.detach().exp())) / ALWAYS_DRAWN).clamp(
            0.02, 1
        )
        losses = functional.softplus(-margins) - MASS_WEIGHT * masses
        loss = (losses * (draws < shares) / shares).sum()
        return torch.autograd.grad(loss, list(model.adapters.values())), errors.tolist()

    def _labels(self, prompt: Prompt, vocabulary: Tensor) -> Tensor:
        spellings = [
            [self._recorder.tokenize(word)[0] for word in words] for words in prompt.labels
        ]
        return torch.stack([vocabulary[tokens].logsumexp(0) for tokens in spellings])


def _odds(term: Term, logits: Tensor) -> Tensor:
    others = torch.cat([logits[: term.label], logits[term.label + 1 :]])
    return term.sign * (logits[term.label] - others.logsumexp(0))
