"""Trains the network that computes the ridge map, on synthetic fingers only. Requires PyTorch."""

import argparse
import random
import time
from collections import deque
from pathlib import Path

import torch
from examples import CELL_SIZE, TensorDict, generate_pads, make_examples
from network import Layer, Network
from randomness import BatchRandomGenerator
from torch import Tensor
from torch.nn import functional

# The input is at half size, with 2 by 2 pixels as four channels. Comments give each layer's scale.
LAYERS = [
    Layer(32),  # 1/2
    Layer(32, stride=2),  # 1/4
    Layer(32),
    Layer(48, stride=2),  # 1/8
    Layer(48),
    Layer(80, stride=2),  # 1/16
    Layer(80),
    Layer(80),
    Layer(80),
    Layer(48, kernel_size=1, skip_layer_index=4),  # 1/8
    Layer(48),
    Layer(48),
    Layer(32, kernel_size=1, skip_layer_index=2),  # 1/4
    Layer(32),
    Layer(32),
    Layer(32),
    Layer(16, kernel_size=1),
]
# In the order of RidgeMap::Cell.
OUTPUT_CHANNELS = {
    "heatmap": 1,
    "offset": 2,
    "direction": 2,
    "bifurcation": 1,
    "finger": 1,
    "orientation": 2,
    "period": 1,
    "ridges": 4,
    "unused": 2,
}
IMAGE_SIZE, CROP_SIZE = 224, 160  # Pixels.
POOL_SIZE, IMAGES_PER_REFRESH, CROPS_PER_IMAGE = 4000, 8, 16
LEARNING_RATE = 1.5e-3


def compute_losses(output: Tensor, targets: TensorDict) -> TensorDict:
    predictions = dict(
        zip(OUTPUT_CHANNELS, output.split(list(OUTPUT_CHANNELS.values()), 1), strict=True)
    )

    def compute_cross_entropy(name: str) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            predictions[name], targets[name], reduction="none"
        )

    def compute_squared_error(name: str) -> Tensor:
        return (predictions[name] - targets[name]).square().sum(1, keepdim=True)

    def compute_weighted_mean(weight_name: str, loss: Tensor) -> Tensor:
        return (loss * targets[weight_name]).sum() / (targets[weight_name].sum() + 1)

    return {
        "heatmap": 60 * compute_cross_entropy("heatmap").mean(),
        "offset": 0.5
        * compute_weighted_mean("heatmap", (compute_squared_error("offset") + 0.05).sqrt()),
        "direction": compute_weighted_mean(
            "heatmap", (compute_squared_error("direction") + 0.01).sqrt()
        ),
        "bifurcation": 0.2 * compute_weighted_mean("heatmap", compute_cross_entropy("bifurcation")),
        "finger": 1.5 * compute_cross_entropy("finger").mean(),
        "orientation": 3 * compute_weighted_mean("finger", compute_squared_error("orientation")),
        "period": 3
        * compute_weighted_mean("finger", (compute_squared_error("period") + 0.001).sqrt()),
        "ridges": 2 * compute_weighted_mean("finger", compute_squared_error("ridges")),
    }


class ExamplePool:
    """Recent examples. Generating one costs more than training on it, so each is cropped often."""

    def __init__(self, pads: TensorDict, device: str) -> None:
        self.pads, self.rng = pads, BatchRandomGenerator(IMAGES_PER_REFRESH, IMAGE_SIZE, device)
        self.examples: deque[TensorDict] = deque(maxlen=POOL_SIZE)

    def add_examples(self) -> None:
        new_examples = make_examples(self.pads, self.rng)
        for i in range(IMAGES_PER_REFRESH):
            self.examples.append({name: values[i].half() for name, values in new_examples.items()})

    def sample_crops(self, crop_count: int) -> TensorDict:
        def crop_example(example: TensorDict) -> TensorDict:
            x, y = (random.randrange(0, IMAGE_SIZE - CROP_SIZE + 1, CELL_SIZE) for _ in "xy")
            result = {}
            for name, values in example.items():
                step = IMAGE_SIZE // values.shape[-1]
                left, top, size = x // step, y // step, CROP_SIZE // step
                result[name] = values[:, top : top + size, left : left + size]
            return result

        crops = [crop_example(example) for example in random.choices(self.examples, k=crop_count)]
        return {name: torch.stack([c[name] for c in crops]).float() for name in crops[0]}


def train_network(network: Network, pool: ExamplePool, seconds: float, batch_size: int) -> None:
    """Trains for `seconds` of elapsed time, over which the learning rate decays to 0."""
    optimizer = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=0.02, fused=True
    )
    start_time, step = time.monotonic(), 0
    while (progress := (time.monotonic() - start_time) / seconds) < 1:
        step += 1
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, step / 150, 1.3 * (1 - progress))
        if step < 40 or random.random() < batch_size / (IMAGES_PER_REFRESH * CROPS_PER_IMAGE):
            pool.add_examples()
        targets = pool.sample_crops(batch_size)
        with torch.autocast(pool.rng.device, torch.bfloat16):
            output = network(targets["input"].contiguous(memory_format=torch.channels_last))
        losses = compute_losses(output.float(), targets)
        optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimizer.step()
        if step % 500 == 0:
            report = " ".join(f"{name} {loss.item():.3f}" for name, loss in losses.items())
            print(f"step {step}: {report}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("write_pads", type=Path, help="the built write_pads program")
    parser.add_argument("out", type=Path, help="weights to write")
    parser.add_argument("--resume", type=Path, help="weights to start from")
    parser.add_argument("--pads", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=2400)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    random.seed(args.seed)
    pads = generate_pads(args.write_pads, args.seed * args.pads, args.pads, args.device)
    network = Network(4, LAYERS).to(args.device, memory_format=torch.channels_last)
    torch.nn.init.constant_(network.convolutions[-1].bias[:1], -4)  # A low prior for minutiae.
    if args.resume:
        examples = make_examples(pads, BatchRandomGenerator(64, IMAGE_SIZE, args.device))
        network.import_weights(args.resume, examples["input"])
    train_network(network, ExamplePool(pads, args.device), args.seconds, args.batch)
    network.export_weights(args.out)


if __name__ == "__main__":
    main()
