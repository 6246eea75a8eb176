"""Training examples: randomly transformed synthetic finger pads, with their ground truth."""

import math
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from capture import simulate_capture
from randomness import BatchRandomGenerator, apply_gaussian_blur, sample_bilinear
from torch import Tensor
from torch.nn import functional

PAD_WIDTH, PAD_HEIGHT = 512, 640
PAD_DTYPE = np.dtype([("relief", "i1", (PAD_HEIGHT, PAD_WIDTH)), ("minutiae", "f4", (400, 4))])
CELL_SIZE = 4  # The stride of the network's output, in pixels.
HEATMAP_SIGMA = 3.0  # The standard deviation of a minutia's heatmap peak, in pixels.
REFERENCE_PERIOD = 9.0

TensorDict = dict[str, Tensor]


def generate_pads(program: Path, first_seed: int, pad_count: int, device: str) -> TensorDict:
    worker_count = len(os.sched_getaffinity(0))
    pads_per_worker = pad_count // worker_count

    def run_worker(worker_index: int) -> np.ndarray:
        command = [
            str(program.resolve()),
            str(first_seed + worker_index * pads_per_worker),
            str(pads_per_worker),
        ]
        return np.frombuffer(
            subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout, PAD_DTYPE
        )

    with ThreadPoolExecutor(worker_count) as pool:
        pads = np.concatenate(list(pool.map(run_worker, range(worker_count))))
    return {name: torch.from_numpy(pads[name].copy()).to(device) for name in ("relief", "minutiae")}


def normalize_contrast(gray: Tensor) -> Tensor:
    """Returns the network's input. Must match matcher/extract/contrast.cc."""

    def compute_local_mean(values: Tensor) -> Tensor:
        blocks = functional.pad(functional.avg_pool2d(values, 8), (1,) * 4, mode="replicate")
        return functional.avg_pool2d(blocks, 3, 1)

    def upsample_blocks(blocks: Tensor) -> Tensor:
        return functional.interpolate(blocks, scale_factor=8, mode="bilinear")

    mean = compute_local_mean(gray)
    deviation = (compute_local_mean(gray * gray) - mean * mean).clamp(min=0).sqrt()
    gain = 1 / (deviation + 0.15 * deviation.amax((2, 3), keepdim=True) + 1)
    levels = (
        (64 + 30 * (gray - upsample_blocks(mean)) * upsample_blocks(gain)).clamp(0, 127).round()
    )
    return functional.pixel_unshuffle(levels * (6 / 127), 2)


class RandomTransform:
    """A random mapping from image to pad pixels: rotation, scale, reflection and distortion."""

    def __init__(self, rng: BatchRandomGenerator) -> None:
        self.rng = rng
        # A few images are far from 500 ppi, so that the network detects a wrong resolution.
        resolution_error = rng.sample_log_uniform(0.45, 3.0) ** rng.sample_bernoulli(0.07)
        self.scale = rng.sample_log_uniform(0.74, 1.3) * resolution_error
        self.aspect_ratio = rng.sample_normal(0.08).exp()
        self.mirror = rng.sample_bernoulli(0.5) * 2 - 1
        self.angle = rng.sample_uniform(0, 2 * math.pi)
        self.center = (
            PAD_WIDTH / 2 + rng.sample_normal(45),
            PAD_HEIGHT / 2 + rng.sample_normal(70),
        )
        bend, ripple, jitter = (
            rng.sample_uniform(0, max_amplitude) for max_amplitude in (9, 1.5, 0.55)
        )
        self.shifts = [
            rng.sample_coarse_noise(3) * bend
            + rng.sample_coarse_noise(10) * ripple
            + rng.sample_coarse_noise(32) * jitter
            for _ in "xy"
        ]

    def compute_pad_coordinates(self) -> tuple[Tensor, Tensor]:
        x, y = self.rng.x + self.shifts[0], self.rng.y + self.shifts[1]
        cos, sin = self.angle.cos(), self.angle.sin()
        u = (cos * x + sin * y) * (self.mirror * self.aspect_ratio / self.scale)
        v = (cos * y - sin * x) / (self.aspect_ratio * self.scale)
        return u + self.center[0], v + self.center[1]

    def to_image(self, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        u = (u - self.center[0]) * (self.scale * self.mirror / self.aspect_ratio)
        v = (v - self.center[1]) * (self.aspect_ratio * self.scale)
        cos, sin, image_center = (self.angle.cos(), self.angle.sin(), (self.rng.image_size - 1) / 2)
        x = undistorted_x = cos * u - sin * v + image_center
        y = undistorted_y = sin * u + cos * v + image_center
        for _ in range(5):
            shift_x, shift_y = (sample_bilinear(shift, x, y) for shift in self.shifts)
            x, y = undistorted_x - shift_x, undistorted_y - shift_y
        return x, y


def _compute_edge_distance(
    u: Tensor, v: Tensor, transform: RandomTransform, rng: BatchRandomGenerator
) -> Tensor:
    """Returns the distance in pixels from the contact area's edge; negative outside the area."""
    half_width, half_height = rng.sample_uniform(80, 235), rng.sample_uniform(120, 300)
    radius = torch.hypot((u - PAD_WIDTH / 2) / half_width, (v - PAD_HEIGHT / 2) / half_height)
    depth = (1 - radius) * half_width + rng.sample_coarse_noise(5) * rng.sample_uniform(0, 9)
    border_distance = torch.minimum(
        PAD_WIDTH / 2 - (u - PAD_WIDTH / 2).abs(), PAD_HEIGHT / 2 - (v - PAD_HEIGHT / 2).abs()
    )
    depth = torch.minimum(depth, border_distance - 12) * transform.scale
    return depth - 999 * rng.sample_bernoulli(0.02)  # A few images have no finger.


def _compute_ridge_field(relief: Tensor) -> TensorDict:
    """Returns the orientation, as the doubled angle's unit vector, and the period of `relief`."""
    padded = functional.pad(relief, (1,) * 4, mode="replicate")
    dx = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) / 2
    dy = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]) / 2
    cos, sin, gradient_power, power = (
        apply_gaussian_blur(functional.avg_pool2d(t, CELL_SIZE), 1.4)
        for t in (dy * dy - dx * dx, -2 * dx * dy, dx * dx + dy * dy, relief * relief)
    )
    frequency = (gradient_power / (power + 1e-6)).sqrt().clamp(0.05, 0.99).asin()
    return {
        "orientation": torch.cat((cos, sin), 1) / (gradient_power + 1e-6),
        "period": (2 * math.pi / frequency / REFERENCE_PERIOD).log(),
    }


