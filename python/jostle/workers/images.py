"""Decodes images with Pillow, which most models' training data went through. A request's blob is the path."""

import contextlib
import os
import re

from PIL import Image, ImageChops, ImageMath, ImageOps, PngImagePlugin, UnidentifiedImageError

from .protocol import Header, Message, serve

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM"]
# How HEIC, JPEG XL and SVG files start.
UNKNOWN_TO_PILLOW = re.compile(rb"....(ftyp|JXL )|\xff\x0a|<svg", re.DOTALL)
MOST_PIXELS = 1 << 26
# Pillow keeps only the high byte of a PNG file's 16-bit colours. These layouts give the low one.
LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L", "LA;16B": "ARGB"}


class RefusedError(Exception):
    """The image is sound, but of no use."""


def nearest_bytes(deep: Image.Image) -> Image.Image:
    return deep.convert("I").point(lambda value: value / 257 + 0.5).convert("L")


def deep_colours(high: Image.Image, path: str) -> Image.Image:
    with Image.open(path) as low:
        (tile,) = low.tile
        low.tile = [tile._replace(args=LOW_BYTES[str(tile.args)])]
        bands = [
            nearest_bytes(ImageMath.lambda_eval(lambda of: of["high"] * 256 + of["low"], high=one, low=other))
            for one, other in zip(high.split()[:3], low.split()[:3], strict=True)
        ]
    return bands[0] if tile.args == "LA;16B" else Image.merge("RGB", bands)


def pixels_of(image: Image.Image, path: str) -> Image.Image:
    """Grey or RGB, of 8 bits."""
    if image.width * image.height > MOST_PIXELS:
        raise RefusedError(
            f"an image of {image.width} by {image.height} pixels is past the limit of {MOST_PIXELS} pixels"
        )
    if image.mode.startswith("I;16") or (image.format, image.mode) == ("PPM", "I"):
        return nearest_bytes(image)
    if image.mode in ("I", "F"):
        raise RefusedError("its values have no fixed range; convert it to 8 bits")
    if isinstance(image, PngImagePlugin.PngImageFile) and image.tile[0].args in LOW_BYTES:
        return deep_colours(image, path)
    # Pillow takes every CMYK JPEG file for one of Adobe's, which hold how much light each ink lets through.
    if image.format == "JPEG" and image.mode == "CMYK" and "adobe" not in image.info:
        image = ImageChops.invert(image)
    return image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")


def decode(image: Image.Image, path: str) -> Message:
    pixels = pixels_of(image, path)
    # Viewers turn an image by its EXIF data alone, and show it all the same if that is damaged.
    pixels.info = {"exif": image.info.get("exif", b"")}
    with contextlib.suppress(Exception):
        ImageOps.exif_transpose(pixels, in_place=True)
    shape = [pixels.height, pixels.width, len(pixels.mode)]
    return {"shape": shape, "is_fitted": image.info.get("Software") == "Jostle"}, [pixels.tobytes()]


def is_other_format(path: str) -> bool:
    with open(path, "rb") as file, contextlib.suppress(Exception):
        return bool(UNKNOWN_TO_PILLOW.match(file.read(8)) or Image.open(file))
    return False


def answer(header: Header, blobs: list[bytes]) -> Message:
    path = os.fsdecode(blobs[0])
    try:
        with Image.open(path, formats=FORMATS) as image:
            return decode(image, path) if header["decode"] else ({"format": image.format}, [])
    except RefusedError as error:
        return {"refused": str(error)}, []
    except UnidentifiedImageError:
        if header["decode"] and is_other_format(path):
            return {"refused": "it is an image of another format than its name says; make it JPEG or PNG"}, []
        return {"corrupt": f"its start is damaged, or it is none of {', '.join(FORMATS)}"}, []
    except Exception as error:  # Pillow raises many kinds for a damaged file.
        return {"corrupt": str(error)}, []


if __name__ == "__main__":
    Image.MAX_IMAGE_PIXELS = None
    # Colour profiles and editors' histories may be large.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    serve({}, answer)
