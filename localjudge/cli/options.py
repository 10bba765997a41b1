"""The options that commands share, and the judge that they describe.

An option that is not given leaves the environment and ``pyproject.toml`` in force.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from localjudge.judging.judge import Judge

T = TypeVar("T")

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="A built-in name, a .gguf file, a folder of safetensors, hf:owner/repo or a URL.",
    ),
]
VisionModel = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The model for requests with images.")
]
FallbackModel = Annotated[
    str | None, typer.Option(metavar="MODEL", help="The model for what the first cannot read.")
]
Threshold = Annotated[
    float | None,
    typer.Option(
        "--threshold", "-t", metavar="P", help="The probability that a pass needs, in (0, 1]."
    ),
]
CalibrationFile = Annotated[
    Path | None,
    typer.Option("--calibration", metavar="FILE", help="A file from `localjudge calibrate`."),
]
NoCalibration = Annotated[
    bool, typer.Option("--no-calibration", help="Give the model's raw probabilities.")
]
Corrections = Annotated[
    Path | None,
    typer.Option(
        "--corrections", metavar="FILE", help="Labels that overrule the judge's verdicts."
    ),
]
CacheFolder = Annotated[
    Path | None, typer.Option("--cache", metavar="FOLDER", help="Keep the cache in this folder.")
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the cache.")]
Threads = Annotated[
    int | None,
    typer.Option("--threads", metavar="N", help="CPU threads. By default, the usable cores."),
]
GpuLayers = Annotated[
    int | None,
    typer.Option("--gpu-layers", metavar="N", help="Layers to put on a GPU, or -1 for all."),
]
Reasoning = Annotated[
    bool,
    typer.Option("--reasoning", help="Judge a reply's <think> block too, not only its answer."),
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file's encoding, if it is not UTF-8.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@dataclass(frozen=True)
class ModelOptions:
    """Which model answers, and how it is run."""

    model: Model = None
    cache: CacheFolder = None
    no_cache: NoCache = False
    threads: Threads = None
    gpu_layers: GpuLayers = None
    vision_model: VisionModel = None
    fallback_model: FallbackModel = None

    def judge(self) -> "Judge":
        """The judge for these options. No model is loaded."""
        from localjudge.judging.judge import Judge

        return Judge(
            self.model,
            cache=_path_or_off("cache", self.cache, self.no_cache),
            threads=self.threads,
            gpu_layers=self.gpu_layers,
            vision_model=self.vision_model,
            fallback_model=self.fallback_model,
        )


@dataclass(frozen=True)
class JudgeOptions(ModelOptions):
    """A model with its calibration."""

    calibration: CalibrationFile = None
    no_calibration: NoCalibration = False

    def judge(self) -> "Judge":
        chosen = _path_or_off("calibration", self.calibration, self.no_calibration)
        return super().judge().using(calibration=chosen)


def at_most_one(values: list[T] | None, flag: str) -> T | None:
    """Of a repeated option Typer would keep the last, and the other inputs would go unjudged."""
    if values and len(values) > 1:
        raise ValueError(f"{flag} is given {len(values)} times. Give it once for each command.")
    return values[0] if values else None


def _path_or_off(name: str, path: Path | None, off: bool) -> Path | bool | None:
    if off and path is not None:
        raise ValueError(f"--{name} and --no-{name} contradict each other. Give one of them.")
    return False if off else path
