"""An image is what a person would see, in whatever form it comes."""

import socket

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from localjudge import JudgeError
from localjudge.readout.vision.tiles import grid
from localjudge.values.images import MAX_IMAGES, read_images
from localjudge.values.state import make_state


def one(item):
    (image,) = read_images(item)
    return image


def test_an_image_is_known_by_its_pixels(red, blue, saved):
    webp = saved(red.pixels, "WEBP", lossless=True)
    forms = [red.path, str(red.path), red.data, red.url, red.pixels, webp]
    assert len(set(read_images(forms))) == 1
    assert one(red.path) != one(blue.path)


def test_a_phone_photo_is_turned_upright(red, saved):
    ImageDraw.Draw(red.pixels).rectangle((0, 0, 30, 30), "black")
    (exif := Image.Exif())[0x0112] = 6
    image = one(saved(red.pixels.transpose(Image.ROTATE_90), "JPEG", exif=exif))
    for seen in (image.pixels(), one(image.data_url()).pixels()):
        assert seen.size == (240, 200)
        assert max(seen.getpixel((10, 10))) < 20


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "seen"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), "WEBP", (255, 127, 127)),
        ("LA", (0, 0), "PNG", (255, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("L", 90, "JPEG", (90, 90, 90)),
        ("I;16", 32768, "PNG", (127, 127, 127)),
        ("1", 1, "TIFF", (255, 255, 255)),
    ],
)
def test_each_mode_has_the_colour_that_a_person_sees(saved, mode, colour, kind, seen):
    image = one(saved(Image.new(mode, (20, 20), colour), kind))
    assert image.pixels().getpixel((5, 5)) == pytest.approx(seen, abs=4)


def test_white_on_nothing_stays_visible():
    ImageDraw.Draw(logo := Image.new("RGBA", (20, 20))).rectangle((5, 5, 15, 15), "white")
    assert one(logo).pixels().convert("L").getextrema() == (0, 255)


def test_what_cannot_be_read_is_refused_before_any_model(
    judge, eyes, red, blue, saved, monkeypatch
):
    monkeypatch.setattr(socket, "socket", None)
    for item, cause in [
        (red.data[:200], "damaged"),
        (b"", "damaged"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "JPEG, PNG"),
        ("data:image/png;base64,*", "base64"),
        ("https://example.invalid/cat.png", "never fetches"),
        (saved(Image.new("1", (8001, 8000)), "PNG"), "64,000,000 pixels"),
        (saved(Image.new("1", (20000, 20000)), "PNG"), "64,000,000 pixels"),
        (saved(red.pixels, "GIF", save_all=True, append_images=[blue.pixels]), "frames"),
        ([red.data] * (MAX_IMAGES + 1), "over 32 images"),
    ]:
        with pytest.raises(JudgeError, match=cause):
            judge.evaluate(None, "is red", images=item)
    with pytest.raises(ValueError, match=r"absent\.png"):
        judge.evaluate(None, "is red", images=red.path.with_name("absent.png"))
    with pytest.raises(TypeError, match="Image 2"):
        judge.evaluate(None, "is red", images=[red.path, None])
    assert not eyes.calls


def test_a_state_with_images_is_read_back_from_its_data(red, blue):
    given = [{"role": "user", "content": [{"type": "image_url", "image_url": red.url}]}]
    state = make_state("Hi", given, images=[blue.path, blue.path])
    assert state.images == read_images([red.path, blue.path, blue.path])
    assert make_state(**state.to_dict()) == state


def page(size, letters):
    draw = ImageDraw.Draw(sheet := Image.new("RGB", size, "white"))
    for y in range(0, size[1], 2 * letters):
        draw.text(
            (9, y), "Invoice total 1,234.50 due " * 12, "black", ImageFont.load_default(letters)
        )
    return one(sheet)


def test_tiles_follow_the_size_of_the_print():
    noise = np.random.default_rng(0).integers(0, 255, (150, 200, 3), np.uint8)
    photo = one(Image.fromarray(noise).resize((2000, 1500), Image.BICUBIC))
    assert grid(photo, 1, reading=False) == (1, 1, True)
    assert grid(photo, 1, reading=True) == (2, 2, True)
    assert grid(page((2000, 1500), 40), 1, reading=False) == (2, 2, True)
    assert grid(small := page((2000, 1500), 12), 1, reading=False) == (4, 3, True)
    assert grid(small, 16, reading=False) == (1, 1, False)
