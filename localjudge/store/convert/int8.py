"""A built-in T5 with its adapter, to the file that ONNX Runtime runs."""

from collections.abc import Mapping
from pathlib import Path

from localjudge.engine.onnx_t5 import graphs
from localjudge.store.convert.checkpoint import Adapter, Checkpoint, Weights
from localjudge.store.progress import progress


class Int8Conversion:
    """``files`` maps file names to their paths. They are pinned, so their form is known."""

    def __init__(self, files: Mapping[str, Path], adapter: Path | None) -> None:
        self._checkpoint = checkpoint = Checkpoint(files)
        shapes = {name: tensor.shape for name, tensor in checkpoint.tensors.items()}
        self._adapter = Adapter(adapter, shapes) if adapter else None
        self.size = sum(path.stat().st_size for path in files.values()) * 3 // 10
        """An upper bound, in bytes."""

    def write(self, target: Path) -> None:
        """Write the file, which must keep its name."""
        checkpoint = self._checkpoint
        with progress("Converting", self.size) as report:

            def read(name: str) -> Weights:
                report(target.stat().st_size)
                weights = checkpoint.tensors[name].read()
                return self._adapter.merge(name, weights) if self._adapter else weights

            graphs.write(target, target.name, checkpoint.config, checkpoint.tokenizer, read)
            report(self.size)
