"""Files as people save them give the clean result, or a message that names the cause."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal, assert_series_equal
from PIL import Image

import fftutorial as ff

CLEAN = """\
kind,home,length,mass
Adélie,north,39.1,3750
Gentoo,south,46.5,950
Adélie,north,,3200
Gentoo,,50.2,5700
Gentoo,north,45.3,4400
"""
SEMICOLONS = CLEAN.replace(",", ";")
POINTS_FOR_THOUSANDS = re.sub(r"(\d)(\d{3})", r"\1.\2", SEMICOLONS)


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "table.csv").write_bytes(data)
        return tmp_path / "table.csv"

    return saved


def assert_clean(x, y):
    clean = {
        "home": ["north", "south", "north", np.nan, "north"],
        "length": [39.1, 46.5, np.nan, 50.2, 45.3],
        "mass": [3750, 950, 3200, 5700, 4400],
    }
    assert_frame_equal(x, pd.DataFrame(clean))
    assert_series_equal(y, pd.Series(["Adélie", "Gentoo"] * 2 + ["Gentoo"], name="kind"))


HARMLESS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and Windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "spaces around the commas": CLEAN.replace(",", " , "),
    "a stray space in a label": CLEAN.replace("Gentoo", "Gentoo\xa0", 1),
    "a separate accent": CLEAN.replace("é", "e\u0301", 1),
    "marked gaps": CLEAN.replace(",,3", ",?,3").replace(",,", ",N/A,"),
    "blank rows": CLEAN.replace("950\n", "950\n\n,,,\n  \n") + ",,,\n\n",
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "a capital in the label's name": CLEAN.replace("kind", "Kind"),
    "the names again": CLEAN.replace("950\n", "950\nkind,home,length,mass\n"),
    "row numbers": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("form", HARMLESS)
def test_a_harmless_difference_gives_the_clean_table(saved, form):
    assert_clean(*ff.read_table(saved(HARMLESS[form]), "kind"))


@pytest.mark.parametrize(
    ("content", "cause", "remedy"),
    [
        (SEMICOLONS.replace(".", ","), "'length'.* '39,1'", {"decimal": ","}),
        (CLEAN.replace("3750", '"3,750"'), "'mass'.* '3,750'", {"thousands": ","}),
        (SEMICOLONS.replace("3750", "3 750"), "'mass'.* '3 750'", {"thousands": " "}),
        (POINTS_FOR_THOUSANDS, "'mass'.* '3.750'", None),
        (
            re.sub(r"\.(\d;)", r",\1", POINTS_FOR_THOUSANDS),
            "'length'.* '39,1'",
            {"decimal": ",", "thousands": "."},
        ),
        (CLEAN.replace(",,3", ",lost,3"), "'length'.* row 3 has 'lost'", {"gaps": ["lost"]}),
        (CLEAN.replace("0\n", "0 g\n"), "'mass'.* '3750 g'", None),
        (CLEAN.replace("0\n", "0%\n"), "'mass'.* '3750%'", None),
        (CLEAN.replace("950", "inf"), "'mass'.* 'inf'", None),
        ("kind;mass\na;950\nb;3.751\n", "'mass'.* '3.751'", None),
        ("\n" + CLEAN, "blank first line", {"skiprows": 1}),
        ("My birds\n" + CLEAN, "title", {"skiprows": 1}),
        ("My birds,,,\n" + CLEAN, "title", {"skiprows": 1}),
        (CLEAN + "Total,,181.1,18000\n", "'Total', looks like a total", {"skipfooter": 1}),
        (CLEAN + "Counted in May\n", "row 6 has fewer cells", {"skipfooter": 1}),
        (CLEAN + "Counted in May,,,\n", "a total or a note", {"skipfooter": 1}),
        (CLEAN + ",north,1.5,2\n", "'kind' has a gap in data row 6", {"skip_unlabelled": True}),
        (CLEAN.encode("cp1252"), "UTF-8", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "UTF-8", {"encoding": "utf-16"}),
        (CLEAN.replace("39.1", "39,1"), "line 2", None),
        (CLEAN.replace("kind", "sort"), "no one column is named 'kind'.*'sort'", None),
        (CLEAN.replace("length", "mass"), "a name of its own", None),
        (CLEAN.replace("Gentoo", "gentoo.", 1), r"'gentoo\.', 'Gentoo'", None),
        (CLEAN.replace("south", "North"), "'home' has .'north', 'North'", None),
        (CLEAN.splitlines()[0], "rows of data", None),
        ("", "empty", None),
    ],
)
def test_what_could_be_misread_is_named_and_the_remedy_works(saved, content, cause, remedy):
    with pytest.raises(ValueError, match=rf"table\.csv: .*{cause}"):
        ff.read_table(saved(content), "kind")
    if remedy:
        assert_clean(*ff.read_table(saved(content), "kind", **remedy))


@pytest.mark.parametrize("marks", [{"thousands": ","}, {"decimal": ","}])
def test_the_wrong_remedy_is_refused_too(saved, marks):
    with pytest.raises(ValueError, match="'length' holds numbers"):
        ff.read_table(saved(SEMICOLONS.replace("39.1", "39,1")), "kind", **marks)


def test_words_are_taken_as_written(saved):
    path = saved("area,code,deck\nNA,007,1st\nEU,7,2nd\nna,,1st\n")
    x, y = ff.read_table(path, "area", words=["Area", "code"])
    assert y.tolist() == ["NA", "EU", "na"]
    assert x.fillna("gap").to_numpy().tolist() == [["007", "1st"], ["7", "2nd"], ["gap", "1st"]]


def test_whole_labels_stay_whole_when_rows_are_skipped(saved):
    _, y = ff.read_table(saved("y,a\n1,2\n,3\n0,4\n"), "y", skip_unlabelled=True)
    assert y.tolist() == [1, 0] and y.dtype == np.int64


def test_new_rows_are_read_like_the_old(saved):
    x, _ = ff.read_table(saved(CLEAN), "kind")
    new = ff.read_features(saved("Mass;note;length;home\n4000;shy;?;7\n"), like=x)
    assert_frame_equal(new, pd.DataFrame({"home": ["7"], "length": [np.nan], "mass": [4000]}))
    for content, cause in {
        "home,length,mass\nnorth,long,1\n": "'length' holds numbers",
        "home,length,mass\nNorth,1,1\n": "'north', 'North'",
        "home,length\nnorth,1\n": "named 'mass'",
    }.items():
        with pytest.raises(ValueError, match=cause):
            ff.read_features(saved(content), like=x)


def bar():
    """A white picture, wider than it is tall, with a black bar down the left."""
    picture = Image.new("L", (48, 32), 255)
    picture.paste(0, (0, 0, 12, 32))
    return picture


def ink_on_nothing(colour):
    picture = Image.new("RGBA", bar().size, colour)
    picture.putalpha(bar().point(lambda value: 255 - value))
    return picture


def turned():
    exif = Image.Exif()
    exif[274] = 6  # the camera was on its side
    return bar().rotate(90, expand=True), {"exif": exif, "quality": 95}


PICTURES = {
    "plain.PNG": (bar(), {}),
    "palette.gif": (bar(), {}),
    "one-bit.bmp": (bar().convert("1"), {}),
    "print.tiff": (bar().convert("CMYK"), {}),
    "phone.jpg": turned(),
    "transparent.png": (ink_on_nothing("black"), {}),
    "sixteen-bit.png": (Image.fromarray(np.array(bar()).astype("uint16") * 250 + 1000), {}),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_reads_as_it_looks(tmp_path, name):
    picture, options = PICTURES[name]
    picture.save(tmp_path / name, **options)
    image = ff.read_picture(tmp_path / name, (16, 24))
    assert image.shape == (3, 16, 24) and image.max() <= 1
    assert image[..., :5].max() < 0.05 and image[..., 7:].min() > 0.95


@pytest.fixture
def folder(tmp_path):
    for name in "cat/2024", "dog", ".ipynb_checkpoints", "cat/.ipynb_checkpoints", "__MACOSX":
        (tmp_path / "pets" / name).mkdir(parents=True)
        bar().save(tmp_path / "pets" / name / "old.png")
    Image.new("RGB", (5, 5), "red").save(tmp_path / "pets/cat/red.png")
    for name in "README.txt", ".DS_Store", "dog/Thumbs.db", "dog/._old.png":
        (tmp_path / "pets" / name).write_bytes(b"\0\5")
    return tmp_path / "pets"


def test_folders_are_classes_and_clutter_is_ignored(folder):
    images, labels, classes = ff.read_pictures(folder, 8)
    assert classes == ["cat", "dog"] and labels.tolist() == [0, 0, 1]
    assert images[1].mean((1, 2)).tolist() == [1, 0, 0]
    assert torch.equal(images[2], ff.read_picture(folder / "dog/old.png", 8))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("dog/a.heic", lambda path: path.write_bytes(b"\0\0"), r"a\.heic: it cannot be read"),
        (
            "dog/cut.png",
            lambda path: path.write_bytes(path.with_stem("old").read_bytes()[:60]),
            r"cut\.png: it cannot be read",
        ),
        ("dog/chalk.png", ink_on_nothing("white").save, r"chalk\.png: .*invisible on white"),
        ("dog/scan.tiff", bar().convert("F").save, r"scan\.tiff: its 32-bit"),
        ("loose.png", bar().save, r"loose\.png is in no class"),
        ("train/cat", lambda path: path.mkdir(parents=True), "no pictures directly in 'train'"),
    ],
)
def test_a_picture_that_would_be_lost_is_named(folder, name, make, cause):
    make(folder / name)
    with pytest.raises(ValueError, match=cause):
        ff.read_pictures(folder, 8)


def test_white_ink_shows_on_another_background(tmp_path):
    ink_on_nothing("white").save(tmp_path / "chalk.png")
    image = ff.read_picture(tmp_path / "chalk.png", 16, background="black")
    assert image[..., :3].min() == 1 and image[..., 5:].max() == 0


@pytest.mark.parametrize("size", [0, 8.5, (8, 8, 3)])
def test_a_bad_size_is_refused(folder, size):
    with pytest.raises(ValueError, match="size must be"):
        ff.read_pictures(folder, size)


def test_a_tilde_is_the_home_folder(saved, folder, tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    saved(CLEAN)
    assert_clean(*ff.read_table("~/table.csv", "kind"))
    images, *_ = ff.read_pictures("~/pets", 8)
    assert torch.equal(images[1], ff.read_picture("~/pets/cat/red.png", 8))
