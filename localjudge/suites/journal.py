"""The finished cases of a run that may be killed, kept until the run ends.

A case is filed under all that decides its result, so a change to the suite or the judge can
never bring back an old one.
"""

import os
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from localjudge import store
from localjudge.backends.cache import digest
from localjudge.backends.protocol import describe
from localjudge.calibration import Calibration
from localjudge.checks.judged import CriterionCheck
from localjudge.judging.events import warn
from localjudge.judging.judge import Judge
from localjudge.reports import Case, Report
from localjudge.reports.stored import from_json, to_json
from localjudge.suites.cases import Suite, SuiteCase
from localjudge.suites.imported import Imported
from localjudge.values.errors import JudgeError

_HEADER = b"localjudge-journal 1\n"


class Journal:
    """One line for each finished case: its key, then a report of that one case."""

    def __init__(self, suite: Suite, judge: Judge, resume: bool) -> None:
        name = digest(str(suite.path.resolve()), sorted(suite.only)).hex()[:32]
        self._path = store.home() / "runs" / f"{name}.journal"
        self._judge = judge
        self._judges: dict[str | None, object] = {}
        self._version = _version()
        self._writable = True
        if not resume:
            self.discard()
        self._saved = self._read()

    def __len__(self) -> int:
        """The number of cases from an earlier run that have not been taken."""
        return len(self._saved)

    def key(self, case: SuiteCase) -> str | None:
        """``None`` for a case that depends on files or code, which may have changed unseen."""
        parts = list(case.check.walk())
        if "workspace" in case.check.needs() or any(isinstance(p, Imported) for p in parts):
            return None
        models = [part.by for part in parts if isinstance(part, CriterionCheck)]
        try:
            judges = [self._fingerprint(None if model is None else str(model)) for model in models]
        except JudgeError:
            if None in models:
                self._fingerprint(None)  # Without the run's own model, no case can be judged.
            return None
        return digest(self._version, judges, case.id, repr(case.check), case.state.to_dict()).hex()

    def take(self, key: str | None) -> Case | None:
        """The case as an earlier run left it."""
        line = self._saved.pop(key or "", None)
        try:
            return None if line is None else from_json(line).cases[0]
        except (ValueError, IndexError):  # The kill came in the middle of this line.
            return None

    def add(self, key: str | None, case: Case) -> None:
        """Keep a case, unless a part of it broke: that is worth another try."""
        broke = case.status == "error" or any(check.status == "error" for check in case.walk())
        if key is None or broke or not self._writable:
            return
        line = f"\n{key} {to_json(Report('', (case,)))}".encode(errors="backslashreplace")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with open(self._path, "ab", opener=_private) as file:
                file.write(line if file.tell() else _HEADER + line)
        except OSError as error:
            self._writable = False
            warn(f"Cannot write {self._path} ({error.strerror}), so a kill would lose this run.")

    def discard(self) -> None:
        """Forget the run."""
        with suppress(OSError):
            self._path.unlink()

    def _read(self) -> dict[str, bytes]:
        try:
            header, *lines = self._path.read_bytes().split(b"\n")
        except OSError:
            return {}
        if lines and header + b"\n" != _HEADER:
            raise ValueError(
                f"The unfinished run in {self._path} is damaged, or from a newer localjudge. "
                "Pass --no-resume to start again."
            )
        pairs = (line.partition(b" ") for line in lines if line)
        return {key.decode(errors="replace"): report for key, _, report in pairs}

    def _fingerprint(self, model: str | None) -> object:
        if model not in self._judges:
            settings = self._judge.settings
            chosen = settings.calibration
            fit = Calibration.load(chosen) if isinstance(chosen, Path) else chosen
            self._judges[model] = [
                asdict(describe(self._judge.using(model=model).model)),
                model or (settings.model if isinstance(settings.model, str) else None),
                fit if isinstance(fit, bool) else fit.to_dict(),
                settings.threshold,
                settings.project_threshold,
                settings.gpu_layers,
            ]
        return self._judges[model]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _version() -> str | None:
    try:
        return metadata.version("localjudge-llm")
    except metadata.PackageNotFoundError:
        return None
