"""Every form of data gives the same run, and bad data a clear error."""

import gzip
import json
import shutil
import struct
import zlib
from pathlib import Path

import duckdb
import numpy as np
import onnx
import pytest
import scipy.io
from PIL import Image, ImageOps
from shapes_example import (
    CLASSES,
    IMAGES,
    MODEL,
    NSGEN,
    edited,
    fuzz,
    lone_model,
    outcome,
    refusal,
    shapes,
    write_flat,
)
from support import assert_refused, model_of


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    summary = fuzz(tmp_path_factory.mktemp("clean") / "run", MODEL, IMAGES, *NSGEN)
    assert summary["seeds"] == 60
    assert len(summary["findings"]) > 5
    return outcome(summary)


def table(header, row, end="\n", encoding="utf-8"):
    def write(folder):
        rows = [row(name, label) for name, label in zip(write_flat(folder), shapes()[1], strict=True)]
        (folder / "labels.csv").write_bytes(end.join([*header, *reversed(rows), ""]).encode(encoding))
        return folder

    return write


def table_beside(folder):
    rows = [
        f"images/{name},{label}"
        for name, label in zip(write_flat(folder / "images"), shapes()[1], strict=True)
    ]
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "images"


def numbered_folders(folder):
    for number, name in enumerate(CLASSES):
        shutil.copytree(IMAGES / name, folder / str(number))
    for file in folder.glob("[02]/*.png"):
        file.rename(file.with_suffix(".PNG"))
    return folder


def metadata(folder):
    rows = [
        {"file_name": name, "label": int(y)} for name, y in zip(write_flat(folder), shapes()[1], strict=True)
    ]
    (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


def parquet(folder):
    names = write_flat(folder)
    duckdb.execute(
        f"COPY (SELECT unnest(?) AS file, unnest(?) AS label) TO '{folder}/labels.parquet'",
        [names, shapes()[1].tolist()],
    )
    return folder


def other_formats(folder):
    kinds = [".webp", ".TIF", ".bmp", ".ppm", ".pgm"]
    for number, file in enumerate(sorted(IMAGES.glob("*/*.png"))):
        (folder / file.parent.name).mkdir(exist_ok=True)
        Image.open(file).save(folder / file.relative_to(IMAGES).with_suffix(kinds[number % 5]), lossless=True)
    return folder


def parts(folder):
    shutil.copytree(IMAGES, folder / "seg_val")
    shutil.copytree(IMAGES / "star", folder / "seg_train" / "star")
    (folder / "checkpoints").mkdir()
    return folder


def idx(opener, suffix):
    def write(folder):
        for name, array in [("t10k-images-idx3-ubyte", shapes()[0]), ("t10k-labels-idx1-ubyte", shapes()[1])]:
            with opener(folder / (name + suffix), "wb") as file:
                file.write(struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape))
                file.write(array.astype("u1").tobytes())
        return folder

    return write


def cifar(name, label_bytes):
    def write(folder):
        pixels, labels = shapes()
        columns = [
            np.full((60, label_bytes - 1), 19),
            labels[:, None],
            pixels.transpose(0, 3, 1, 2).reshape(60, -1),
        ]
        np.hstack(columns).astype("u1").tofile(folder / name)
        return folder

    return write


def flowers(folder):
    pixels, labels = shapes()
    (folder / "jpg").mkdir()
    # The first is of the training part. The files' contents decide their format.
    for number, image in enumerate([pixels[-1], *pixels], 1):
        Image.fromarray(image).save(folder / "jpg" / f"image_{number:05}.jpg", "PNG")
    scipy.io.savemat(folder / "imagelabels.mat", {"labels": np.r_[0, labels] + 1.0}, do_compression=True)
    scipy.io.savemat(folder / "setid.mat", {"trnid": [1], "tstid": np.arange(2, 62, dtype="u2")})
    return folder


def npy(images, labels=lambda y: y):
    def write(folder):
        np.save(folder / "x_test.npy", images(shapes()[0]))
        np.save(folder / "y_test.npy", labels(shapes()[1]))
        return folder / "x_test.npy"

    return write


def npz(save, arrays):
    def write(folder):
        save(folder / "data.npz", **arrays(*shapes()))
        return folder / "data.npz"

    return write


