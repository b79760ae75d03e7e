"""The data cache. An entry appears whole, after its checksum has passed, or not at all."""

import hashlib
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

import torch
from tqdm import tqdm

PATIENCE = 20.0  # seconds that a server may be silent, or may take to get up to speed
SLOWEST = 100_000  # bytes a second; a line of 1 Mbit/s is a little faster


class DataUnavailableError(OSError):
    """A data set is not in the cache, and could not be downloaded."""


def cache_folder() -> Path:
    """`FFTUTORIAL_DATA`, or else a folder in PyTorch's cache: `~/.cache/torch/fftutorial`."""
    usual = Path(torch.hub.get_dir()).with_name("fftutorial")
    return Path(os.environ.get("FFTUTORIAL_DATA") or usual).expanduser()


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def fetch(
    entry: str, mirrors: Sequence[str], archives: Mapping[str, str], unpack_into: str = ""
) -> Path:
    """Return the cache's folder `entry`, first making it from `archives` if it is not there.

    `archives` maps file names to MD5 sums. One that is already in the cache's top folder is used,
    and left there. The rest come from the first of `mirrors` that delivers them. Unpacking them
    all into the subfolder `unpack_into` must produce `entry`.
    """
    cache = cache_folder()
    if (cache / entry).exists():
        return cache / entry
    from torchvision.datasets.utils import extract_archive  # slow to import

    cache.mkdir(parents=True, exist_ok=True)
    by_hand = [name for name in archives if (cache / name).exists()]
    for name in by_hand:
        if md5_of(cache / name) != archives[name]:
            raise ValueError(f"{cache / name} is damaged; delete it, or replace it")
    with tempfile.TemporaryDirectory(dir=cache, prefix="unfinished-") as folder:
        draft = Path(folder)
        wanted, failures = [name for name in archives if name not in by_hand], []
        for mirror in mirrors:
            try:
                while wanted:
                    _download(mirror + wanted[0], draft / wanted[0], archives[wanted[0]])
                    del wanted[0]
            except (OSError, HTTPException) as error:
                failures.append(f"{mirror}{wanted[0]}: {error}")
        if wanted:
            raise DataUnavailableError(
                f"{entry} is not in {cache}, and its download failed ({'; '.join(failures)}). Try "
                "again, or put these in that folder yourself: "
                + " ".join(mirrors[0] + name for name in archives if name not in by_hand)
            )
        (draft / unpack_into).mkdir(parents=True, exist_ok=True)
        for name in archives:
            extract_archive((cache if name in by_hand else draft) / name, draft / unpack_into)
        try:
            (draft / entry).rename(cache / entry)
        except OSError:
            if not (cache / entry).exists():  # otherwise another process got there first
                raise
    return cache / entry


def _download(address: str, path: Path, md5: str) -> None:
    request, start = Request(address, headers={"User-Agent": "fftutorial"}), time.monotonic()
    with (
        urlopen(request, timeout=PATIENCE) as response,
        path.open("wb") as file,
        tqdm(desc=path.name, total=response.length, unit="B", unit_scale=True) as bar,
    ):
        # `read1` returns whatever has come, so even a trickle reaches the check of speed.
        while chunk := response.read1(2**16):
            bar.update(file.write(chunk))
            seconds = time.monotonic() - start
            if seconds > PATIENCE and (speed := file.tell() / seconds) < SLOWEST:
                raise TimeoutError(f"too slow, at {speed / 1000:.0f} kB/s")
    if md5_of(path) != md5:
        raise OSError("what came has the wrong checksum")
