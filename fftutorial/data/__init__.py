"""Checking, reading, fetching and varying data."""

from . import datasets as datasets
