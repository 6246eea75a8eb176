"""Simulates sensor and ink capture of clean ridges: worn skin, uneven contact, dirt and blur."""

import torch
from randomness import BatchRandomGenerator, apply_gaussian_blur
from torch import Tensor
from torch.nn import functional


def _clamp_unit(value: Tensor) -> Tensor:
    return value.clamp(0, 1)


def _render_creases(rng: BatchRandomGenerator, probability: float) -> Tensor:
    """Returns a mask, from 0 to 1, of nearly parallel, discontinuous lines."""
    u, v = rng.rotate_axes()
    v = v + rng.sample_coarse_noise(4) * rng.sample_uniform(0, 7)
    spacing, length = rng.sample_log_uniform(2, 30), rng.sample_log_uniform(25, 150)
    distance = rng.sample_texture(u / length, v / spacing).abs() * spacing * 1.5
    width = rng.sample_log_uniform(1.0, 4.0) * _clamp_unit(
        rng.sample_coarse_noise(5) + rng.sample_uniform(-0.7, 0.8)
    )
    return (
        _clamp_unit(1.3 - distance / (width + 1e-3))
        * _clamp_unit(width)
        * rng.sample_bernoulli(probability)
    )


def _render_worn_area(rng: BatchRandomGenerator) -> Tensor:
    """Returns a factor, from 0.25 to 1, that flattens the ridges as in elderly skin."""
    wear = _clamp_unit(rng.sample_coarse_noise(4) * 0.7 + rng.sample_uniform(0, 1))
    return 1 - wear * rng.sample_uniform_or_zero(0.15, 0.3, 0.75)


def _add_skin_detail(relief: Tensor, rng: BatchRandomGenerator) -> Tensor:
    """Returns `relief` with uneven ridges, pores, incipient ridges, creases and scars."""
    crests, valleys = _clamp_unit(relief * 2 - 0.6), _clamp_unit(-relief * 5 - 3.8)
    saturated = torch.tanh(relief * 2.2)
    height = torch.lerp(relief, saturated, rng.sample_uniform_or_zero(0.5, 0, 1))
    height = height * (
        1
        - rng.sample_uniform_or_zero(0.5, 0.2, 0.9) * _clamp_unit(rng.sample_coarse_noise(6) + 0.2)
    )
    pores = _clamp_unit(rng.sample_fine_noise(0.9, 1.6) * 1.5 - rng.sample_uniform(0.8, 2.2))
    height = height - rng.sample_uniform_or_zero(0.45, 0.6, 2.2) * crests * pores
    incipient = _clamp_unit(
        rng.sample_fine_noise(1.5, 5)
        + rng.sample_coarse_noise(4) * 0.7
        + rng.sample_uniform(-0.7, 0.7)
    )
    height = height + rng.sample_uniform_or_zero(0.2, 0.7, 1.7) * valleys * incipient
    noise_gain = (1 + rng.sample_coarse_noise(5) * rng.sample_uniform(0, 0.6)).clamp(min=0.2)
    height = (
        height
        + rng.sample_fine_noise(1.2, 2.6, 1.6) * rng.sample_uniform(0.25, 0.9) ** 2 * noise_gain
    )
    height = height + rng.sample_fine_noise(0.5, 1.1) * rng.sample_uniform(0, 0.75) ** 2
    # Dry and worn ridges break into beads, and capacitive sensors add speckle.
    beads = rng.sample_fine_noise(0.8, 2.0) * rng.sample_uniform_or_zero(0.3, 0.3, 0.95)
    height = height + beads * torch.lerp(noise_gain, crests + 0.3, rng.sample_bernoulli(0.5))
    height = height + rng.sample_fine_noise(3, 8, 3) * rng.sample_uniform(0, 0.6) ** 2
    scar = _clamp_unit(rng.sample_coarse_noise(6) * 2 - rng.sample_uniform(2, 4))
    scar = scar * rng.sample_bernoulli(0.2)
    height = torch.lerp(height, rng.sample_fine_noise(1.3, 3, 3), scar)
    height = height * _render_worn_area(rng)
    for probability in (0.55, 0.25, 0.1):
        crease = _render_creases(rng, probability) * rng.sample_uniform(0.6, 1)
        height = height + crease * (-1.6 - height)
    return height


