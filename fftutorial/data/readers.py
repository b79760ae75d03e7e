"""Your own files: a table, or folders of pictures. What could be misread is refused, by name."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pandas.api.types import is_numeric_dtype
from PIL import Image, ImageOps
from torch import Tensor

GAPS = "", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"
# What a person would call a number: 12, 1,5, $3 750, 45% or 60 kg, but not 1st.
MEANT_AS_NUMBER = r"\W*\d[\d\s.,'\u2019]*(?:[eE][-+]?\d+|(?!st|nd|rd|th)[a-zA-Z]{1,3})?\W*"
TOTAL = r"(?i)(grand |sub)?(totals?|sum|mean|average)\W*"
NOT_PICTURES = ".txt", ".md", ".csv", ".json", ".xml", ".db", ".ini"  # notes, and Windows's files


def read_table(
    path: str | Path, label: str, *, skip_unlabelled: bool = False, **options: Any
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV file whose first row names the columns. Return the features and the labels.

    Args:
        path: A file whose cells are separated by commas, semicolons or tabs.
        label: The name of the column to predict, in any case.
        skip_unlabelled: Leave out the rows that have no label. By default they are refused.
        options: Those of `read_features`.
    """
    table = read_features(path, **options)
    with _naming(path):
        name = _find(label, table)
        x, y = table.drop(columns=name), table[name]
        if y.isna().any() and not skip_unlabelled:
            raise ValueError(
                f"{name!r} has a gap in data row {y.isna().idxmax() + 1}. Pass "
                f"skip_unlabelled=True to leave out such rows, or words=[{name!r}] if NA is a class"
            )
        x, y = x[y.notna()], y.dropna().convert_dtypes()  # whole numbers, once the gaps are gone
        if x.empty:
            raise ValueError("it needs rows with labels, and a column to predict them from")
        if name not in [_find(each, table) for each in options.get("words", ())]:
            _check_spelling(y.astype(str))
            _check_last_row(x, y.astype(str))
    return x.reset_index(drop=True), pd.Series(y.tolist(), name=label)


def read_features(
    path: str | Path,
    like: pd.DataFrame | None = None,
    *,
    decimal: str = "",
    thousands: str = "",
    gaps: Collection[str] = (),
    words: Collection[str] = (),
    **options: Any,
) -> pd.DataFrame:
    """Read a CSV file that needs no labels. Each column holds numbers or words, with gaps as NaN.

    Args:
        path: A file whose first row names the columns.
        like: The features that a model learned from. The result has the same columns, in the
            same order and of the same kinds, which a few new rows might not reveal.
        decimal: The decimal mark, if it is not a point.
        thousands: The mark between groups of three digits, if there is one.
        gaps: What stands for a missing value, besides an empty cell, ?, NA, NaN and NULL.
        words: Columns to take as written, even if they look like numbers or gaps.
        options: For `pandas.read_csv`, such as `encoding`, `sep`, `skiprows` or `skipfooter`.
    """
    with _naming(path):
        table = _read_cells(Path(path).expanduser(), options)
        as_written = [_find(name, table) for name in words]
        columns = {}
        for name in table if like is None else like:
            cells = table[_find(name, table)]
            if cells.name in as_written:
                columns[name] = cells.mask(cells == "")
                continue
            cells = cells.mask(cells.isin([*GAPS, *map(str, gaps)]))
            if _meant_as_numbers(cells.dropna()) if like is None else is_numeric_dtype(like[name]):
                cells = _as_numbers(cells, decimal, thousands)
            else:
                seen = cells if like is None else pd.concat([like[name].rename(cells.name), cells])
                if seen.nunique() <= 100:  # categories, and not free text
                    _check_spelling(seen.dropna().astype(str))
            columns[name] = cells
    return pd.DataFrame(columns)


