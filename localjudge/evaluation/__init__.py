"""Measure a judge on your own labels, calibrate it, and bound its mistakes."""

from localjudge.evaluation.calibrating import CalibrationResult, calibrate
from localjudge.evaluation.measuring import Comparison, Evaluation, compare, evaluate, write_page
from localjudge.evaluation.pass_rate import assert_pass_rate, pass_rate
from localjudge.evaluation.scoring import Figures
from localjudge.labels import read_labels
from localjudge.statistics import Estimate

__all__ = [
    "CalibrationResult",
    "Comparison",
    "Estimate",
    "Evaluation",
    "Figures",
    "assert_pass_rate",
    "calibrate",
    "compare",
    "evaluate",
    "pass_rate",
    "read_labels",
    "write_page",
]
