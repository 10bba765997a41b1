"""What localjudge makes public, one fact a line. ``public.txt`` holds the lines that are promised.

To promise what has been added since: ``python -m tests.compatibility.surface``.
"""

import ast
import inspect
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Unpack, get_args, get_origin

from typer.main import get_command

import localjudge
from localjudge import checks, evaluation
from localjudge.batch import judge_batch
from localjudge.cli.app import build_app
from localjudge.pytest_plugin.options import add_options
from localjudge.server.app import Service
from localjudge.testing import ScriptedModel

PINNED = Path(__file__).with_name("public.txt")
MODULES = [
    "localjudge",
    *(
        f"localjudge.{name}"
        for name in "assertions backends batch checks conversations evaluation judging reports "
        "server testing".split()
    ),
]
ADAPTERS = sorted((Path(localjudge.__file__).parent / "integrations").glob("*.py"))

# Users get these from localjudge and never make one, so their constructors may change.
RESULTS = set(
    """Answers Assertion Calibration CalibrationResult Call Check CheckEvent CheckResult Comparison
    DecisionModel ErrorEvent Estimate Evaluation Figures Judgment Message Outcome Questions
    RequestEvent ResultEvent RowResult Settings SoftAssertions ToolCall Verdict""".split()
)
# These serve other parts of the package.
INTERNAL = {
    "Assertion": {"finished"},
    "Calibration": set(
        "check_fitted_for fit_for fits has_head route_fit threshold_for thresholds".split()
    ),
    "ChatModel": {"info"},
    "Check": {"cost", "evaluate", "needs", "own_cost", "validate", "walk"},
    "CheckResult": {"criterion", "from_answer", "from_verdict", "needs_all", "renamed"},
    "ChoiceAnswer": {"raw"},
    "Criterion": {"to_question"},
    "Judge": {"ask_state", "evaluate_state"},
    "RemoteModel": {"read_features", "info"},
    "ScoreAnswer": {"raw"},
    "YesNoAnswer": {"raw"},
}


def surface():
    """Every line, as the package is now."""
    parts = (_python(), _adapters(), _json(), _commands(), _pytest(), _routes())
    return [line for part in parts for line in part]


def broken(promised, current):
    """The promised lines that the current ones do not keep."""
    calls = dict(map(_call, filter(_is_call, current)))
    kept = set(current)
    for line in filter(_is_call, promised):
        name, old = _call(line)
        if name in calls and _accepts_the_same(old, calls[name]):
            kept.add(line)
    return [line for line in promised if line not in kept]


def _is_call(line):
    return line.endswith(")")


def _call(line):
    """The name, and for each parameter its position, or else None, and its default."""
    name, _, rest = line.partition("(")
    found = ast.parse(f"def f({rest}: ...").body[0].args
    defaults = [None] * (len(found.args) - len(found.defaults)) + found.defaults
    places = [*range(len(found.args)), *[None] * len(found.kwonlyargs)]
    parameters = {
        item.arg: (place, default and ast.unparse(default))
        for item, place, default in zip(
            found.args + found.kwonlyargs, places, defaults + found.kw_defaults, strict=True
        )
    }
    if found.vararg:
        parameters["*"] = (len(found.args), "()")
    if found.kwarg:
        parameters["**"] = (None, "{}")
    return name, parameters


def _accepts_the_same(old, new):
    def kept(name, place, default):
        return name in new and place in (None, new[name][0]) and default in (None, new[name][1])

    added = (default for name, (_, default) in new.items() if name not in old)
    return all(kept(name, *facts) for name, facts in old.items()) and all(added)


def _python():
    seen = set()
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value) and (name, value) not in seen:
                seen.add((name, value))
                yield from _class(path, value)
            else:
                yield path + (_signature(value) if inspect.isfunction(value) else "")


