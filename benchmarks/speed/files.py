"""The model files that the figures need. Each is made once, and kept."""

from pathlib import Path

from benchmarks.speed.timing import apart
from localjudge.store import builtin_folder, resolve
from localjudge.store.install import INT8
from localjudge.store.records import read_pins


def install(model: str) -> None:
    """Install one of our models, unless it is there."""
    if not resolve(model).installed():
        apart(_install, model)


def _install(model: str) -> None:
    resolve(model).path()


def checkpoint(model: str) -> Path:
    """The folder, in Hugging Face's cache, of the weights that a built-in model starts from."""
    from huggingface_hub import hf_hub_download

    source = read_pins(model).source
    files = [hf_hub_download(source.repo, name, revision=source.revision) for name in source.files]
    return Path(files[0]).parent


def runs_in_onnx(model: str) -> bool:
    """Whether ONNX Runtime runs this built-in model. Otherwise llama.cpp does."""
    return read_pins(model).quantization == INT8


def adapter(model: str) -> Path | None:
    """The file of a built-in model's adapter, if it has one."""
    pin = read_pins(model).adapter
    return pin and builtin_folder(model) / pin.file


def folder(model: str, work: Path) -> Path:
    """A place for what is made from these very weights."""
    return work / f"{model}-{resolve(model).identity()[:12]}"


def ctranslate2_folder(model: str, work: Path) -> Path:
    """A built-in T5 with its adapter merged, in CTranslate2's format with int8 weights."""
    target = folder(model, work) / "ctranslate2"
    if not target.exists():
        apart(_convert_for_ctranslate2, model, target)
    return target


def _convert_for_ctranslate2(model: str, target: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    from localjudge.store.convert.checkpoint import Adapter

    class Merging(TransformersConverter):
        def load_model(self, *arguments, **options):
            loaded = super().load_model(*arguments, **options, use_kernels=False).float()
            if path := adapter(model):
                weights = {name: own.detach().numpy() for name, own in loaded.named_parameters()}
                changes = Adapter(path, {name: own.shape for name, own in weights.items()})
                for name, own in weights.items():
                    own[...] = changes.merge(name, own)
            return loaded

    draft = target.with_suffix(".partial")
    converter = Merging(str(checkpoint(model)), copy_files=["tokenizer.json"])
    converter.convert(str(draft), quantization="int8", force=True)
    draft.rename(target)