def _read_cells(path: Path, options: dict[str, Any]) -> pd.DataFrame:
    """Every cell as a trimmed string, under its column's name."""
    usual = {"sep": None, "engine": "python", "encoding": "utf-8-sig", "skipinitialspace": True}
    try:
        cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False, **usual | options)
    except UnicodeError:
        raise ValueError("save it as CSV in UTF-8, or pass encoding='cp1252' or its like") from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(
            f"it is empty, or its rows do not line up ({error}). Pass skiprows= for a title or a "
            "blank first line, or sep= for the separator. Quote any cell that holds the separator"
        ) from None
    short = cells.isna().any(axis=1)
    cells = cells.fillna("").apply(lambda column: column.str.strip().str.normalize("NFC"))
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any()]
    if len(cells) < 2:
        raise ValueError("it needs a row of names, and rows of data below")
    names, rows = cells.iloc[0], cells.iloc[1:]
    if names.iloc[0] == "" and rows.iloc[:, 0].is_unique:  # the row numbers that pandas and R add
        names, rows = names.iloc[1:], rows.iloc[:, 1:]
    if (names == "").any() or not names.is_unique:
        raise ValueError(
            f"each column needs a name of its own, but the first row is {names.tolist()}. "
            "Pass skiprows= for a title"
        )
    if (short := short[rows.index]).any():
        raise ValueError(
            f"data row {short.argmax() + 1} has fewer cells than the first row. "
            "Pass skiprows= for a title, or skipfooter= for notes at the end"
        )
    rows = rows[(rows != names).any(axis=1)]  # joining files repeats the names
    return rows.set_axis(names.tolist(), axis=1).reset_index(drop=True)


def _find(name: str, table: pd.DataFrame) -> str:
    """The table's own spelling of a column's name."""
    if name in table:
        return name
    matches = [each for each in table.columns if each.casefold() == str(name).strip().casefold()]
    if len(matches) != 1:
        raise ValueError(
            f"no one column is named {name!r}: the first row is {list(table)}. "
            "Pass skiprows= if that is a title, or sep= if it is split wrongly"
        )
    return matches[0]


def _meant_as_numbers(cells: pd.Series) -> bool:
    """Whether at least half of the cells, or of the different values, look like numbers."""
    looks = cells.map(re.compile(MEANT_AS_NUMBER).fullmatch).notna()
    return cells.empty or max(looks.mean(), looks[~cells.duplicated()].mean()) >= 0.5


def _as_numbers(cells: pd.Series, decimal: str, thousands: str) -> pd.Series:
    plain = cells
    if thousands:
        plain = plain.str.replace(rf"(\d){re.escape(thousands)}(?=\d{{3}}\b)", r"\1", regex=True)
    if decimal:  # a swap, so that a leftover point is not taken for the decimal mark
        plain = plain.str.translate(str.maketrans(decimal + ".", "." + decimal))
    numbers = pd.to_numeric(plain, errors="coerce")
    odd = cells.notna() & ~np.isfinite(numbers)
    if not decimal and plain.dropna().str.fullmatch(r"-?(0|[1-9]\d{0,2}(\.\d{3})?)").all():
        # Beside a bare 950, 1.200 may well be twelve hundred.
        in_hundreds = plain.str.fullmatch(r"-?\d{3}", na=False).any()
        odd |= in_hundreds & plain.str.contains(".", regex=False, na=False)
    if odd.any():
        raise ValueError(
            f"{cells.name!r} holds numbers, but data row {odd.idxmax() + 1} has "
            f"{cells[odd].iloc[0]!r}. Mend it, name the file's marks with decimal= and "
            f"thousands=, or pass gaps=[{cells[odd].iloc[0]!r}] or words=[{cells.name!r}]"
        )
    return numbers


def _check_spelling(cells: pd.Series) -> None:
    """Refuse one category that is typed in two ways, since it would silently become two."""
    spellings = cells.drop_duplicates().reset_index(drop=True)
    plain = spellings.str.normalize("NFKC").str.casefold().str.rstrip(".,;\0")
    if plain.duplicated().any():
        twins = spellings[plain == plain[plain.duplicated()].iloc[0]].tolist()
        raise ValueError(
            f"{cells.name!r} has {twins}. Spell them alike, or pass words=[{cells.name!r}]"
        )


