"""Trains the network that computes the search code of each minutia. Requires PyTorch.

A code is the signs of the first outputs. The other outputs are used for probes: a weight per code
bit and a bias, whose signed sum is the log odds that a code belongs to the same minutia. There are
three such heads, for increasingly long prefixes of the code.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import torch
from network import MAX_ACTIVATION, MAX_LEVEL, Layer, Network
from torch import Tensor
from torch.nn import functional

CHANNEL_COUNT = 264  # Must equal kChannelCount in matcher/index/neighborhood.cc.
RECORD_DTYPE = np.dtype(
    [("cylinders", "u1", (2, CHANNEL_COUNT)), ("direction", "u1"), ("finger", "u1")]
)
CODE_BITS = 64
# For each head: its bit count, as in short_code.h; the log odds at which it must discriminate
# best; and its weight in the loss.
HEADS = [(4, 0.0, 0.3), (32, 4.5, 1.0), (64, 6.0, 1.0)]
LAYERS = [Layer(256, kernel_size=1), Layer(176, kernel_size=1)]
# Non-mated pairs are formed within a group of minutiae with similar directions, as in a search.
GROUP_COUNT, GROUP_SIZE = 4, 112
LEARNING_RATE = 6e-3


def make_output_transform() -> tuple[Tensor, Tensor]:
    """Returns an affine output map that initializes each bit's weight from that bit's logit."""
    output_count = LAYERS[-1].output_count
    matrix, offset = torch.eye(output_count), torch.zeros(output_count)
    head_start = CODE_BITS
    for bit_count, _, _ in HEADS:
        matrix[head_start : head_start + bit_count] *= 0.2
        matrix[head_start : head_start + bit_count, :bit_count] = 0.3 * torch.eye(bit_count)
        offset[head_start + bit_count] = -1 - bit_count / 16
        head_start += bit_count + 1
    return matrix, offset


def sample_batch(records: np.ndarray, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Returns levels (group, minutia, impression, channel) and finger IDs (group, minutia)."""
    batch = records[random.integers(len(records), size=GROUP_COUNT * GROUP_SIZE)]
    batch = batch[np.argsort(batch["direction"] + random.integers(256, dtype=np.uint8))]
    cylinders = torch.from_numpy(batch["cylinders"].copy()).view(
        GROUP_COUNT, GROUP_SIZE, 2, CHANNEL_COUNT
    )
    return cylinders.float(), torch.from_numpy(batch["finger"].copy()).view(GROUP_COUNT, GROUP_SIZE)


def compute_loss(outputs: Tensor, finger_ids: Tensor, progress: float) -> Tensor:
    """Returns the noise-contrastive loss. Soft signs sharpen as `progress` goes from 0 to 1."""
    code_logits = outputs[..., :CODE_BITS].flip(2).flatten(1, 2)
    soft_signs = torch.tanh(code_logits / code_logits.std((0, 1)) * (1.5 + 3 * progress))
    signs = soft_signs + (code_logits.sign() - soft_signs).detach() * (progress > 0.6)
    probes, finger_ids = outputs.flatten(1, 2), finger_ids.repeat_interleave(2, 1)
    non_mated_weights = (finger_ids[:, :, None] != finger_ids[:, None, :]).float()
    non_mated_weights /= non_mated_weights.sum()
    loss, head_start = torch.zeros(()), CODE_BITS
    for bit_count, threshold, loss_weight in HEADS:
        log_odds = (
            probes[..., head_start : head_start + bit_count] @ signs[..., :bit_count].mT
            + probes[..., head_start + bit_count, None]
        )
        mated_loss = functional.softplus(threshold - log_odds.diagonal(0, 1, 2)).mean()
        non_mated_loss = (functional.softplus(log_odds - threshold) * non_mated_weights).sum()
        loss = loss + loss_weight * (mated_loss + math.exp(threshold) * non_mated_loss)
        head_start += bit_count + 1
    return loss


def train_network(records: np.ndarray, step_count: int) -> Network:
    network = Network(CHANNEL_COUNT, LAYERS).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=0.05, fused=True
    )
    random = np.random.default_rng(1)
    matrix, offset = make_output_transform()
    for step in range(step_count):
        rate_factor = min(1, (step + 1) / 30, 1.5 * (1 - step / step_count))
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * rate_factor
        levels, finger_ids = sample_batch(records, random)
        inputs = levels.permute(0, 3, 1, 2) * (MAX_ACTIVATION / MAX_LEVEL)
        outputs = network(inputs).permute(0, 2, 3, 1)
        loss = compute_loss(outputs @ matrix.T + offset, finger_ids, step / step_count)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 500 == 0:
            print(f"step {step}: {loss.item():.3f}", flush=True)
    last_layer = network.convolutions[-1]
    last_layer.weight.data = (matrix @ last_layer.weight.flatten(1))[:, :, None, None].detach()
    last_layer.bias.data = (matrix @ last_layer.bias + offset).detach()
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cylinders", type=Path, help="the output of write_cylinders")
    parser.add_argument("out", type=Path, help="weights to write")
    parser.add_argument("--steps", type=int, default=12000)
    args = parser.parse_args()
    torch.manual_seed(1)
    train_network(np.fromfile(args.cylinders, RECORD_DTYPE), args.steps).export_weights(args.out)


if __name__ == "__main__":
    main()
