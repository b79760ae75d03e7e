"""The only code that knows which pixels are neighbours.

Images travel as rows: a square grey image line by line, or a square colour image as its red,
green and blue planes in turn.
"""

import math

import torch
from torch import Tensor


def image_shape(n_features: int) -> tuple[int, int, int]:
    """Return (channels, side, side). Three times a square is never a square, so this is unique."""
    for channels in (1, 3):
        side = math.isqrt(n_features // channels)
        if channels * side * side == n_features:
            return channels, side, side
    raise ValueError(f"rows of {n_features} features are not square grey or colour images")


def as_images(rows: Tensor) -> Tensor:
    """View rows as images: (rows, channels, side, side)."""
    return rows.flatten(1).unflatten(1, image_shape(math.prod(rows.shape[1:])))


def jitter(rows: Tensor, pixels: int = 2, mirror: bool = False) -> Tensor:
    """Shift each image by up to `pixels` each way, and if `mirror`, flip half of them.

    The gap that a shift leaves is filled by repeating the edge.
    """
    channels, side, _ = image_shape(rows.shape[1])
    shifts = torch.randint(-pixels, pixels + 1, (2, len(rows), 1), device=rows.device)
    lines, columns = (torch.arange(side, device=rows.device) + shifts).clamp_(0, side - 1)
    if mirror:
        flipped = torch.rand(len(rows), 1, device=rows.device) < 0.5
        columns = torch.where(flipped, side - 1 - columns, columns)
    source = (lines[:, :, None] * side + columns[:, None, :]).view(len(rows), 1, -1)
    planes = rows.unflatten(1, (channels, -1))
    return planes.gather(2, source.expand_as(planes)).flatten(1)


def blur(rows: Tensor, times: int) -> Tensor:
    """Blur with the filter [1/4, 1/2, 1/4], down and across, `times` over. Edges are repeated."""
    images = as_images(rows)
    same = torch.eye(images.shape[-1], device=rows.device, dtype=rows.dtype)
    before, after = torch.cat([same[:1], same[:-1]]), torch.cat([same[1:], same[-1:]])
    # One blur is a matrix, so many blurs are a power of it.
    matrix = torch.linalg.matrix_power(before / 4 + same / 2 + after / 4, times)
    return (matrix @ images @ matrix.T).flatten(1)


def hybrid_images(rows: Tensor, blurs: int = 6) -> Tensor:
    """Patch each image together with the one before it, through a blotchy mask (section 3.2)."""
    channels, side, _ = image_shape(rows.shape[1])
    bits = torch.rand(len(rows), side * side, device=rows.device, dtype=rows.dtype).round_()
    masks = blur(bits, blurs).gt_(0.5).repeat(1, channels)
    return torch.lerp(rows.roll(1, 0), rows, masks)