def _compute_contact(height: Tensor, depth: Tensor, rng: BatchRandomGenerator) -> Tensor:
    """Returns the contact fraction per pixel. `depth` is the distance inside the finger's edge."""
    pressure = rng.sample_normal(0.42).clamp(-0.95, 0.95)
    # A very wet finger shows only the deepest valleys, and a very dry one only the crests.
    extreme_pressure = rng.sample_uniform(0.6, 1.0) * (rng.sample_bernoulli(0.55) * 2 - 1)
    pressure = torch.lerp(pressure, extreme_pressure, rng.sample_bernoulli(0.14))
    pressure = pressure + rng.sample_coarse_noise(3) * rng.sample_uniform(0, 0.4)
    pressure = pressure + rng.sample_coarse_noise(12) * rng.sample_uniform(0, 0.5) ** 2
    edge_width = rng.sample_log_uniform(5, 60)
    near_edge = _clamp_unit(1 - depth / edge_width)
    dark_rim = rng.sample_bernoulli(0.12)
    pressure = pressure + near_edge * torch.lerp(-1.0 - pressure, pressure * 0 + 1.2, dark_rim)
    sharpness = rng.sample_log_uniform(1.3, 9)
    contact = torch.sigmoid(sharpness * (height + pressure))
    return contact * _clamp_unit((depth + 7) / rng.sample_uniform(3, 12))


def _render_marks(rng: BatchRandomGenerator) -> Tensor:
    """Returns a mask, from 0 to 1, of ruled lines, handwriting, lettering and punch holes."""
    u, v = rng.rotate_axes()
    ruled_line = _clamp_unit(rng.sample_uniform(1, 3.5) - (v - rng.sample_normal(80)).abs())
    ruled_line = ruled_line * rng.sample_bernoulli(0.15)
    band = _clamp_unit(rng.sample_uniform(10, 30) - (u - rng.sample_normal(80)).abs())
    band = band * rng.sample_bernoulli(0.15)
    strokes = (
        _clamp_unit(rng.sample_uniform(1.2, 2.5) - rng.sample_fine_noise(4, 12, 2).abs() * 9) * band
    )
    radius = torch.hypot(u - rng.sample_normal(70), v - rng.sample_normal(70))
    hole = _clamp_unit(rng.sample_uniform(8, 65) - radius) * rng.sample_bernoulli(0.06)
    return torch.maximum(torch.maximum(ruled_line, strokes) * rng.sample_uniform(0.4, 1), hole)


def _render_background(latent_print: Tensor, rng: BatchRandomGenerator) -> Tensor:
    """Returns the darkness of an empty sensor or card."""
    background = rng.sample_fine_noise(0.6, 3, 3) * rng.sample_uniform_or_zero(0.6, 0, 0.3) ** 2
    specks = _clamp_unit(
        rng.sample_fine_noise(0.9, 3) * 2
        - rng.sample_uniform(3.5, 6.5)
        + rng.sample_coarse_noise(3)
    )
    background = background + specks * rng.sample_uniform_or_zero(0.5, 0.2, 1)
    stripes = rng.sample_texture(rng.x / rng.sample_log_uniform(0.5, 3), rng.y / 300)
    background = background + stripes * rng.sample_uniform_or_zero(0.2, 0, 0.07)
    residue = _clamp_unit(latent_print + rng.sample_fine_noise(0.8, 2) * 0.5) * _clamp_unit(
        rng.sample_coarse_noise(2) + 0.5
    )
    return background + residue * rng.sample_uniform_or_zero(0.2, 0.02, 0.16)


def _render_water(contact: Tensor, rng: BatchRandomGenerator) -> Tensor:
    """Returns a mask, from 0 to 1, of water that fills valleys and joins adjacent ridges."""
    level = (
        apply_gaussian_blur(contact, 2.5) * 6
        + rng.sample_fine_noise(2.5, 6, 2) * 1.2
        + rng.sample_coarse_noise(4)
        - rng.sample_uniform(3, 5.5)
    )
    return _clamp_unit(level * 1.5) * rng.sample_uniform_or_zero(0.08, 0.6, 1)


def _render_sensor_patch(rng: BatchRandomGenerator) -> Tensor:
    """Returns a mask, from 0 to 1, of a rectangle of reduced contrast, such as a reflection."""
    u, v = rng.rotate_axes()
    distance = torch.maximum((u - rng.sample_normal(50)).abs(), (v - rng.sample_normal(50)).abs())
    inside = _clamp_unit((rng.sample_uniform(12, 45) - distance) / rng.sample_log_uniform(1, 15))
    return inside * rng.sample_uniform_or_zero(0.08, 0.4, 0.9)


def _reduce_resolution(darkness: Tensor, rng: BatchRandomGenerator) -> Tensor:
    """Returns `darkness` with a few images captured at a half or a third of the resolution."""
    for factor in (2, 3):
        size = rng.image_size // factor
        reduced = functional.interpolate(darkness, size, mode="bilinear", antialias=True)
        restored = functional.interpolate(reduced, rng.image_size, mode="bicubic")
        darkness = torch.lerp(darkness, restored, rng.sample_bernoulli(0.04))
    return darkness


