"""Reports of a run of pytest or of a suite, in every format from one tree of results."""

from localjudge.judging.results import CheckResult as ReportedCheck
from localjudge.judging.results import Subject
from localjudge.reports.formats import write_report
from localjudge.reports.model import Case, Report, win_rates
from localjudge.reports.stored import read_report

__all__ = ["Case", "Report", "ReportedCheck", "Subject", "read_report", "win_rates", "write_report"]
