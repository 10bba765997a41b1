import base64
import io
from dataclasses import dataclass

import pytest
from PIL import Image, ImageDraw

from localjudge import Judge
from localjudge.testing import ScriptedModel


@dataclass
class Drawn:
    pixels: Image.Image
    path: object

    @property
    def data(self):
        return self.path.read_bytes()

    @property
    def base64(self):
        return base64.b64encode(self.data).decode()

    @property
    def url(self):
        return f"data:image/png;base64,{self.base64}"


def _circle(colour, folder):
    pixels = Image.new("RGB", (240, 200), "white")
    ImageDraw.Draw(pixels).ellipse((40, 20, 200, 180), colour)
    pixels.save(path := folder / f"{colour}.png")
    return Drawn(pixels, path)


@pytest.fixture
def red(tmp_path):
    return _circle("red", tmp_path)


@pytest.fixture
def blue(tmp_path):
    return _circle("blue", tmp_path)


@pytest.fixture
def saved():
    def save(pixels, kind, **options):
        pixels.save(file := io.BytesIO(), kind, **options)
        return file.getvalue()

    return save


@pytest.fixture
def eyes():
    """A model that says yes if the middle of the last image is red."""

    def is_red(state, question):
        image = state.images[-1]
        return 0.9 if image.pixels().getpixel((120, 100)) == (255, 0, 0) else 0.1

    return ScriptedModel(default=is_red, name="eyes")


@pytest.fixture
def judge(eyes):
    return Judge(ScriptedModel(default=0.7, name="reader"), vision_model=eyes)
