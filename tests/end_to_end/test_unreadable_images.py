"""An image is read or named, and never taken for a stray file."""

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


def with_one_more(folder, name, kind):
    data = shutil.copytree(IMAGES, folder / "data")
    Image.open(min((data / "star").iterdir())).save(data / "star" / name, kind)
    return data


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind"),
    [("a", "BMP"), ("a.dat", "WEBP"), ("a.jpg", "GIF"), ("a.heic", "JPEG"), ("00.webp", "WEBP")],
)
def test_the_contents_decide_the_format(name, kind, tmp_path):
    assert "61 of 61 images" in measure(MODEL, with_one_more(tmp_path, name, kind), *UNIT)[1]


@pytest.mark.parametrize(("name", "kind"), [("a.ico", "ICO"), ("a.tga", "TGA"), ("a.NEF", "TIFF")])
def test_an_image_that_cannot_be_read_is_no_stray_file(name, kind, tmp_path):
    data = with_one_more(tmp_path, name, kind)
    assert_refused(refusal(tmp_path / "run", MODEL, data), f"star/{name}", "JPEG or PNG")


@pytest.mark.parametrize("kind", ["ICO", "TGA", "HEIC"])
def test_a_misnamed_image_of_another_format_is_not_taken_for_corrupt(kind, tmp_path):
    data = with_one_more(tmp_path, "a.jpg", "JPEG" if kind == "HEIC" else kind)
    if kind == "HEIC":
        (data / "star/a.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(100))
    assert_refused(refusal(tmp_path / "run", MODEL, data), "star/a.jpg", "JPEG or PNG")


def test_values_without_a_range_are_refused(tmp_path):
    Image.new("F", (32, 32), 0.5).save(tmp_path / "a.tif")
    assert_refused(refusal(tmp_path / "run", MODEL, tmp_path / "a.tif", *UNIT), "a.tif", "no fixed range")


@pytest.mark.parametrize(("suffix", "count"), [(".webp", 60), (".CR2", 3)])
def test_originals_may_lie_beside_their_copies(suffix, count, tmp_path):
    data = shutil.copytree(IMAGES, tmp_path / "data")
    for file in sorted(data.glob("*/*.png"))[:count]:
        Image.open(file).save(file.with_suffix(suffix), "TIFF")
    assert "60 of 60 images" in measure(MODEL, data, *UNIT)[1]
