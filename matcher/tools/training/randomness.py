"""Random parameters and noise textures, sampled independently for each image of a batch."""

import math

import torch
from torch import Tensor
from torch.nn import functional

TEXTURE_SIZE = 2048
TEXTURE_SIGMA = 2.0


def apply_gaussian_blur(images: Tensor, sigma: float) -> Tensor:
    radius = math.ceil(2.5 * sigma)
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    taps = torch.exp(-(offsets**2) / (2 * sigma**2))
    taps = (taps / taps.sum()).view(1, 1, 1, -1)
    padded = functional.pad(images, (radius,) * 4, mode="replicate")
    return functional.conv2d(functional.conv2d(padded, taps), taps.transpose(2, 3))


def sample_bilinear(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Samples each image at pixel coordinates of shape (batch, 1, rows, columns)."""
    height, width = images.shape[2:]
    grid = torch.stack((x[:, 0] * (2 / (width - 1)) - 1, y[:, 0] * (2 / (height - 1)) - 1), -1)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=True)


class BatchRandomGenerator:
    """Samples tensors that broadcast to (batch_size, 1, image_size, image_size)."""

    def __init__(self, batch_size: int, image_size: int, device: str) -> None:
        self.batch_size, self.image_size, self.device = batch_size, image_size, device
        axis = torch.arange(image_size, device=device) - (image_size - 1) / 2
        self.x, self.y = axis.view(1, 1, 1, -1), axis.view(1, 1, -1, 1)
        texture = apply_gaussian_blur(
            torch.randn(1, 1, TEXTURE_SIZE, TEXTURE_SIZE, device=device), TEXTURE_SIGMA
        )
        self._texture = (texture / texture.std()).expand(batch_size, -1, -1, -1)

    def sample_uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self.batch_size, 1, 1, 1, device=self.device).uniform_(low, high)

    def sample_log_uniform(self, low: float, high: float) -> Tensor:
        return self.sample_uniform(math.log(low), math.log(high)).exp()

    def sample_normal(self, sigma: float) -> Tensor:
        return torch.empty(self.batch_size, 1, 1, 1, device=self.device).normal_(0, sigma)

    def sample_bernoulli(self, probability: float) -> Tensor:
        return (self.sample_uniform(0, 1) < probability).float()

    def sample_uniform_or_zero(self, probability: float, low: float, high: float) -> Tensor:
        """Returns a uniform sample with the given `probability`, and 0 otherwise."""
        return self.sample_bernoulli(probability) * self.sample_uniform(low, high)

    def sample_white_noise(self) -> Tensor:
        return torch.randn(self.batch_size, 1, self.image_size, self.image_size, device=self.device)

    def rotate_axes(self, angle: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Returns centered pixel coordinates, rotated by `angle` or else by a random angle."""
        angle = self.sample_uniform(0, 2 * math.pi) if angle is None else angle
        cos, sin = angle.cos(), angle.sin()
        return cos * self.x + sin * self.y, cos * self.y - sin * self.x

    def sample_texture(self, u: Tensor, v: Tensor) -> Tensor:
        """Returns unit-variance noise whose grain size is one unit of `u` and `v`."""
        u, v = (t * TEXTURE_SIGMA + self.sample_uniform(0, TEXTURE_SIZE) for t in (u, v))
        return sample_bilinear(self._texture, *torch.broadcast_tensors(u, v))

    def sample_fine_noise(self, low: float, high: float, max_anisotropy: float = 1.0) -> Tensor:
        """Returns noise with grains of `low` to `high` pixels, elongated up to `max_anisotropy`."""
        u, v = self.rotate_axes()
        grain_size = self.sample_log_uniform(low, high)
        return self.sample_texture(
            u / (grain_size * self.sample_log_uniform(1, max_anisotropy)), v / grain_size
        )

    def sample_coarse_noise(self, knot_count: int) -> Tensor:
        """Returns smooth noise of variance about 1, with `knot_count` intervals per axis."""
        knot_values = torch.randn(
            self.batch_size, 1, knot_count + 1, knot_count + 1, device=self.device
        )
        upsampled = functional.interpolate(
            knot_values, self.image_size // 4, mode="bicubic", align_corners=True
        )
        return functional.interpolate(upsampled, self.image_size, mode="bilinear")