FORMS = {
    "table": table(["file,label"], "{},{}".format),
    "table without a header": table([], "{},{}".format),
    "spreadsheet": table(["Labels of May;", ";", "File;Label"], '"{}";{},0'.format, "\r\n", "utf-8-sig"),
    "names in UTF-16": table(
        ["class\timage"], lambda n, y: f"{CLASSES[y].title()} \t{n.upper()}", "\r\n", "utf-16"
    ),
    "pandas": table([",id,width,target"], lambda n, y: f"7,{n[:-4]},32,{y}"),
    "one-hot table": table(
        [f"filename, {', '.join(CLASSES)}"], lambda n, y: f"{n},{','.join('00001000000'[4 - y : 9 - y])}"
    ),
    "json lines": metadata,
    "parquet": parquet,
    "table beside": table_beside,
    "other formats": other_formats,
    "numbered folders": numbered_folders,
    "parts": parts,
    "idx": idx(open, ""),
    "gzipped idx": idx(gzip.open, ".gz"),
    "cifar-10": cifar("test_batch.bin", 1),
    "cifar-100": cifar("test.bin", 2),
    "flowers": flowers,
    "npy": npy(lambda x: x),
    "npy of planes from 0 to 1": npy(lambda x: x.transpose(0, 3, 1, 2) / 255, lambda y: np.eye(5)[y]),
    "npy in Fortran order": npy(lambda x: np.asfortranarray(x.astype(">f4")), lambda y: np.array(CLASSES)[y]),
    "npz of Keras": npz(
        np.savez, lambda x, y: {"x_train": x[:3], "y_train": y[:3], "x_test": x, "y_test": y}
    ),
    "npz in camel case": npz(
        np.savez, lambda x, y: {"trainX": x[::-1], "trainY": y[::-1], "testX": x, "testY": y}
    ),
    "compressed npz": npz(np.savez_compressed, lambda x, y: {"labels": y[:, None], "images": x}),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_the_same_data_gives_the_same_run(form, clean, tmp_path):
    (tmp_path / "data").mkdir()
    assert outcome(fuzz(tmp_path / "run", MODEL, FORMS[form](tmp_path / "data"), *NSGEN)) == clean


def test_without_a_list_of_classes_folders_are_taken_in_order(clean, tmp_path):
    summary = fuzz(tmp_path / "run", lone_model(tmp_path), shutil.copytree(IMAGES, tmp_path / "data"), *NSGEN)
    assert outcome(summary) == clean
    assert "alphabetical" in summary["said"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "numbered.txt",
            "\n".join(f"{number} {name}" for number, name in reversed(list(enumerate(CLASSES)))),
        ),
        (
            "table.csv",
            "id;name\r\n" + "\r\n".join(f"{number};{name}" for number, name in enumerate(CLASSES, 1)),
        ),
        ("by-name.json", json.dumps({name: number for number, name in enumerate(CLASSES)})),
        ("config.json", json.dumps({"id2label": dict(enumerate(CLASSES))})),
    ],
)
def test_each_form_of_a_list_of_classes(name, text, clean, tmp_path):
    (tmp_path / name).write_text(text)
    assert outcome(fuzz(tmp_path / "run", MODEL, IMAGES, "--classes", tmp_path / name, *NSGEN)) == clean


def test_a_list_that_was_named_must_explain_the_labels(tmp_path):
    (tmp_path / "other.txt").write_text("a\nb\nc\nd\ne\n")
    assert_refused(refusal(tmp_path / "run", MODEL, IMAGES, "--classes", tmp_path / "other.txt"), "'circle'")


def test_a_folder_that_is_named_after_a_class_holds_that_class(tmp_path):
    summary = fuzz(tmp_path / "run", MODEL, IMAGES / "cross")
    assert (summary["accuracy"], summary["preprocessing"]["preset"]) == (1, "unit")


def test_an_order_of_channels_is_kept_while_the_scaling_is_found(tmp_path):
    assert fuzz(tmp_path / "run", MODEL, IMAGES, "--channels", "bgr")["preprocessing"]["channels"] == "BGR"


def test_without_labels_the_prediction_is_the_label(clean, tmp_path):
    write_flat(tmp_path / "data")
    summary = fuzz(tmp_path / "run", MODEL, tmp_path / "data", "--preprocess", "unit", *NSGEN)
    assert outcome(summary) == (60, None, clean[2])


