"""Finding ids depend on pixels, so those that Pillow alone would give otherwise are pinned here."""

import struct
import zlib

import numpy as np
import pytest
from jostle.workers.images import answer
from PIL import Image


def decoded(path):
    header, (pixels,) = answer({"decode": True}, [bytes(path)])
    return np.frombuffer(pixels, "u1").reshape(header["shape"])


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize(("colour_type", "channels", "kept"), [(0, 1, 1), (2, 3, 3), (4, 2, 1), (6, 4, 3)])
def test_sixteen_bits_are_rounded_to_the_nearest_byte(colour_type, channels, kept, tmp_path):
    values = np.random.default_rng(0).integers(0, 65536, (9, 50, channels))
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 50, 9, 16, colour_type, 0, 0, 0))
    file = tmp_path / "deep.png"
    file.write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    )
    assert np.array_equal(decoded(file), np.rint(values[..., :kept] / 257))


@pytest.mark.parametrize("suffix", ["pgm", "tif"])
def test_sixteen_bits_are_rounded_in_other_formats_too(suffix, tmp_path):
    values = np.arange(65536, dtype="u2").reshape(256, 256)
    Image.fromarray(values).save(file := tmp_path / f"deep.{suffix}")
    assert np.array_equal(decoded(file)[..., 0], np.rint(values / 257))


def test_only_exif_data_turns_an_image(tmp_path):
    Image.new("RGB", (5, 2)).save(tmp_path / "a.jpg", xmp=b'<a tiff:Orientation="6"/>')
    assert decoded(tmp_path / "a.jpg").shape == (2, 5, 3)


def test_cmyk_without_adobes_mark_holds_ink(tmp_path):
    file = tmp_path / "a.jpg"
    Image.new("CMYK", (8, 8), (255, 255, 255, 255)).save(file)
    assert decoded(file).max() == 0
    file.write_bytes(file.read_bytes().replace(b"Adobe", b"Other"))
    assert decoded(file).min() == 255
