"""Checks made from a suite's Python: ``file.py:name`` or ``package.module:name``."""

import functools
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from localjudge.checks import Check, CheckResult, function
from localjudge.checks.base import Cost, Need, Target


def imported_check(folder: Path, reference: str, make: Callable[[Any], Check]) -> Check:
    """The check that ``make`` makes of the object, which is imported now and again in a worker."""
    check = Imported(reference, folder.absolute(), reference, make)
    return replace(check, name=check.made().name)


def check_or_function(found: Any, **options: float) -> Check:
    """A check that was composed in Python, or else a function as a check."""
    if not isinstance(found, Check):
        return function(found, **options)
    if options:
        raise ValueError("`threshold` is for a function, and this is a check. Set it in Python.")
    return found


@dataclass(frozen=True)
class Imported(Check):
    """It holds a reference and not the object, so it can be sent to another process."""

    folder: Path
    reference: str
    make: Callable[[Any], Check]
    negated: bool = False

    own_cost: ClassVar[Cost] = Cost.WORKSPACE

    def made(self) -> Check:
        """The check that the reference stands for."""
        check = self.make(_load(self.folder, self.reference))
        return ~check if self.negated else check

    def needs(self) -> dict[Need, str]:
        return self.made().needs()

    def _opposite(self, name: str) -> Check:
        return replace(self, name=name, negated=not self.negated)

    def _evaluate(self, target: Target) -> CheckResult:
        return self.made().named(self.name).evaluate(target)


def _load(folder: Path, reference: str) -> object:
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise ValueError(f"{reference!r} is not in the form file.py:name or module:name.")
    try:
        module = _module(folder, source)
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot import {source}: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise ValueError(f"{source} has nothing named {name!r}.")
    return getattr(module, name)


@functools.cache
def _module(folder: Path, source: str) -> ModuleType:
    file = folder / source if source.endswith(".py") else None
    # At the end, so that a file beside the suite cannot stand in for an installed package.
    if (beside := str(file.parent if file else folder)) not in sys.path:
        sys.path.append(beside)
    if file is None:
        return importlib.import_module(source)
    name = f"_localjudge_suite_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    # Dataclasses and Pydantic look up a class's module while they build it.
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
