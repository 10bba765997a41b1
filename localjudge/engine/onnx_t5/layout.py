"""Tell whether a converted file fits this engine: its graphs and the code that feeds them must."""

import json
from typing import Any
from zipfile import ZipFile

from localjudge.values.errors import ModelError

LAYOUT = 2
"""Users keep converted files and their bundles, so a later layout needs a migration from this."""


def described(archive: ZipFile, origin: object) -> dict[str, Any]:
    """The configuration and the tables of a file of this layout. An error names ``origin``."""
    description: dict[str, Any] = json.loads(archive.read("model.json"))
    if description.get("layout") != LAYOUT:
        raise ModelError(
            f"{origin} holds a model that another release of localjudge converted. Use that "
            "release, or pull the model with this one."
        )
    return description
