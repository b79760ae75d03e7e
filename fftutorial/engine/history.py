"""Joining histories. Each holds a tensor for each name, whose last axis is the epochs."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

History = dict[str, Tensor]


def side_by_side(histories: list[History]) -> History:
    """Join those of different learners. A stage that stopped early is filled out with NaN."""
    joined = {}
    for name in dict.fromkeys(name for each in histories for name in each):
        curves = [curve for each in histories for curve in each.get(name, ())]
        joined[name] = pad_sequence(curves, batch_first=True, padding_value=torch.nan)
    if "validation_error" in joined:  # there is one for each stage, and usually one stage
        joined["validation_error"] = joined["validation_error"].squeeze(0)
    return joined


def extend(earlier: History, later: History) -> History:
    """Join two runs end to end. What only one of them measured is NaN in the other's epochs."""
    if not earlier:
        return later

    def part(history: History, name: str) -> Tensor:
        shape = *(earlier | later)[name].shape[:-1], history["loss"].shape[-1]
        return history.get(name, torch.full(shape, torch.nan))

    return {
        name: torch.cat([part(earlier, name), part(later, name)], -1) for name in earlier | later
    }
