"""Hard negatives at a cost that does not grow with the number of classes."""

import torch
from torch import Tensor
from torch.nn.functional import embedding

from ..layers import LabelLayer
from ..negatives import random_wrong_labels
from ..settings import Recipe

LENGTH = 4


class Shortlists:
    """Each training row's most tempting wrong labels. A few newcomers challenge them each time."""

    def __init__(self, labels: Tensor, n_classes: int) -> None:
        self.n_classes = n_classes
        self.rivals = random_wrong_labels(labels.repeat(LENGTH, 1), n_classes)

    def first_pair(
        self, layer: LabelLayer, features: Tensor, strength: Tensor, labels: Tensor, rows: Tensor
    ) -> Tensor:
        """As `FFNetwork.first_pair`, for a batch of the given `rows` of the training set."""
        drive, recipe = layer.drive(features), layer.recipe
        assert isinstance(recipe, Recipe) and callable(recipe.negatives)

        def activity(tried: Tensor) -> Tensor:  # (versions, rows) to (versions, rows, units)
            return layer.activate(drive.addcmul(strength, embedding(tried, layer.label_weight)))

        with torch.no_grad():
            newcomers = random_wrong_labels(labels.repeat(LENGTH, 1), self.n_classes)
            tried = torch.cat([labels[None], self.rivals[:, rows], newcomers])
            goodness = recipe.goodness(activity(tried))
            self.rivals[:, rows] = tried[1:].gather(0, goodness[1:].topk(LENGTH, dim=0).indices)
            true = torch.zeros_like(labels)
            both = tried.gather(0, torch.stack([true, recipe.negatives(true, goodness.T)]))
        return activity(both)