def _check_last_row(x: pd.DataFrame, y: pd.Series) -> None:
    last = y.iloc[-1]
    if (y == last).sum() == 1 and (re.fullmatch(TOTAL, last) or x.iloc[-1].isna().all()):
        raise ValueError(
            f"the last row, {last!r}, looks like a total or a note. "
            f"Pass skipfooter=1, or words=[{y.name!r}] if it is a class"
        )


def read_pictures(
    folder: str | Path, size: int | tuple[int, int], *, background: str = "white"
) -> tuple[Tensor, Tensor, list[str]]:
    """Read a folder that has one folder of pictures for each class, as `read_picture` would.

    Returns images (rows, 3, height, width), their labels from 0, and the names of the classes.
    """
    folder = Path(folder).expanduser()
    entries, layout = _visible(folder), "it needs one folder of pictures for each class"
    if not entries:
        raise ValueError(f"{folder} has no pictures: {layout}")
    files, labels = [], []
    for label, entry in enumerate(entries):
        if not entry.is_dir():
            raise ValueError(f"{entry} is in no class's folder")
        if not any(each.is_file() for each in _visible(entry)):
            raise ValueError(f"{folder} has no pictures directly in {entry.name!r}: {layout}")
        found = list(_files_below(entry))
        files += found
        labels += [label] * len(found)
    images = torch.empty(len(files), 3, *_height_and_width(size))
    for image, file in zip(images, files, strict=True):
        image.copy_(read_picture(file, size, background=background))
    return images, torch.tensor(labels), [entry.name for entry in entries]


def read_picture(
    path: str | Path, size: int | tuple[int, int], *, background: str = "white"
) -> Tensor:
    """Read a picture as a viewer shows it. Return (3, height, width), with values from 0 to 1.

    Args:
        path: A file in any format that Pillow reads.
        size: What to stretch it to: a side, or (height, width).
        background: The colour that shows through where it is transparent.
    """
    height, width = _height_and_width(size)
    with Path(path).expanduser().open("rb") as file, _naming(path):
        try:
            picture = ImageOps.exif_transpose(Image.open(file))
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise ValueError(f"it cannot be read as a picture ({error})") from None
        if picture.mode in ("I", "F"):
            raise ValueError("its 32-bit values have no fixed white; save it with 8 or 16 bits")
        if picture.mode.startswith("I;16"):  # `convert` would clip these at 255
            picture = Image.fromarray((np.array(picture) >> 8).astype(np.uint8))
        picture = picture.convert("RGBA")
        shown = Image.alpha_composite(Image.new("RGBA", picture.size, background), picture)
        if shown.getcolors(1) and not picture.getchannel("A").getcolors(1):
            raise ValueError(f"its drawing is invisible on {background}; pass another background=")
    pixels = np.array(shown.convert("RGB").resize((width, height), Image.Resampling.BILINEAR))
    return torch.from_numpy(pixels).movedim(2, 0).contiguous() / 255


def _height_and_width(size: int | tuple[int, int]) -> tuple[int, int]:
    sides = np.array([size, size] if np.ndim(size) == 0 else size)
    if sides.shape != (2,) or sides.dtype.kind != "i" or sides.min() < 1:
        raise ValueError(f"size must be a number of pixels, or (height, width), not {size!r}")
    return int(sides[0]), int(sides[1])


def _visible(folder: Path) -> list[Path]:
    """What a folder holds, less notes and hidden files, in the same order on every system."""
    return [
        entry
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name)
        if not entry.name.startswith((".", "__MACOSX"))
        and (entry.is_dir() or entry.suffix.lower() not in NOT_PICTURES)
    ]


def _files_below(folder: Path) -> Iterator[Path]:
    for entry in _visible(folder):
        yield from _files_below(entry) if entry.is_dir() else [entry]


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