def _class(path, kind):
    if issubclass(kind, BaseException):
        yield from (f"{path} derives from {base.__name__}" for base in kind.__mro__[1:-2])
    else:
        yield path + (
            "" if path.rpartition(".")[2] in RESULTS else _signature(kind.__init__, skip=1)
        )
    own = [base for base in kind.__mro__ if base.__module__.startswith("localjudge")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    for name in sorted(names - INTERNAL.get(kind.__name__, set())):
        member = getattr(kind, name, None)
        if not name.startswith("_"):
            bound = inspect.ismethod(member)
            is_method = bound or inspect.isfunction(member)
            mark = "async " * inspect.iscoroutinefunction(member)
            yield f"{mark}{path}.{name}" + (_signature(member, 1 - bound) if is_method else "")


def _signature(function, skip=0):
    parameters = []
    for item in list(inspect.signature(function).parameters.values())[skip:]:
        if get_origin(item.annotation) is Unpack:
            keys = sorted(get_args(item.annotation)[0].__optional_keys__)
            parameters += [inspect.Parameter(key, item.KEYWORD_ONLY, default=None) for key in keys]
        else:
            plain = isinstance(item.default, str | int | float | tuple | type | None)
            default = item.default if plain else ...
            parameters.append(item.replace(annotation=item.empty, default=default))
    return str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")


def _adapters():
    """From their source, since each imports a tool that is not installed here."""
    for file in ADAPTERS:
        body = ast.parse(file.read_text(encoding="utf-8")).body
        listed = [node.value for node in body if ast.unparse(node).startswith("__all__ =")]
        for node in body:
            if listed and getattr(node, "name", None) in ast.literal_eval(listed[0]):
                yield f"localjudge.integrations.{file.stem}.{node.name}({_written(node)})"


def _written(node):
    if isinstance(node, ast.FunctionDef):
        for item in ast.walk(node.args):
            item.annotation = None
        return ast.unparse(node.args).removeprefix("self, ")
    if found := [part for part in node.body if getattr(part, "name", None) == "__init__"]:
        return _written(found[0])
    return ", ".join(
        "*" if part.target.id == "_" else _field(part)
        for part in node.body
        if isinstance(part, ast.AnnAssign)
    )


def _field(node):
    return node.target.id + (f"={ast.unparse(node.value)}" if node.value else "")


def _json():
    """The keys of ``to_dict()``, which is also what ``--json`` prints."""
    judge = localjudge.Judge(ScriptedModel({"c": "a", "s": "a"}, default=0.9))
    questions = {"c": localjudge.Choice("?", ["a", "b"]), "s": localjudge.Score("?", ["a", "b"])}
    answers = judge.ask("Hi", questions | {"y": localjudge.YesNo("?")})
    judgment = judge.evaluate("Hi", "greets")
    labels = [{"text": word, "criterion": "greets", "label": word} for word in ("yes", "no")]
    measured = evaluation.evaluate(labels, judge)
    for result in (
        *(answers, *answers.values(), judgment, *judgment.verdicts),
        *(checks.contains("H").run("Hi"), *judge_batch(judge, ["Hi"], "greets")),
        *(measured, measured.overall[0], measured.overall[0].accuracy),
        *(evaluation.compare(measured, measured), evaluation.calibrate(labels, judge)),
    ):
        yield from (
            f"json {type(result).__name__} {key}" for key in result.to_dict() if key != "raw"
        )


def _commands(command=None, name="localjudge"):
    command = command or get_command(build_app())
    options = [item for item in command.params if item.param_type_name == "option"]
    arguments = [item for item in command.params if item not in options]
    needs = [max(item.opts, key=len) for item in options if item.required]
    needs += [item.name.upper() for item in arguments if item.required]
    yield f"command {name} needs {' '.join(needs) or 'nothing'}"
    yield from (f"command {name} argument {n} is {a.name}" for n, a in enumerate(arguments, 1))
    for item in options:
        value = "" if item.is_flag else " VALUE"
        value += "" if item.is_flag or item.default is None else f" by default {item.default}"
        yield from (f"command {name} {flag}{value}" for flag in item.opts)
        if item.multiple and "Repeatable" in item.help:
            yield f"command {name} {item.opts[0]} repeats"
    for word, below in getattr(command, "commands", {}).items():
        yield from _commands(below, f"{name} {word}")


def _pytest():
    lines = []

    def note(flag, action="store", **_):
        lines.append(f"pytest {flag} {action}")

    add_options(SimpleNamespace(getgroup=lambda *_: SimpleNamespace(addoption=note)))
    return lines


def _routes():
    for route in Service(*[None] * len(fields(Service))).app().routes:
        yield from (f"route {method} {route.path}" for method in sorted(route.methods - {"HEAD"}))


if __name__ == "__main__":
    promised, lines = PINNED.read_text(encoding="utf-8").splitlines(), surface()
    if lost := broken(promised, lines):
        raise SystemExit("\n".join(["These promises are broken:", *lost]))
    # A signature that has grown keeps its earlier line too.
    PINNED.write_text("\n".join(dict.fromkeys(promised + lines)) + "\n", encoding="utf-8")
