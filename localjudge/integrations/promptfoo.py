"""promptfoo: ``get_assert`` is a Python assertion, and ``call_api`` a grader for ``llm-rubric``.

promptfoo inverts any failure that is returned under ``not-``, so whatever is not a verdict on the
text takes another way out.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from localjudge.integrations.common import (
    CriteriaArgument,
    as_output,
    criteria_from_data,
    open_judge,
    reason,
    score,
)
from localjudge.values.data import not_text, to_data
from localjudge.values.errors import JudgeError
from localjudge.values.verdicts import Judgment

__all__ = ["call_api", "get_assert"]

_JUDGE_KEYS = (
    *("model", "vision_model", "fallback_model"),
    *("threshold", "calibration", "corrections", "cache", "threads", "gpu_layers"),
)
_VARIABLES = {"given_var": "query", "sources_var": "context", "reference_var": "reference"}
_PROMPTFOO_KEYS = ("basePath", "pythonExecutable", "timeout", "workers")


def get_assert(output: object, context: Mapping[str, Any]) -> dict[str, Any]:
    """Judge the output by the ``criteria`` in the assertion's ``config``."""
    config = dict(context.get("config") or {})
    if "criteria" not in config:
        raise ValueError('The assertion has no criteria. Add `config: {criteria: ["is polite"]}`.')
    criteria = config.pop("criteria")
    if (context.get("providerResponse") or {}).get("images"):
        raise not_text("the output", "an image")
    judgment = _judge(output, criteria, config, context.get("vars") or {})
    if judgment.status == "abstain":
        raise JudgeError(reason(judgment))
    return _grade(judgment)


def call_api(prompt: str, options: Mapping[str, Any], context: Mapping[str, Any]) -> dict[str, Any]:
    """Judge the output by the rubric. promptfoo's grading prompt is not shown to the model."""
    kind = (context.get("prompt") or {}).get("label")
    if kind != "llm-rubric":
        raise ValueError(
            f"localjudge grades llm-rubric assertions, but was called for {kind!r}. "
            "It generates no text: give that one another provider."
        )
    # Images come only in the prompt, and the output is then a placeholder for them.
    with suppress(json.JSONDecodeError):
        to_data(json.loads(prompt), "the output")
    variables = context["vars"]
    config = {k: v for k, v in (options.get("config") or {}).items() if k not in _PROMPTFOO_KEYS}
    judgment = _judge(variables.get("output"), variables["rubric"], config, variables)
    if judgment.status == "abstain":
        return {"error": reason(judgment)}  # A failure that `not-` leaves as it is.
    return {"output": _grade(judgment), "tokenUsage": {"total": judgment.tokens, "numRequests": 1}}


def _judge(
    output: object,
    criteria: CriteriaArgument,
    config: Mapping[str, Any],
    variables: Mapping[str, Any],
) -> Judgment:
    known = [*_JUDGE_KEYS, *_VARIABLES, "reasoning"]
    if unknown := [key for key in config if key not in known]:
        raise ValueError(f"The config has the unknown keys {unknown}. The keys are {known}.")
    if output is None:
        raise JudgeError("The output is null, so there is nothing to judge.")
    judge = open_judge({key: config[key] for key in _JUDGE_KEYS if key in config})
    given, sources, reference = (_variable(key, config, variables) for key in _VARIABLES)
    return judge.evaluate(
        as_output(output),
        criteria_from_data(criteria),
        given,
        sources,
        reference=None if reference == "" else reference,
        reasoning=config.get("reasoning"),
    )


def _variable(key: str, config: Mapping[str, Any], variables: Mapping[str, Any]) -> object:
    name = config.get(key, _VARIABLES[key])
    if config.get(key) is not None and name not in variables:
        raise ValueError(f"{key} names {name!r}, but the test's vars are {list(variables)}.")
    return as_output(variables.get(name))


def _grade(judgment: Judgment) -> dict[str, Any]:
    # Without "pass", promptfoo would pass any score above 0.
    return {"pass": judgment.passed, "score": score(judgment.verdicts), "reason": reason(judgment)}
