"""Checks as a suite writes them: a kind with its value, and its options beside it."""

import functools
import hashlib
import importlib
import importlib.util
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from localjudge import checks
from localjudge.checks import Check, CheckResult, function
from localjudge.checks.base import Cost, Need, Target
from localjudge.suites.document import Node
from localjudge.values.criteria import READY_CHECKS, Criterion
from localjudge.values.files import unique_keys

_CRITERION = ("threshold", "band", "by", "satisfied_when", "not_satisfied_when", "context")
# The options of each kind, besides "name". They are the keywords of the function of that name.
KINDS: dict[str, tuple[str, ...]] = {
    "criterion": _CRITERION,
    "cascade": ("to", *_CRITERION),
    "contains": ("ignore_case",),
    "equals": (),
    "regex": ("ignore_case",),
    "word_count": (),
    "valid_json": ("strict",),
    "file_exists": (),
    "file_content": ("equals", "contains", "regex", "satisfies"),
    "command": ("exit_status", "timeout"),
    "python": ("threshold",),
    "took_part": (),
    "called_tool": ("arguments", "sender", "times"),
    "called_in_order": (),
    "called_only": (),
    "tool_failed": (),
    **dict.fromkeys(READY_CHECKS, ()),
    "repeat": ("checks", "runs", "at_least"),
    "not": (),
    "all_of": ("run_all",),
    "any_of": ("run_all",),
    "majority": ("weights",),
    "consensus": (),
    "weighted_mean": ("weights", "threshold"),
    "median": ("threshold",),
}
_GROUPS = ("all_of", "any_of", "majority", "consensus", "weighted_mean", "median")


def _numbers(node: Node) -> list[float]:
    return [item.number() for item in node.items()]


_TYPES: dict[str, Callable[[Node], object]] = {
    "threshold": Node.number,
    "timeout": Node.number,
    "band": _numbers,
    "weights": _numbers,
    "exit_status": Node.whole,
    "times": Node.whole,
    "runs": Node.whole,
    "at_least": Node.whole,
    "ignore_case": Node.flag,
    "strict": Node.flag,
    "run_all": Node.flag,
    "arguments": Node.data,
    "context": lambda node: [item.text() for item in node.items()],
}


@dataclass(frozen=True)
class CheckReader:
    """Makes the checks of the suite in ``folder``."""

    folder: Path
    allow_code: bool

    def read_all(self, node: Node) -> list[Check]:
        """A list of checks, or one."""
        if node.is_null and not node.lost:
            raise node.error("there are no checks here. Add one, or remove the key.")
        return [self.read(item) for item in node.items()]

    def read(self, node: Node) -> Check:
        """One check. A bare text is a criterion."""
        with node.blamed():
            if not isinstance(node.value, dict):
                if (wording := node.text()) in READY_CHECKS:
                    return self._make(wording, Node("true", node.where), {})
                if wording.partition(":")[0] in KINDS:
                    raise ValueError(
                        f"{wording!r} would be read as a criterion. Write a check as "
                        "`kind: value`, without quotes and with a space after the colon."
                    )
                return checks.criterion(wording)
            kind = _kind(node)
            fields = dict(node.fields((kind, *KINDS[kind], "name")))
            value, name = fields.pop(kind), fields.pop("name", None)
            options = {key: self._option(key, item) for key, item in fields.items()}
            check = self._make(kind, value, options)
            return check if name is None else check.named(name.text())

    def _option(self, key: str, node: Node) -> object:
        if key in ("satisfies", "checks"):
            return self.read_all(node)
        if key in ("by", "to"):
            return self._model(node)
        return _TYPES.get(key, Node.text)(node)

    def _make(self, kind: str, value: Node, options: dict[str, Any]) -> Check:
        make: Callable[..., Check] = getattr(checks, kind, checks.not_)
        if kind in _GROUPS:
            return make(self.read_all(value), **options)
        if kind in READY_CHECKS:
            if isinstance(value.value, dict):
                known = ("threshold", *["at_least"] * (kind == "context_precision"))
                return make(**{key: item.number() for key, item in value.fields(known).items()})
            if not value.flag():
                raise ValueError(f"for the opposite, write `not: {kind}`.")
            return make()
        match kind:
            case "called_in_order" | "called_only":
                return make([name.text() for name in value.items()])
            case "tool_failed":
                if value.plain and value.text().lower() in ("false", "no"):
                    raise ValueError("for no failure, write `not: {tool_failed: true}`.")
                any_tool = value.plain and value.text().lower() in ("true", "yes")
                return make(None if any_tool else value.text())
            case "repeat":
                self._permit(value, f"imports {value.text()}")
                maker = partial(_repeat, options.pop("checks", ()), options)
                return imported_check(self.folder, value.text(), maker)
            case "valid_json" if isinstance(value.value, dict):
                return make(value.data(), **options)
            case "valid_json" if value.text().endswith(".json"):
                return make(_schema_file(self.folder / value.text()), **options)
            case "not":
                if isinstance(value.value, list):
                    raise ValueError("`not` takes one check. For none of several, add `any_of`.")
                return checks.not_(self.read(value))
            case "criterion" | "cascade":
                sides = [options.pop(key, None) for key in ("satisfied_when", "not_satisfied_when")]
                if kind == "cascade" and not options.keys() >= {"to", "band"}:
                    raise ValueError("a cascade needs `to: MODEL` and `band: [LOW, HIGH]`.")
                context = options.pop("context", None)
                return make(Criterion(value.text(), *sides, context=context), **options)
            case "word_count":
                bounds = value.fields(("at_least", "at_most"))
                return make(**{key: bound.whole() for key, bound in bounds.items()})
            case "valid_json" if ":" not in value.text():
                if not value.flag():
                    raise ValueError(
                        "for a text that is not JSON, write `not: {valid_json: true}`."
                    )
                return make(**options)
            case "valid_json" | "python":
                self._permit(value, f"imports {value.text()}")
                maker = partial(check_or_function if kind == "python" else make, **options)
                return imported_check(self.folder, value.text(), maker)
            case "command":
                self._permit(value, "runs a command")
                if not isinstance(value.value, list):
                    raise ValueError("a command is a list of arguments, such as [pytest, -q].")
                return make([word.text() for word in value.value], **options)
        return make(value.text(), **options)

    def _model(self, node: Node) -> str:
        name = node.text()
        if "://" in name:
            self._permit(node, f"sends texts to {name}")
        elif not name.startswith("hf:") and ("/" in name or name.endswith(".gguf")):
            return str((self.folder / name).absolute())
        return name

    def _permit(self, node: Node, action: str) -> None:
        if not self.allow_code:
            raise node.error(f"this check {action}. If you trust the suite, pass --allow-code.")


def _repeat(listed: list[Check], options: dict[str, int], make: Any) -> Check:
    return checks.repeat(make, listed, **options)


def _schema_file(path: Path) -> object:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=unique_keys)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read the schema {path}: {error}") from error


def _kind(node: Node) -> str:
    keys = node.fields()
    kinds = ["file_content"] if "file_content" in keys else [key for key in keys if key in KINDS]
    if len(kinds) > 1:
        raise node.keys[kinds[1]].error(
            f"{kinds[0]} and {kinds[1]} are two checks. Start each one with its own '- '."
        )
    if not kinds:
        options = {"name"}.union(*KINDS.values())
        wrong = {key: item for key, item in keys.items() if key not in options}
        Node(wrong, node.where, keys=node.keys).fields(KINDS)
        raise node.error(f"this check has no kind. Give it one of {', '.join(KINDS)}.")
    return kinds[0]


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
