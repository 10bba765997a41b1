"""From raw logits to an answer, through a calibration or through none."""

import math
from typing import Any

from localjudge.calibration.maps import EPSILON, Head, Temperature, log_odds, sigmoid, softmax
from localjudge.calibration.profile import Calibration
from localjudge.values.answers import Answer, ChoiceAnswer, RawLogits, ScoreAnswer, YesNoAnswer
from localjudge.values.questions import Choice, Question, YesNo


def build_answer(
    question: Question, raw: RawLogits, calibration: Calibration | None, **details: Any
) -> Answer:
    """The answer that these logits give. ``details`` are its other fields, such as ``tokens``."""
    fit = None
    if calibration is not None and not raw.certain:
        fit = calibration.fit_for(question, raw.reading)
    details |= {"raw": raw, "calibration": calibration.name if calibration and fit else None}
    scale = fit.map if fit else None
    if isinstance(question, YesNo):
        if isinstance(scale, Head):
            positive = scale(raw.logits[0], raw.hidden)
        else:
            binary = sigmoid if scale is None or isinstance(scale, Temperature) else scale
            positive = binary(raw.logits[0])
        # Turning it round after calibrating makes a criterion and its negation add up to 1.
        return YesNoAnswer(1 - positive if raw.negated else positive, **details)
    shares = scale(raw.logits) if isinstance(scale, Temperature) else softmax(raw.logits)
    if isinstance(question, Choice):
        return ChoiceAnswer(dict(zip(question.options, shares, strict=True)), **details)
    return ScoreAnswer(shares, question.levels, **details)


def raw_logits(answer: Answer) -> RawLogits:
    """The logits behind an answer. For a model that gives none, those of its probabilities."""
    if answer.raw is not None:
        return answer.raw
    if isinstance(answer, YesNoAnswer):
        # Exactly 0.5 says "cannot tell", which no calibration may turn into a pass.
        return RawLogits((log_odds(answer.probability),), certain=answer.probability == 0.5)
    return RawLogits(tuple(math.log(max(p, EPSILON)) for p in answer.probabilities.values()))


def recalibrate(question: Question, answer: Answer, calibration: Calibration | None) -> Answer:
    """Any model's answer under another calibration, which replaces the one that it had.

    An answer that ``calibration`` has no fit for stays as it is. ``None`` takes off the
    calibration that an answer has, if it carries its raw logits.
    """
    raw = raw_logits(answer)
    if calibration is None:
        if answer.raw is None:
            return answer
    elif raw.certain or calibration.fit_for(question, raw.reading) is None:
        return answer
    kept = ("explanation", "sentence", "warnings", "model", "tokens", "seconds", "cached")
    details = {key: getattr(answer, key) for key in kept}
    if isinstance(answer, YesNoAnswer):
        details |= {"parts": answer.parts, "claims": answer.claims}
    return build_answer(question, raw, calibration, **details)
