"""From raw logits to probabilities that mean what they say.

Logits become an uncalibrated answer first. ``recalibrate`` alone puts a calibration on one.
"""

import math
from dataclasses import replace
from typing import Any

from localjudge.calibration.maps import (
    EPSILON,
    Head,
    Isotonic,
    Map,
    Platt,
    Temperature,
    fit_head,
    fit_isotonic,
    fit_platt,
    fit_temperature,
    log_odds,
    sigmoid,
    softmax,
)
from localjudge.calibration.profile import (
    Calibration,
    CertifiedThreshold,
    Fit,
    ModelInfo,
    criterion_key,
)
from localjudge.values.answers import (
    Answer,
    ChoiceAnswer,
    Claim,
    Part,
    RawLogits,
    ScoreAnswer,
    YesNoAnswer,
)
from localjudge.values.questions import Choice, Question, YesNo

__all__ = [
    "Calibration",
    "CertifiedThreshold",
    "Fit",
    "Head",
    "Isotonic",
    "ModelInfo",
    "Platt",
    "Temperature",
    "build_answer",
    "criterion_key",
    "fit_head",
    "fit_isotonic",
    "fit_platt",
    "fit_temperature",
    "log_odds",
    "raw_logits",
    "recalibrate",
    "sigmoid",
    "softmax",
    "yes_no_answer",
]


def yes_no_answer(raw: RawLogits, **details: Any) -> YesNoAnswer:
    """The uncalibrated answer for these log-odds. ``details`` are its other fields."""
    return YesNoAnswer(_yes(raw, None), raw=raw, **details)


def build_answer(
    question: Question, raw: RawLogits, calibration: Calibration | None = None, **details: Any
) -> Answer:
    """The answer that these logits give. ``details`` are its other fields, such as ``tokens``."""
    answer: Answer
    if isinstance(question, YesNo):
        answer = yes_no_answer(raw, **details)
    elif isinstance(question, Choice):
        shares = dict(zip(question.options, softmax(raw.logits), strict=True))
        answer = ChoiceAnswer(shares, raw=raw, **details)
    else:
        answer = ScoreAnswer(softmax(raw.logits), question.levels, raw=raw, **details)
    return recalibrate(question, answer, calibration) if calibration else answer


def raw_logits(answer: Answer) -> RawLogits:
    """The logits behind an answer. For a model that gives none, those of its probabilities."""
    if answer.raw is not None:
        return answer.raw
    if isinstance(answer, YesNoAnswer):
        # Exactly 0.5 says "cannot tell", which no calibration may turn into a pass.
        return RawLogits((log_odds(answer.probability),), certain=answer.probability == 0.5)
    return RawLogits(tuple(math.log(max(p, EPSILON)) for p in answer.probabilities.values()))


def recalibrate(question: Question, answer: Answer, calibration: Calibration | None) -> Answer:
    """Any model's answer under a calibration, which replaces the one that it had.

    What ``calibration`` has no fit for stays as it is. ``None`` takes off the calibration of
    whatever carries its raw logits. A part or a claim takes only the general fit of its own route:
    a fit to a whole criterion says nothing about its lines.
    """
    raw = raw_logits(answer)
    if isinstance(answer, YesNoAnswer):
        answer = _with_breakdown(answer, calibration)
    fit = calibration.fit_for(question, raw.reading) if calibration and not raw.certain else None
    if fit is None and (calibration or answer.raw is None):
        return answer
    scale, name = fit.map if fit else None, calibration.name if calibration else None
    if isinstance(answer, YesNoAnswer):
        return replace(answer, probability=_yes(raw, scale), raw=raw, calibration=name)
    shares = scale(raw.logits) if isinstance(scale, Temperature) else softmax(raw.logits)
    labels = question.options if isinstance(question, Choice) else range(len(shares))
    probabilities: Any = dict(zip(labels, shares, strict=True))
    return replace(answer, probabilities=probabilities, raw=raw, calibration=name)


def _with_breakdown(answer: YesNoAnswer, calibration: Calibration | None) -> YesNoAnswer:
    def probability(raw: RawLogits | None) -> float | None:
        if raw is None or raw.certain:
            return None
        if calibration is None:
            return _yes(raw, None)
        fit = calibration.route_fit(raw.reading)
        return _yes(raw, fit.map) if fit else None

    def claim(old: Claim) -> Claim:
        return old if (new := probability(old.raw)) is None else replace(old, probability=new)

    def part(old: Part) -> Part:
        inner = _with_breakdown(old.answer, calibration)
        if (new := probability(inner.raw)) is not None:
            name = calibration.name if calibration else None
            inner = replace(inner, probability=new, calibration=name)
        return replace(old, answer=inner)

    if not (answer.parts or answer.claims):
        return answer
    parts, claims = tuple(map(part, answer.parts)), tuple(map(claim, answer.claims))
    return replace(answer, parts=parts, claims=claims)


def _yes(raw: RawLogits, scale: Map | None) -> float:
    if isinstance(scale, Head):
        positive = scale(raw.logits[0], raw.features)
    else:
        binary = sigmoid if scale is None or isinstance(scale, Temperature) else scale
        positive = binary(raw.logits[0])
    # Turning it round after calibrating makes a criterion and its negation add up to 1.
    return 1 - positive if raw.negated else positive
