"""A calibration: fits and certified thresholds, tied to a model and stored as versioned JSON."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from localjudge.calibration.maps import MAPS, Head, Map, Temperature
from localjudge.values.criteria import check_threshold
from localjudge.values.errors import CalibrationError
from localjudge.values.files import check_format, replace_text, unique_keys
from localjudge.values.questions import ANSWER_TYPES, Question, YesNo

FORMAT = "localjudge-calibration"
VERSION = 1
_REFIT = "localjudge calibrate LABELS -o FILE"


@dataclass(frozen=True)
class ModelInfo:
    """What a calibration was fitted for. What is ``None`` is not known, and not compared."""

    name: str
    prompt: str | None = None
    """The version of the prompts."""
    identity: str | None = None
    """What pins the weights. Where both sides have it, it is compared in place of the name."""

    def __str__(self) -> str:
        details = [f"prompt {self.prompt}"] if self.prompt else []
        details += [f"identity {self.identity}"] if self.identity else []
        return f"{self.name} ({', '.join(details)})" if details else self.name

    def matches(self, other: Self) -> bool:
        """Whether both describe the same weights behind the same prompts."""
        if self.prompt and other.prompt and self.prompt != other.prompt:
            return False
        if self.identity and other.identity:
            return self.identity == other.identity
        return self.name == other.name


@dataclass(frozen=True)
class Fit:
    """One map, and the answers that it is for: a type of question, a reading, maybe a criterion."""

    type: str
    """One of "yes_no", "choice" and "score"."""
    map: Map
    _: KW_ONLY
    n: int
    """The number of labelled rows that it was fitted on."""
    reading: str = "direct"
    criterion: str | None = None
    """The ``criterion_key`` of the one question that it is for, or ``None`` for all."""
    labels: tuple[str, ...] = ()
    """Names for the sets of a user's labels that it has seen."""

    def __post_init__(self) -> None:
        if self.type not in ANSWER_TYPES:
            raise ValueError(f"The type of a fit is one of {list(ANSWER_TYPES)}: {self.type!r}.")
        if isinstance(self.map, Temperature) == (self.type == "yes_no"):
            raise ValueError(f"A {self.map.method} map does not suit {self.type} questions.")
        if isinstance(self.map, Head) and self.criterion is None:
            raise ValueError("A head is for one criterion.")
        object.__setattr__(self, "n", int(self.n))
        object.__setattr__(self, "labels", tuple(self.labels))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        fields = {name: value for name, value in vars(self).items() if name != "map"}
        fields["labels"] = list(self.labels)
        return fields | {"method": self.map.method, "parameters": asdict(self.map)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The fit that ``to_dict`` wrote."""
        fields = dict(data)
        if (method := fields.pop("method")) not in MAPS:
            raise ValueError(f"The method {method!r} is not one of {list(MAPS)}.")
        return cls(map=MAPS[method](**fields.pop("parameters")), **fields)


@dataclass(frozen=True, kw_only=True)
class CertifiedThreshold:
    """A threshold that bounds the rate of false passes, measured on ``n`` held-out bad texts."""

    threshold: float
    max_false_pass: float
    confidence: float
    n: int
    fail_below: float | None = None
    """If set, a probability from here up to the threshold abstains instead of failing."""
    max_false_fail: float | None = None
    criterion: str | None = None

    def __post_init__(self) -> None:
        if check_threshold(self.threshold) is None:
            raise ValueError("A certified threshold needs a value.")
        if self.fail_below is not None and not 0 <= self.fail_below <= self.threshold:
            raise ValueError("fail_below must lie between 0 and the threshold.")


def criterion_key(question: Question) -> str:
    """What a criterion's own fit is filed under: its words, with any definitions and context."""
    defined = isinstance(question, YesNo) and any(
        detail is not None for detail in (question.yes, question.no, question.context)
    )
    if isinstance(question.instructions, str) and not defined:
        return " ".join(question.instructions.split())
    # Labels are read without the space around their words, such as a YAML block's last line end.
    data = {k: v.strip() if isinstance(v, str) else v for k, v in question.to_dict().items()}
    return json.dumps(data, ensure_ascii=False, sort_keys=True)


def find_fit(
    fits: Mapping[tuple[str, str | None], Fit], reading: str, criterion: str | None
) -> Fit | None:
    """Among one type's fits by reading and criterion, the one to apply.

    Readings differ in the scale of their logits, so the reading's own fits come before those for
    "direct"; of either, the criterion's own comes before the general one.
    """
    for route in (reading, "direct"):
        for name in (criterion, None):
            fit = fits.get((route, name))
            if fit and (route == reading or not isinstance(fit.map, Head)):
                return fit
    return None


@dataclass(frozen=True)
class Calibration:
    """``Calibration("mine", ModelInfo(name, prompt), [Fit("yes_no", Platt(0.8, 0.1), n=700)])``."""

    name: str
    """What results call it."""
    model: ModelInfo
    fits: Sequence[Fit] = ()
    thresholds: Sequence[CertifiedThreshold] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Any JSON data about the fit, such as its data and its measured errors."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "fits", tuple(self.fits))
        object.__setattr__(self, "thresholds", tuple(self.thresholds))
        if not isinstance(self.name, str) or not self.name:
            raise ValueError("A calibration needs a name.")
        if sum(map(len, self._fits.values())) != len(self.fits):
            raise ValueError("Two fits are for the same type, reading and criterion.")
        if len({entry.criterion for entry in self.thresholds}) != len(self.thresholds):
            raise ValueError("Two certified thresholds are for the same criterion.")

    @cached_property
    def _fits(self) -> dict[str, dict[tuple[str, str | None], Fit]]:
        return {
            kind: {(fit.reading, fit.criterion): fit for fit in self.fits if fit.type == kind}
            for kind in ANSWER_TYPES
        }

    @cached_property
    def _thresholds(self) -> dict[str | None, CertifiedThreshold]:
        return {entry.criterion: entry for entry in self.thresholds}

    @cached_property
    def _with_heads(self) -> set[str | None]:
        return {fit.criterion for fit in self.fits if isinstance(fit.map, Head)}

    def has_head(self, question: Question) -> bool:
        """Whether the answer to this question needs the model's features."""
        return bool(self._with_heads) and criterion_key(question) in self._with_heads

    def fit_for(self, question: Question, reading: str = "direct") -> Fit | None:
        """The fit for this question when it is read in this way, as ``find_fit`` picks it."""
        return find_fit(self._fits[question.kind], reading, criterion_key(question))

    def route_fit(self, reading: str) -> Fit | None:
        """The fit for all yes/no answers that are read in this way, with no other standing in."""
        return self._fits["yes_no"].get((reading, None))

    def threshold_for(self, question: Question) -> CertifiedThreshold | None:
        """The criterion's own certified threshold, or else the general one."""
        if not self.thresholds:
            return None
        return self._thresholds.get(criterion_key(question)) or self._thresholds.get(None)

    def check_fitted_for(self, model: ModelInfo, spec: str | None = None) -> None:
        """Refuse a model or prompt on whose logits this calibration would mislead.

        ``spec`` is what the user typed to name the model, such as the path of a file.
        """
        if not self.model.matches(model):
            raise CalibrationError(
                f"The calibration {self.name!r} was fitted for {self.model}, not for {model}. "
                f"Fit it again with `{_REFIT} --model {shlex.quote(spec or model.name)}`, "
                "or judge without one: calibration=False or --no-calibration."
            )

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data: the content of the file."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            "model": asdict(self.model),
            "fits": [fit.to_dict() for fit in self.fits],
            "thresholds": [asdict(entry) for entry in self.thresholds],
            "notes": dict(self.notes),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file. An older one is replaced only when the new one is whole."""
        replace_text(Path(path), json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file, whichever model it was fitted for."""
        from localjudge.calibration.schema import check_shape  # Pydantic is slow to import.

        try:
            data = json.loads(Path(path).read_bytes(), object_pairs_hook=unique_keys)
            check_format(data, FORMAT, VERSION)
            check_shape(data)
            return cls(
                data["name"],
                ModelInfo(**data["model"]),
                [Fit.from_dict(fit) for fit in data["fits"]],
                [CertifiedThreshold(**entry) for entry in data["thresholds"]],
                data.get("notes", {}),
            )
        except (OSError, ValueError, RecursionError) as error:
            cause = (error.strerror if isinstance(error, OSError) else None) or str(error)
            raise CalibrationError(
                f"Cannot read the calibration {path}: {cause.rstrip('.')}. "
                f"Check the path, or write a new file with `{_REFIT}`."
            ) from error
