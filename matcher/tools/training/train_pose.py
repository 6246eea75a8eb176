"""Trains the network that estimates a finger's rotation. Requires PyTorch, but no GPU."""

import argparse
import math
from pathlib import Path

import numpy as np
import torch
from network import MAX_ACTIVATION, MAX_LEVEL, Layer, Network
from randomness import BatchRandomGenerator, sample_bilinear
from torch import Tensor
from torch.nn import functional

SOURCE_SIZE, INPUT_SIZE, DIRECTION_COUNT = 64, 48, 32
LAYERS = [
    Layer(16, stride=2),
    Layer(32, stride=2),
    Layer(32),
    Layer(64, stride=2),
    Layer(64),
    Layer(96, stride=2),
    Layer(96),
    Layer(DIRECTION_COUNT, kernel_size=1),
]
BATCH_SIZE = 96
REAL_FRACTION = 0.5


def encode_field(field: Tensor) -> Tensor:
    """Returns the network's input. Must match matcher/extract/pose.cc."""
    vectors, period, mask = field.split([2, 1, 1], 1)
    mean = period.sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + 1e-6)
    values = torch.cat((vectors, 3 * (period / (mean + 1e-6) - 1), mask), 1) * mask
    return (64 + 63 * values.clamp(-1, 1)) * (MAX_ACTIVATION / MAX_LEVEL)


def add_field_noise(
    doubled_angle: Tensor, period: Tensor, mask: Tensor, rng: BatchRandomGenerator
) -> Tensor:
    """Returns the channels of a field, with random errors in its orientation and period."""
    orientation_noise = rng.sample_coarse_noise(8) * rng.sample_uniform(0, 0.2)
    orientation_noise += rng.sample_white_noise() * rng.sample_uniform(0, 0.15)
    doubled_angle = doubled_angle + orientation_noise
    period_noise = rng.sample_coarse_noise(5) * rng.sample_uniform(0, 0.08)
    period = period * (period_noise + rng.sample_white_noise() * 0.02).exp()
    return torch.cat((doubled_angle.cos(), doubled_angle.sin(), period * mask, mask), 1)


def augment_fields(fields: Tensor, rng: BatchRandomGenerator) -> tuple[Tensor, Tensor]:
    """Returns `fields` randomly cropped, mirrored and rotated, and the rotation angles."""
    rotation = rng.sample_uniform(0, 2 * math.pi)
    mirror, scale = rng.sample_bernoulli(0.5) * 2 - 1, rng.sample_normal(0.12).exp()
    u, v = rng.rotate_axes(-rotation)
    x = (u * mirror + rng.sample_coarse_noise(2) * 0.7) * scale * rng.sample_normal(0.06).exp()
    y = (v + rng.sample_coarse_noise(2) * 0.7) * scale
    center = SOURCE_SIZE / 2
    field = sample_bilinear(
        fields, x + center + rng.sample_normal(2.5), y + center - 2 + rng.sample_normal(5)
    )
    cos, sin, period, mask = field.split(1, 1)

    contact_x, contact_y = rng.rotate_axes(rng.sample_normal(0.25) - rotation)
    width, height = rng.sample_uniform(8, 22), rng.sample_uniform(11, 26)
    inside = (
        torch.hypot(contact_x / width, contact_y / height) + rng.sample_coarse_noise(4) * 0.06 < 1
    )
    for axis in (rng.x, rng.y):  # The sensor's edges.
        inside = inside & ((axis - rng.sample_normal(3)).abs() < rng.sample_uniform(10, 35))
    mask = (inside & (mask > 0.99)).float()

    doubled_angle = torch.atan2(sin * mirror, cos) + 2 * rotation
    return add_field_noise(doubled_angle, period, mask, rng), rotation.flatten()


def read_fields(path: Path, synthetic_count: int) -> tuple[Tensor, Tensor]:
    """Returns the fields that write_flows wrote to `path`, and the sampling weight of each."""
    cells = np.fromfile(path, np.float32).reshape(-1, SOURCE_SIZE, SOURCE_SIZE, 4)
    weights = torch.full((len(cells),), REAL_FRACTION / max(1, len(cells) - synthetic_count))
    weights[:synthetic_count] = (1 - REAL_FRACTION) / synthetic_count
    return torch.from_numpy(cells).permute(0, 3, 1, 2), weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flows", type=Path, help="the output of write_flows")
    parser.add_argument("synthetic", type=int, help="the COUNT that was passed to write_flows")
    parser.add_argument("out", type=Path, help="weights to write")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.manual_seed(1)
    fields, sampling_weights = read_fields(args.flows, args.synthetic)
    fields = fields.to(args.device)

    network = Network(4, LAYERS).to(args.device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, args.steps, pct_start=0.1)
    rng = BatchRandomGenerator(BATCH_SIZE, INPUT_SIZE, args.device)
    directions = torch.arange(DIRECTION_COUNT, device=args.device) * (2 * math.pi / DIRECTION_COUNT)
    for step in range(args.steps):
        field, rotation = augment_fields(
            fields[torch.multinomial(sampling_weights, BATCH_SIZE, replacement=True)], rng
        )
        targets = (80 * (directions - rotation[:, None]).cos()).softmax(1)
        logits = network(encode_field(field).contiguous(memory_format=torch.channels_last))
        loss = functional.cross_entropy(logits.mean((2, 3)), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    network.export_weights(args.out)


if __name__ == "__main__":
    main()
