"""An entailment model as a judge, in the usual zero-shot way. It needs PyTorch and Transformers."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from localjudge import Answer, Choice, InputTooLongError, Question, Score, State
from localjudge.calibration import build_answer
from localjudge.readout.options import describe
from localjudge.readout.patterns.criteria import parse
from localjudge.readout.patterns.routes import needs_given, needs_sources, relation
from localjudge.values.answers import RawLogits


class Bart:
    """Gets our judge's polarity rules and choice of context, so that only the model differs."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        model = AutoModelForSequenceClassification.from_pretrained(self.name)
        return AutoTokenizer.from_pretrained(self.name), model.eval()

    def decide(self, state: State, questions: Mapping[str, Question]) -> dict[str, Answer]:
        """Uncalibrated answers."""
        return {name: build_answer(q, self._read(state, q), None) for name, q in questions.items()}

    def _read(self, state: State, question: Question) -> RawLogits:
        text, wording = str(state.text), parse(str(question.instructions))
        sources, premise = " ".join(state.sources or ()), text
        if state.given and needs_given(wording, "", text):
            premise = f"User: {state.given}\nReply: {text}"
        if sources and needs_sources(wording, ""):
            premise = f"Sources: {sources}\n{premise}"
        if isinstance(question, Choice | Score):
            names = question.levels if isinstance(question, Score) else question.options
            shown = describe(names) if isinstance(names, Mapping) else {n: n for n in names}
            claims = [f"{question.instructions} {shown[name]}." for name in names]
            return RawLogits(tuple(self._entail(premise, claims)[:, 2].tolist()))
        if sources and (asked := relation(wording)) and asked.general:
            logits = self._entail(sources, [text])[0]
            label = 0 if asked.contradiction else 2
            odds = float(logits.softmax(0)[label].logit(1e-6))
            turned = asked.fault and not asked.contradiction
            return RawLogits((-odds if turned else odds,), negated=wording.negated)
        claim = (
            f"This text {wording.positive}." if wording.form == "predicate" else wording.positive
        )
        against, _, entailed = self._entail(premise, [claim])[0].tolist()
        return RawLogits((entailed - against,), negated=wording.negated)

    def _entail(self, premise: str, claims: list[str]) -> torch.Tensor:
        """For each claim, the logits of contradiction, neutral and entailment."""
        tokenizer, model = self._parts
        inputs = tokenizer([premise] * len(claims), claims, padding=True, return_tensors="pt")
        if inputs["input_ids"].shape[1] > model.config.max_position_embeddings:
            raise InputTooLongError(f"{self.name} cannot read this many tokens.")
        with torch.inference_mode():
            return model(**inputs).logits
