"""Trains the network that locates the center of a nearly upright finger. Requires PyTorch.

The center has no definition but repeatability: two random views of one ridge field must yield the
same point and direction, within the errors that the network itself predicts.
"""

import argparse
import math
from pathlib import Path

import torch
from network import Layer, Network
from randomness import BatchRandomGenerator, sample_bilinear
from torch import Tensor
from train_pose import SOURCE_SIZE, add_field_noise, encode_field, read_fields

# These must match matcher/index/center.cc. Lengths are in input cells.
INPUT_SIZE, OUTPUT_STRIDE, OFFSET_UNIT, ROTATION_UNIT = 32, 4, 4.0, 0.2
SOURCE_CELLS_PER_INPUT_CELL = 16 / 12
LAYERS = [
    Layer(16, stride=2),
    Layer(32, stride=2),
    Layer(32),
    Layer(48, stride=2),
    Layer(32, skip_layer_index=2),
    Layer(32),
    Layer(16, kernel_size=1),
]
PAIR_COUNT = 48
# The center of a synthetic pattern in its source field, which anchors the early training.
SYNTHETIC_CENTER = complex(SOURCE_SIZE / 2, SOURCE_SIZE / 2 - 2.5)


def make_views(fields: Tensor, rng: BatchRandomGenerator) -> tuple[Tensor, Tensor, Tensor]:
    """Returns partial views of `fields`, and the complex `origin` and `factor` of each.

    A point z of a view, relative to its middle, is at origin + factor * z in the source field.
    """
    rotation = rng.sample_normal(0.1) + rng.sample_bernoulli(0.15) * rng.sample_normal(0.35)
    scale = SOURCE_CELLS_PER_INPUT_CELL * rng.sample_normal(0.06).exp()
    factor = torch.polar(scale, rotation)
    spread = rng.sample_uniform(0.5, 1.7)
    origin = SYNTHETIC_CENTER + spread * torch.complex(rng.sample_normal(4), rng.sample_normal(6.5))
    x, y = (axis + rng.sample_coarse_noise(2) * 0.3 for axis in (rng.x, rng.y))
    source = origin + factor * torch.complex(x, y)
    cos, sin, period, mask = sample_bilinear(fields, source.real, source.imag).split(1, 1)

    u, v = rng.rotate_axes(rng.sample_normal(0.3))
    width, height = rng.sample_uniform(5, 15), rng.sample_uniform(7, 19)
    inside = torch.hypot(u / width, v / height) + rng.sample_coarse_noise(4) * 0.1 < 1
    for axis in (u, v):  # The sensor's edges.
        inside = inside & ((axis - rng.sample_normal(2)).abs() < rng.sample_uniform(6, 26))
    inside &= rng.sample_coarse_noise(6) < rng.sample_uniform(0.8, 5)  # Unreadable regions.
    mask = (inside & (mask > 0.9)).float()
    view = add_field_noise(torch.atan2(sin, cos) + 2 * rotation, period, mask, rng)
    return view, origin.flatten(), factor.flatten()


def pool_votes(outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns the center, the rotation and the scales of their errors, as center.cc does."""
    axis = (torch.arange(outputs.shape[2]) + 0.5) * OUTPUT_STRIDE - INPUT_SIZE / 2
    weights = outputs[:, 0].flatten(1).softmax(1).view_as(outputs[:, :1])
    x, y, rotation, center_error, rotation_error = (weights * outputs[:, 1:6]).sum((2, 3)).T
    x = OFFSET_UNIT * x + (weights * axis).sum((1, 2, 3))
    y = OFFSET_UNIT * y + (weights * axis[:, None]).sum((1, 2, 3))
    return (
        torch.complex(x, y),
        ROTATION_UNIT * rotation,
        center_error.exp(),
        ROTATION_UNIT * rotation_error.exp(),
    )


def compute_pair_loss(values: Tensor, errors: Tensor, dimension_count: int) -> Tensor:
    """Returns the Laplace loss of the differences between the two halves of `values`."""
    first, second = values.chunk(2)
    error = torch.hypot(*errors.chunk(2))
    return (dimension_count * ((first - second).abs() / error + error.log())).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flows", type=Path, help="the output of write_flows")
    parser.add_argument("synthetic", type=int, help="the COUNT that was passed to write_flows")
    parser.add_argument("out", type=Path, help="weights to write")
    parser.add_argument("--steps", type=int, default=5000)
    args = parser.parse_args()
    torch.manual_seed(1)
    fields, sampling_weights = read_fields(args.flows, args.synthetic)
    mirrored = fields.flip(3) * torch.tensor([1, -1, 1, 1]).view(1, 4, 1, 1)
    fields = torch.stack((fields, mirrored)).contiguous()

    network = Network(4, LAYERS).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, args.steps, pct_start=0.05)
    rng = BatchRandomGenerator(2 * PAIR_COUNT, INPUT_SIZE, "cpu")
    for step in range(args.steps):
        indexes = torch.multinomial(sampling_weights, PAIR_COUNT, replacement=True).repeat(2)
        views, origin, factor = make_views(fields[step % 2, indexes], rng)
        outputs = network(encode_field(views).contiguous(memory_format=torch.channels_last))
        center, rotation, center_error, rotation_error = pool_votes(outputs)
        center, rotation = origin + factor * center, rotation - factor.angle()
        center_loss = compute_pair_loss(center, center_error * factor.abs(), 2)
        rotation_loss = compute_pair_loss(rotation, rotation_error, 1)
        anchor_errors = (center - SYNTHETIC_CENTER).abs() + 10 * rotation.abs()
        anchor_weight = 0.1 + math.exp(-20 * step / args.steps)
        anchor_loss = (anchor_errors * (indexes < args.synthetic)).mean()
        optimizer.zero_grad()
        (center_loss + rotation_loss + anchor_weight * anchor_loss).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimizer.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step}: losses {center_loss:.3f} {rotation_loss:.3f}", flush=True)
    network.export_weights(args.out)


if __name__ == "__main__":
    main()
