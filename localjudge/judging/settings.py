"""A judge's settings: its arguments first, then the environment, then ``pyproject.toml``."""

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from localjudge import hooks
from localjudge.backends.protocol import DecisionModel, check_spec
from localjudge.calibration import Calibration
from localjudge.engine import check_gpu_layers
from localjudge.engine.threads import thread_count
from localjudge.judging.corrections import Corrections, read_corrections
from localjudge.values.criteria import check_threshold
from localjudge.values.files import expanded

_MODELS = ("model", "vision_model", "fallback_model")
_SWITCHES = dict.fromkeys(("0", "false", "no", "off"), False)
_SWITCHES |= dict.fromkeys(("1", "true", "yes", "on"), True)


@dataclass(frozen=True)
class Settings:
    """Everything that decides how a judge judges. A judge pickles as this."""

    model: str | DecisionModel | None = None
    """``None`` is the default model."""
    threshold: float | None = None
    project_threshold: float | None = None
    """The threshold in ``pyproject.toml``, which ranks below a certified one."""
    calibration: Calibration | Path | bool = True
    """``True`` is the model's own calibration, and ``False`` is none."""
    cache: Path | bool = True
    threads: int | None = None
    gpu_layers: int = 0
    vision_model: str | DecisionModel | None = None
    """It takes the requests with images. ``None``: the default one, unless ``model`` is named."""
    fallback_model: str | DecisionModel | None = None
    """It takes the questions that ``model`` cannot read."""
    corrections: Corrections | None = None


def read_settings(**arguments: object) -> Settings:
    """Validate a judge's arguments, and fill in those that are ``None``."""
    values = _project_settings(hooks.project_folder.get() or Path.cwd())
    if "threshold" in values:
        values["project_threshold"] = values.pop("threshold")
    if model := os.environ.get("LOCALJUDGE_MODEL", "").strip():
        values["model"] = model
    for name in _MODELS[1:]:
        if model := os.environ.get(f"LOCALJUDGE_{name.upper()}", "").strip():
            values[name] = check_spec(model)
    if cache := os.environ.get("LOCALJUDGE_CACHE", "").strip():
        values["cache"] = _cache(_SWITCHES.get(cache.lower(), cache))
    if os.environ.get("LOCALJUDGE_THREADS", "").strip():
        values.pop("threads", None)  # The engine reads the variable.
    values |= check_settings(**hooks.current.defaults)
    chosen = check_settings(**arguments)
    if chosen.get("cache") is True and isinstance(values.get("cache"), Path):
        del chosen["cache"]
    return Settings(**values | chosen)


def change_settings(settings: Settings, **arguments: object) -> Settings:
    """Validate changes to settings, and make those that are not ``None``."""
    changes = check_settings(**arguments)
    if changes.get("cache") is True:
        changes["cache"] = settings.cache or read_settings(cache=True).cache
    return replace(settings, **changes)


def check_settings(**arguments: object) -> dict[str, Any]:
    """Validate settings by name, leaving out those that are ``None``."""
    if unknown := sorted(arguments.keys() - _CHECKS.keys()):
        raise TypeError(f"Unknown settings {unknown}. The settings are {list(_CHECKS)}.")
    return {name: _CHECKS[name](value) for name, value in arguments.items() if value is not None}


def _project_settings(start: Path) -> dict[str, Any]:
    """The nearest ``[tool.localjudge]`` from ``start`` up to the root of the repository."""
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        try:
            if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises in an unreadable folder.
                tools = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool")
                if isinstance(tools, dict) and "localjudge" in tools:
                    return _read_table(tools["localjudge"], folder)
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"Cannot read [tool.localjudge] from {path}: {error}") from error
        if os.path.exists(folder / ".git"):  # noqa: PTH110
            break
    return {}


def _read_table(table: object, folder: Path) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError("It must be a table.")
    # Paths start at the file, so that it does not matter where the tests are started.
    return settings_at(folder, {name.replace("-", "_"): value for name, value in table.items()})


def settings_at(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Validate settings whose relative paths start at ``folder``."""
    values = dict(settings)
    for name in ("calibration", "cache", "corrections"):
        if isinstance(values.get(name), str) and values[name].strip():
            values[name] = folder / expanded(values[name])
    for name in _MODELS:
        model = values.get(name)
        if isinstance(model, str) and model.strip() and not model.startswith("hf:"):
            from localjudge.store import builtin_names

            path = folder / expanded(model)
            is_path = "://" not in model and (model.endswith(".gguf") or path.exists())
            if is_path and model not in builtin_names():
                values[name] = path
    return check_settings(**values)


def _path(value: object, expected: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{expected}, not {value!r}.")
    if not os.fspath(value).strip():
        raise ValueError(f"{expected}, not a blank.")
    return expanded(value).absolute()


def _calibration(value: object) -> Calibration | Path | bool:
    if isinstance(value, Calibration | bool):
        return value
    return _path(value, "calibration is a file, a Calibration, or False for none")


def _corrections(value: object) -> Corrections:
    if isinstance(value, Corrections):
        return value
    return read_corrections(_path(value, "corrections is a file of labels"))


def _cache(value: object) -> Path | bool:
    return value if isinstance(value, bool) else _path(value, "cache is True, False or a folder")


_CHECKS: dict[str, Callable[[object], object]] = {
    "model": check_spec,
    "threshold": check_threshold,
    "calibration": _calibration,
    "cache": _cache,
    "corrections": _corrections,
    "threads": thread_count,
    "gpu_layers": check_gpu_layers,
    "vision_model": check_spec,
    "fallback_model": lambda model: None if model is False else check_spec(model),
}
