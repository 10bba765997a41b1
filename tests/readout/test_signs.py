"""Grammar may correct a plan's signs, but never one that is right."""

import random

from calibration.scenarios import all_scenarios
from calibration.training import wordings
from localjudge.readout.conditions.plan import Condition
from localjudge.readout.conditions.signs import settled

SECOND_LINE = "\nNothing else matters."


def labelled_plans():
    yield from ((words, [condition]) for words, condition in wordings.plans(random.Random(0)))
    for scenario in all_scenarios("development"):
        for rubric in scenario.rubrics:
            yield rubric.words, [Condition(p.sign, p.words, check=p.check) for p in rubric.parts]


def test_a_labelled_plan_keeps_its_signs():
    plans = [*labelled_plans()]
    assert len(plans) > 500
    for criterion, conditions in plans:
        # Grammar leaves a criterion of two lines alone.
        assert settled(criterion, conditions) == settled(criterion + SECOND_LINE, conditions)
