"""The rules that turn an answer into a verdict, the same for every model."""

from typing import TYPE_CHECKING

from localjudge.calibration import CertifiedThreshold
from localjudge.values.answers import RawLogits, YesNoAnswer
from localjudge.values.criteria import Criterion
from localjudge.values.data import is_blank
from localjudge.values.state import State
from localjudge.values.verdicts import Verdict, status_of

if TYPE_CHECKING:
    from localjudge.readout.patterns.criteria import ParsedCriterion

DEFAULT_THRESHOLD = 0.5


def answer_by_rule(state: State, criterion: Criterion, model: str) -> YesNoAnswer | None:
    """The answer where there is no text to ask a model about, and otherwise ``None``."""
    text = state.text
    if not is_blank(text) or (text is None and not state.is_absent):
        return None
    explanation = "The text is None, so there is nothing to judge."
    if text is not None:
        from localjudge.readout.patterns.criteria import parse

        if _met_by_silence(parse(criterion.text)):
            return None
        explanation = "The text is empty." + " To judge images alone, pass None." * bool(
            state.images
        )
    raw = RawLogits((-30.0,), certain=True)
    return YesNoAnswer(0.0, explanation=explanation, model=model, raw=raw)


def _met_by_silence(parsed: "ParsedCriterion") -> bool:
    """Whether the criterion only forbids things, so that an empty text may satisfy it."""
    combine = all if parsed.needs_all else any
    positive = bool(parsed.clauses) and combine(map(_met_by_silence, parsed.clauses))
    return positive != parsed.negated


def make_verdict(
    criterion: Criterion,
    answer: YesNoAnswer,
    *,
    threshold: float | None = None,
    certified: CertifiedThreshold | None = None,
    fallback: float | None = None,
    has_text: bool = True,
) -> Verdict:
    """Thresholds rank thus: the criterion's, ``threshold``, ``certified``, ``fallback``."""
    chosen = criterion.threshold or threshold
    unsure = False
    if chosen is None and certified is not None:
        chosen = certified.threshold if criterion.expected else _opposite(certified)
        floor = certified.fail_below
        unsure = floor is not None and floor <= answer.probability < certified.threshold
    chosen = chosen or fallback or DEFAULT_THRESHOLD

    status = "abstain" if unsure else status_of(answer, criterion.expected, chosen)
    return Verdict(
        criterion.text,
        status if has_text else "fail",
        chosen,
        answer,
        criterion.expected,
        criterion.satisfied_when,
        criterion.not_satisfied_when,
        context=criterion.to_question().context,
    )


def _opposite(certified: CertifiedThreshold) -> float:
    """The threshold for ``does_not_satisfy``: a low certified one must not let both ways pass."""
    if certified.fail_below is not None:
        return 1 - certified.fail_below
    return max(certified.threshold, 1 - certified.threshold)
