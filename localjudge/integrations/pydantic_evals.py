"""pydantic-evals: an evaluator that reports a verdict and a probability for each criterion."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from pydantic_evals.evaluators import EvaluationReason, Evaluator, EvaluatorContext

from localjudge.integrations.common import (
    as_output,
    criteria_as_data,
    criteria_from_data,
    judge_as_data,
    open_judge,
    reason,
    requirement,
    score,
    sources_in,
)
from localjudge.values.characters import as_text
from localjudge.values.data import to_data

__all__ = ["Satisfies"]


@dataclass(repr=False)
class Satisfies(Evaluator[object, object, object]):
    """Gives each criterion an assertion, and its probability as the score ``P(criterion)``.

    Args:
        criteria: One or several.
        judge: A ``Judge``, or a mapping of its arguments.
        include_input: Show the case's inputs as what the output replies to.
        sources: The key or attribute of the case's metadata that holds its sources.
        include_expected_output: Show the case's expected output as the reference.
        reasoning: Judge the output's reasoning too.
    """

    # Pydantic builds a dataset's schema from these annotations, and cannot describe a judge.
    criteria: Any
    _: KW_ONLY
    judge: Any = None
    include_input: bool = False
    sources: str | None = None
    include_expected_output: bool = False
    reasoning: bool = False

    def __post_init__(self) -> None:
        self._criteria = criteria_from_data(self.criteria)
        self._judge = open_judge(self.judge)

    async def evaluate(
        self, ctx: EvaluatorContext[object, object, object]
    ) -> dict[str, EvaluationReason | float]:
        """What cannot be judged raises, and so becomes one of the case's evaluator failures."""
        if self.include_expected_output and ctx.expected_output is None:
            raise ValueError("The case has no expected_output, which the evaluator is to include.")
        judgment = await self._judge.evaluate_async(
            as_output(ctx.output),
            self._criteria,
            _given(ctx.inputs) if self.include_input else None,
            sources_in(ctx.metadata, self.sources),
            reference=ctx.expected_output if self.include_expected_output else None,
            reasoning=self.reasoning,
        )
        results: dict[str, EvaluationReason | float] = {}
        for verdict in judgment.verdicts:
            name = requirement(verdict)
            while name in results:  # The same words, with another threshold or definition.
                name += "'"
            results[name] = EvaluationReason(verdict.passed, reason(judgment, [verdict]))
            results[f"P({name})"] = score([verdict])
        return results

    def build_serialization_arguments(self) -> dict[str, Any]:
        """What a dataset file holds: plain data, from which an equal evaluator is made."""
        arguments: dict[str, Any] = super().build_serialization_arguments()
        arguments["criteria"] = criteria_as_data(self._criteria)
        if self.judge is self._judge:
            arguments["judge"] = judge_as_data(self._judge)
        return arguments


def _given(inputs: object) -> object:
    """A conversation as it is, and other inputs as one message."""
    data = to_data(inputs, "the inputs")
    if isinstance(data, list) and all(isinstance(item, dict) and "role" in item for item in data):
        return data
    return None if data is None else as_text(data)
