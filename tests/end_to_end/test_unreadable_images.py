"""An image that cannot be read is never taken for a stray file."""

import shutil

import pytest
from labels_support import UNIT, measure
from PIL import Image
from shapes_example import (
    IMAGES,
    MODEL,
    refusal,
)
from support import assert_refused


def test_a_logo_above_the_classes_is_a_stray_file(tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data")
    (data / "logo.svg").write_text("<svg/>")
    accuracy, said = measure(MODEL, data)
    assert (accuracy, "1 stray file" in said) == (1, True)


def test_misnamed_images_are_listed_together(tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data")
    for kind in ("BMP", "GIF"):
        Image.open(min((data / "star").iterdir())).save(data / "star" / f"{kind}.jpg", kind)
    assert_refused(refusal(tmp_path / "run", MODEL, data), "2 images", "star/BMP.jpg", "star/GIF.jpg")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.webp", "WEBP"),
        ("a.TIF", "TIFF"),
        ("a.gif", "GIF"),
        ("a", "BMP"),
        ("a.dat", "WEBP"),
        ("a.ico", "ICO"),
        ("a.jpg", "WEBP"),
        ("a.png", "BMP"),
        ("00.webp", "WEBP"),
    ],
)
def test_an_image_that_cannot_be_read_is_no_stray_file(name, kind, tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data")
    image = Image.open(min((data / "star").iterdir()))
    image.save(data / "star" / name, kind)
    assert_refused(refusal(tmp_path / "run", MODEL, data), f"star/{name}", "JPEG or PNG")


@pytest.mark.parametrize(("suffix", "count"), [(".webp", 60), (".CR2", 3)])
def test_originals_may_lie_beside_their_copies(suffix, count, tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data")
    for file in sorted(data.glob("*/*.png"))[:count]:
        Image.open(file).save(file.with_suffix(suffix), "TIFF")
    assert "60 of 60 images" in measure(MODEL, data, *UNIT)[1]