def _encode_minutiae(labels: Tensor, transform: RandomTransform, visible: Tensor) -> TensorDict:
    """Returns the heatmap value, offset, direction and type of each cell's nearest minutia."""
    image_size = transform.rng.image_size
    u, v, angle, minutia_type = (t[:, None, None] for t in labels.unbind(2))
    x, y = transform.to_image(u, v)
    direction_x, direction_y = transform.to_image(u + 12 * angle.cos(), v + 12 * angle.sin())
    center_distance = torch.maximum((x - image_size / 2).abs(), (y - image_size / 2).abs())
    absent = (
        (minutia_type == 0)
        | (sample_bilinear(visible, x, y) < 0.5)
        | (center_distance > image_size / 2)
    )
    table = torch.cat(
        (x + 9999 * absent, y, direction_x - x, direction_y - y, minutia_type - 1), 1
    )[:, :, 0]
    present_indexes = absent.flatten(1).float().topk(96, largest=False).indices
    table = table.gather(2, present_indexes[:, None].expand(-1, 5, -1))

    cell_centers = (
        torch.arange(image_size // CELL_SIZE, device=labels.device) * CELL_SIZE
        + (CELL_SIZE - 1) / 2
    )
    squared_dx, squared_dy = (
        (table[:, axis, None, :] - cell_centers[:, None]) ** 2 for axis in (0, 1)
    )
    distance, nearest = (squared_dx[:, None] + squared_dy[:, :, None]).min(3)
    cells = table.gather(2, nearest.flatten(1)[:, None].expand(-1, 5, -1))
    cells = cells.view(-1, 5, *nearest.shape[1:])
    offset = (
        torch.stack((cells[:, 0] - cell_centers, cells[:, 1] - cell_centers[:, None]), 1)
        / CELL_SIZE
    )
    return {
        "heatmap": torch.exp(-distance[:, None] / (2 * HEATMAP_SIGMA**2)),
        "offset": offset.clamp(-4, 4),
        "direction": functional.normalize(cells[:, 2:4], dim=1),
        "bifurcation": cells[:, 4:5].clamp(0, 1),
    }


@torch.no_grad()
def make_examples(pads: TensorDict, rng: BatchRandomGenerator) -> TensorDict:
    pad_indexes = torch.randint(len(pads["relief"]), (rng.batch_size,), device=rng.device)
    transform = RandomTransform(rng)
    u, v = transform.compute_pad_coordinates()
    relief = sample_bilinear(pads["relief"][pad_indexes, None].float() / 126, u, v)
    depth = _compute_edge_distance(u, v, transform, rng)
    gray, unoccluded = simulate_capture(relief, depth, rng)
    visible = (depth > 0) * unoccluded
    targets = _compute_ridge_field(relief) | _encode_minutiae(
        pads["minutiae"][pad_indexes], transform, visible
    )
    # Some sensors and editors invert the image. The dark lines are then labeled as ridges.
    inverted = rng.sample_bernoulli(0.1)
    gray = torch.lerp(gray, 255 - gray, inverted)
    targets["bifurcation"] = (targets["bifurcation"] - inverted).abs()
    ridges = functional.avg_pool2d(relief * (1 - 2 * inverted), 2)
    return targets | {
        "input": normalize_contrast(gray),
        "finger": functional.avg_pool2d(visible, CELL_SIZE),
        "ridges": functional.pixel_unshuffle(ridges, 2),
    }