def _simulate_optics(darkness: Tensor, rng: BatchRandomGenerator) -> Tensor:
    blurred = apply_gaussian_blur(darkness, 0.8)
    defocused = apply_gaussian_blur(blurred, 1.5)
    darkness = torch.lerp(darkness, blurred, rng.sample_uniform_or_zero(0.8, 0, 1))
    defocus = rng.sample_uniform_or_zero(0.3, 0.3, 1) * _clamp_unit(
        rng.sample_coarse_noise(3) + rng.sample_uniform(0, 1.5)
    )
    darkness = torch.lerp(darkness, defocused, defocus)
    darkness = darkness + rng.sample_uniform_or_zero(0.15, 0, 1.5) * (darkness - defocused)
    # Finger motion, or a swipe sensor, adds or subtracts a shifted copy.
    shift_difference = defocused.roll((2, 1), (2, 3)) - defocused
    return darkness + shift_difference * rng.sample_normal(0.6) * rng.sample_bernoulli(0.15)


def simulate_capture(
    relief: Tensor, depth: Tensor, rng: BatchRandomGenerator
) -> tuple[Tensor, Tensor]:
    """Returns gray levels from 0 to 255, and a mask, from 0 to 1, of the unoccluded pixels."""
    contact = _compute_contact(_add_skin_detail(relief, rng), depth, rng)
    inside = _clamp_unit(depth / 10 + 0.5)
    strength = (rng.sample_coarse_noise(4) * rng.sample_uniform(0, 0.45)).exp()
    strength = strength * (rng.sample_fine_noise(2, 8) * rng.sample_uniform(0, 0.3)).exp()
    darkness = contact * strength / (0.6 + 0.4 * strength)
    smudge = _clamp_unit(rng.sample_coarse_noise(5) * 0.6 + rng.sample_uniform(-0.3, 0.7)) * inside
    darkness = darkness + smudge * rng.sample_uniform_or_zero(0.45, 0.3, 0.92) * (1.1 - darkness)
    drops = _clamp_unit(
        rng.sample_fine_noise(2.5, 7) * 3
        + rng.sample_coarse_noise(3) * 2
        - rng.sample_uniform(3, 7)
        + contact
    )
    drop_opacity = drops * inside * rng.sample_uniform_or_zero(0.12, 0.7, 1)
    drop_opacity = torch.maximum(drop_opacity, _render_water(contact, rng) * inside)
    darkness = darkness + drop_opacity * (1.4 - darkness)
    darkness = darkness + _render_sensor_patch(rng) * (rng.sample_uniform(0.2, 1) - darkness)
    # A faint print may lie beside much darker marks.
    inked_fraction = 1 - rng.sample_uniform_or_zero(0.1, 0.4, 0.75)
    darkness = darkness * inked_fraction
    darkness = darkness + (1 - inside) * rng.sample_uniform_or_zero(0.12, 0.2, 0.9)
    darkness = darkness + _render_background(relief.transpose(2, 3).roll(1, 0), rng) * (1 - contact)
    marks = _render_marks(rng)
    darkness = _simulate_optics(darkness + marks * (rng.sample_uniform(1, 1.8) - darkness), rng)
    darkness = darkness + rng.sample_coarse_noise(2) * rng.sample_uniform_or_zero(0.6, 0, 0.2)
    darkness = darkness + rng.sample_white_noise() * rng.sample_uniform(0, 0.33) ** 2

    # Many sensors saturate at white, and some at black.
    darkness = _reduce_resolution(darkness, rng)
    darkness = torch.maximum(darkness, rng.sample_uniform(-0.5, 0.3) * inked_fraction)
    darkness = torch.minimum(darkness, rng.sample_uniform(0.8, 2))
    darkness = torch.lerp(
        darkness, (darkness > 0.5 * inked_fraction).float(), rng.sample_bernoulli(0.02)
    )
    in_frame = _clamp_unit(
        rng.sample_uniform(40, 130) + 999 * rng.sample_bernoulli(0.8) - rng.rotate_axes()[0]
    )
    darkness = torch.lerp(rng.sample_uniform(-0.4, 1).expand_as(darkness), darkness, in_frame)
    gray = rng.sample_uniform(190, 250) - darkness * rng.sample_log_uniform(40, 200)
    unmarked = 1 - (apply_gaussian_blur(marks, 3) > 0.97).float()
    return gray.clamp(0, 255).round(), in_frame * unmarked
