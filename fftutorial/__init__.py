"""Hinton's Forward-Forward algorithm, as the book builds it."""

from .backprop import BACKPROP, BackpropNetwork, train_backprop
from .datasets import Dataset, load_mnist
from .device import choose_device, choose_dtype, synchronize
from .goodness import mean_square, sum_square
from .labels import append_label, label_code, overwrite_label
from .layers import FFLayer, LabelLayer
from .losses import symba_loss, threshold_loss
from .negatives import hard_rows, hard_wrong_labels, random_wrong_labels, shuffled_labels
from .network import FFNetwork
from .normalization import unit_length, unit_rms
from .readout import Readout, train_readout
from .recipes import CLASSIC, QUICK, RECIPES, Result, run
from .records import recorded, recorded_network
from .saving import load, save
from .settings import DEFAULT, Recipe
from .training import train

__all__ = [
    "BACKPROP",
    "CLASSIC",
    "DEFAULT",
    "QUICK",
    "RECIPES",
    "BackpropNetwork",
    "Dataset",
    "FFLayer",
    "FFNetwork",
    "LabelLayer",
    "Readout",
    "Recipe",
    "Result",
    "append_label",
    "choose_device",
    "choose_dtype",
    "hard_rows",
    "hard_wrong_labels",
    "label_code",
    "load",
    "load_mnist",
    "mean_square",
    "overwrite_label",
    "random_wrong_labels",
    "recorded",
    "recorded_network",
    "run",
    "save",
    "shuffled_labels",
    "sum_square",
    "symba_loss",
    "synchronize",
    "threshold_loss",
    "train",
    "train_backprop",
    "train_readout",
    "unit_length",
    "unit_rms",
]
