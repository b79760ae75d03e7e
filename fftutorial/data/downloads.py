"""The data cache. An entry appears whole, after its checksum has passed, or not at all."""

import os
import tempfile
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path

import torch


class DataUnavailableError(OSError):
    """A data set is not in the cache, and could not be downloaded."""


def cache_folder() -> Path:
    """`FFTUTORIAL_DATA`, or else a folder in PyTorch's cache: `~/.cache/torch/fftutorial`."""
    usual = Path(torch.hub.get_dir()).with_name("fftutorial")
    return Path(os.environ.get("FFTUTORIAL_DATA") or usual).expanduser()


def fetch(entry: str, archives: Mapping[str, str], unpack_into: str = "") -> Path:
    """Return the cache's folder `entry`, first making it from `archives` if it is not there.

    `archives` maps addresses to MD5 sums. One that is already in the cache's top folder is used,
    and left there. Unpacking them all into the subfolder `unpack_into` must produce `entry`.
    """
    cache = cache_folder()
    if (cache / entry).exists():
        return cache / entry
    from torchvision.datasets.utils import check_md5, download_url, extract_archive  # slow

    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache, prefix="unfinished-") as folder:
        draft = Path(folder)
        (draft / unpack_into).mkdir(parents=True, exist_ok=True)
        for address, md5 in archives.items():
            archive = cache / Path(address).name
            if not archive.exists():
                archive = draft / archive.name
                try:
                    download_url(address, draft, md5=md5)
                except (OSError, HTTPException, RuntimeError) as error:
                    raise DataUnavailableError(
                        f"{entry} is not in {cache}, and its download failed ({error}). "
                        f"Try again, or put these in that folder yourself: {' '.join(archives)}"
                    ) from None
            elif not check_md5(archive, md5):
                raise ValueError(f"{archive} is damaged; delete it, or replace it from {address}")
            extract_archive(archive, draft / unpack_into)
        try:
            (draft / entry).rename(cache / entry)
        except OSError:
            if not (cache / entry).exists():  # otherwise another process got there first
                raise
    return cache / entry