def test_images_are_read_as_pillow_reads_them(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    picture = Image.fromarray(shapes()[0][14])
    grey = picture.convert("L")
    expected = {}

    def save(name, image, shown=None, **options):
        image.save(folder / name, **options)
        expected[name] = np.array(
            (shown or ImageOps.exif_transpose(Image.open(folder / name))).convert("RGB")
        )

    save("grey.png", grey)
    save("grey.JPG", grey)
    save("palette.png", picture.quantize(16))
    save("deep.png", Image.fromarray(np.array(grey).astype("u2") * 257), grey)
    save("cmyk.Jpeg", picture.convert("CMYK"))
    save("progressive.jpg", picture, progressive=True)
    veiled = picture.copy()
    veiled.putalpha(230)
    save("alpha.png", veiled)
    save("keyed.png", picture.quantize(16), transparency=0)
    save("first-frame.gif", picture, save_all=True, append_images=[grey])
    save("deep.tif", Image.fromarray(np.array(grey).astype(">u2") * 257), grey)
    save("damaged-exif.png", picture, picture, exif=b"Exif\0\0damaged")
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[274] = orientation
        save(f"turned{orientation}.{'jpg' if orientation % 3 else 'png'}", picture, exif=exif)
    save("turned.webp", picture, exif=exif)
    save("turned.tif", picture, picture.rotate(90), exif=exif)
    (folder / "notes.txt").write_text("stray")
    (folder / "._grey.png").write_text("stray")
    (folder / "cut.jpg").write_bytes((folder / "turned2.jpg").read_bytes()[:-90])
    (folder / "cut.png").write_bytes((folder / "grey.png").read_bytes()[:80])
    (folder / "empty.png").touch()

    summary = fuzz(
        tmp_path / "run", MODEL, folder, "--method", "pgd", "--set", "linf=100", "--preprocess", "unit"
    )
    seen = {
        json.loads((Path(each["path"]) / "finding.json").read_text())["source"]: Path(each["path"])
        / "seed.png"
        for each in summary["findings"]
    }
    assert seen.keys() == expected.keys()
    for name, file in seen.items():
        assert np.abs(np.array(Image.open(file)).astype(int) - expected[name]).max() <= 1, name
    assert "2 stray files" in summary["said"]
    assert all(f"corrupt image {name}" in summary["said"] for name in ("cut.jpg", "cut.png", "empty.png"))


def test_larger_images_are_resized_and_cropped_as_hugging_face_says(tmp_path):
    model = lone_model(tmp_path)
    config = {"size": {"shortest_edge": 40}, "crop_size": 32, "do_normalize": False, "resample": 3}
    (model.parent / "preprocessor_config.json").write_text(json.dumps(config))
    large = Image.fromarray(shapes()[0][0]).resize((150, 100))
    large.save(tmp_path / "large.png")
    summary = fuzz(tmp_path / "run", model, tmp_path / "large.png", "--method", "pgd", "--set", "linf=100")
    expected = np.array(large.resize((60, 40), Image.Resampling.BICUBIC))[4:36, 14:46]
    seed = np.load(Path(summary["findings"][0]["path"]) / "seed.npy")
    assert np.abs(seed[0].transpose(1, 2, 0) * 255 - expected).max() < 1.01
    assert "from preprocessor_config.json" in summary["said"]


@pytest.fixture
def wants_raw_pixels(tmp_path):
    scale = "c = Constant<value_float = 255.0>() pixels = Div(x, c)"
    return edited(tmp_path / "raw.onnx", scale, inputs="float[N,3,32,32] x")


def test_preprocessing_is_found_from_the_labels(wants_raw_pixels, tmp_path):
    summary = fuzz(tmp_path / "run", wants_raw_pixels, IMAGES, *NSGEN)
    assert (summary["accuracy"], summary["preprocessing"]["preset"]) == (1, "raw")
    assert summary["said"].startswith("Clean accuracy: 100.0%")
    assert "the preset raw, chosen" in summary["said"]


def test_wrong_preprocessing_gets_a_warning_and_flags_overrule_a_file(wants_raw_pixels, tmp_path):
    (tmp_path / "preprocessing.json").write_text('{"Divide_By": 255}')
    assert "--preprocess raw gives" in fuzz(tmp_path / "wrong", wants_raw_pixels, IMAGES)["said"]
    assert "Warning" not in fuzz(tmp_path / "right", wants_raw_pixels, IMAGES, "--divide-by", 1)["said"]


def huge_png(folder):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 50000, 40000, 8, 2, 0, 0, 0))
    (folder / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    return folder


def only(name, contents):
    def write(folder):
        (folder / name).write_bytes(contents)
        return folder

    return write


BAD_DATA = {
    "empty folder": (lambda folder: folder, "is empty"),
    "missing": (lambda folder: folder / "absent", "No such file"),
    "no images": (only("notes.txt", b"words"), "holds no images"),
    "all corrupt": (only("a.png", b"words"), "a.png"),
    "huge image": (huge_png, "50000 by 40000"),
    "label too high": (table([], lambda n, y: f"{n},{y + 1}"), "label 5 is outside"),
    "negative label": (table([], lambda n, y: f"{n},{y - 1}"), "label -1 is outside"),
    "unknown name": (table([], lambda n, y: f"{n},{[*CLASSES[:4], 'moon'][y]}"), "'moon' is outside"),
    "two labels": (table(["picture 00.png,3"], "{},{}".format), "two labels"),
    "ambiguous columns": (table([], lambda n, y: f"{n},{y},{y}"), "--label-column"),
    "a name and an unrelated number": (table([], lambda n, y: f"{n},{CLASSES[y]},{n[-5]}"), "--label-column"),
    "table of other images": (table([], lambda n, y: f"other{y}.png,{y}"), "no row names an image"),
    "cut cifar": (only("test_batch.bin", bytes(5000)), "truncated"),
    "cut idx": (only("images-idx3-ubyte", struct.pack(">HBBIII", 0, 8, 3, 9, 32, 32)), "truncated"),
    "too few labels": (npy(lambda x: x, lambda y: y[:-1]), "59 labels for 60 images"),
    "normalised": (npy(lambda x: x / 50 - 2), "no pixels"),
    "pickled": (npy(lambda x: np.array([None, x], dtype=object)), "pickled"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", BAD_DATA)
def test_bad_data_is_refused_by_its_cause(case, tmp_path):
    write, cause = BAD_DATA[case]
    (tmp_path / "data").mkdir()
    assert_refused(refusal(tmp_path / "run", MODEL, write(tmp_path / "data")), cause)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (
            "g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Relu(x) }",
            "no output has one score for each class",
        ),
        ("g (int64[1,4,4] x) => (int64[1,4,4] y) { y = Abs(x) }", "int64[1, 4, 4]"),
        ("g (float[1,3,8,8] x, float[1] z) => (float[1] y) { y = Abs(z) }", "2 inputs"),
        ("g (float[1,7,8,8] x) => (float[1,448] y) { y = Flatten(x) }", "no grey or RGB image"),
    ],
)
def test_a_model_that_is_no_classifier_is_refused(graph, cause, tmp_path):
    onnx.save(model_of(graph), tmp_path / "model.onnx")
    assert_refused(refusal(tmp_path / "run", tmp_path / "model.onnx", IMAGES), "classifier", cause)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--criterion", "ncc"], "no such criterion"),
        (["--method", "luck"], "no such method"),
        (["--method", "deepxplore"], "--against"),
        (["--set", "treshold=1"], "no such key"),
        (["--preprocess", "sepia"], "no such file or preset"),
        (["--mean", "1,2"], "2 values"),
        (["--std", "0"], "above 0"),
        (["--method", "pgd", "--criterion", "nc"], "--criterion has no effect"),
        (["--synonyms", MODEL], "for texts"),
        (["--phrases", MODEL], "for --criterion lg"),
        (["--label-column", "kind"], "for a table"),
        (["--size", "64x64"], "fixed as 32\u00d732"),
        (["--layout", "nhwc"], "fixed as 32\u00d732"),
        (["--device", "tpu"], "cpu, cuda"),
        (["--device", "cuda"], "has no CUDA"),
    ],
)
def test_bad_options_are_refused(options, cause, tmp_path):
    assert_refused(refusal(tmp_path / "run", MODEL, IMAGES, *options), cause)


def test_a_key_that_the_set_up_did_not_read_is_refused(tmp_path):
    result = refusal(tmp_path / "run", MODEL, IMAGES, "--set", "linf=3")
    assert (result.returncode, "linf has no effect" in result.stderr.splitlines()[-1]) == (2, True)
