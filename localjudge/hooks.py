"""Where observers and a test runner take hold of every judge in the process.

pytest imports this module in every project, so it imports nothing of the package.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType
from typing import Any

project_folder: ContextVar[Path | None] = ContextVar("project_folder", default=None)
"""Where a new judge starts to look for ``pyproject.toml``, if not in the working directory."""

listeners: list[Callable[[Any], object]] = []
"""They hear each event of every judge and check, and each ``Pending`` as it is begun.

It is no context variable: what a test judges must be heard from the threads that it starts, too.
"""


class Pending(ABC):
    """What a test begins and must bring to its end, or it would pass with something unjudged."""

    @abstractmethod
    def _loose_end(self) -> str | None:
        """What has been left undone, and how to do it."""


def loose_end(pending: Pending) -> str | None:
    """For a test runner to ask when a test ends. It is no method of what users hold."""
    return pending._loose_end()


class Hooks:
    """The hooks of a process in which nobody is watching. Each may be called from any thread."""

    defaults: Mapping[str, object] = MappingProxyType({})
    """Settings that rank below a judge's arguments, and above the environment."""

    def model(self, spec: Any, opened: Callable[[], Any]) -> Any:
        """The model that answers for ``spec``. ``opened`` gives the real one."""
        return opened()


current = Hooks()
