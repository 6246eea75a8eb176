"""Small convolutional networks, and their export to the 8-bit form that network.cc runs."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

# Activations range from 0 to MAX_ACTIVATION, which the export maps to 0..MAX_LEVEL.
MAX_ACTIVATION = 6.0
MAX_LEVEL = 127
RUN_LENGTH = 24  # Must equal Convolution::kRunLength.


@dataclass(frozen=True)
class Layer:
    output_count: int
    kernel_size: int = 3
    stride: int = 1
    # If not negative, the output is upsampled by 2 and added to this earlier layer's output.
    skip_layer_index: int = -1


def _quantize_weights(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Returns int8 weights within the overflow bound of convolution.h, and each output's scale."""
    rows = weights.permute(0, 2, 3, 1).flatten(2)
    runs = functional.pad(rows, (0, -rows.shape[2] % RUN_LENGTH)).view(
        len(rows), -1, RUN_LENGTH // 4, 2, 2
    )
    scale = weights.abs().amax((1, 2, 3)).clamp(min=1e-8) / MAX_LEVEL
    while True:
        quantized = (runs / scale.view(-1, 1, 1, 1, 1)).round()
        extremes = torch.stack((quantized, -quantized), 1).clamp(min=0).sum((3, 5)).amax((1, 2, 3))
        overflows = extremes * MAX_LEVEL >= 2**15
        if not overflows.any():
            return (weights / scale.view(-1, 1, 1, 1)).round().to(torch.int8), scale
        scale = torch.where(overflows, scale * 1.02, scale)


class Network(nn.Module):
    """A sequence of convolutions. All but the last have batch normalization and ReLU6."""

    def __init__(self, input_count: int, layers: list[Layer]) -> None:
        super().__init__()
        self.layers = layers
        channel_counts = [input_count] + [layer.output_count for layer in layers]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(
                channel_count,
                x.output_count,
                x.kernel_size,
                x.stride,
                x.kernel_size // 2,
                bias=x is layers[-1],
            )
            for channel_count, x in zip(channel_counts, layers, strict=False)
        )
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(channel_count) for channel_count in channel_counts[1:-1]
        )

    def forward(self, x: Tensor) -> Tensor:
        layer_outputs: list[Tensor] = []
        for layer, convolution, norm in zip(
            self.layers, self.convolutions, self.norms, strict=False
        ):
            x = functional.relu6(norm(convolution(x)))
            if layer.skip_layer_index >= 0:
                upsampled = functional.interpolate(x, scale_factor=2).to(x.dtype)
                x = functional.relu6(upsampled + layer_outputs[layer.skip_layer_index])
            layer_outputs.append(x)
        return self.convolutions[-1](x)

    @torch.no_grad()
    def export_weights(self, path: Path) -> None:
        """Writes the quantized weights to `path`, in the format that network.h describes."""
        parts = [struct.pack("<i", len(self.layers))]
        for index, (layer, conv) in enumerate(zip(self.layers, self.convolutions, strict=True)):
            weights, bias, output_scale = conv.weight, conv.bias, 1.0
            if index < len(self.norms):
                norm = self.norms[index]
                gain = norm.weight / (norm.running_var + norm.eps).sqrt()
                weights = weights * gain[:, None, None, None]
                bias = norm.bias - norm.running_mean * gain
                output_scale = MAX_ACTIVATION / MAX_LEVEL
            quantized, scale = _quantize_weights(weights)
            shape = (
                conv.in_channels,
                layer.output_count,
                layer.kernel_size,
                layer.stride,
                layer.skip_layer_index,
            )
            parts.append(struct.pack("<5i", *shape))
            # Axis order: kernel row, kernel column, group of 4 inputs, output, input in the group.
            packed = (
                quantized.permute(2, 3, 1, 0).reshape(-1, 4, layer.output_count).permute(0, 2, 1)
            )
            for values in (
                scale * MAX_ACTIVATION / MAX_LEVEL / output_scale,
                bias / output_scale,
                packed,
            ):
                parts.append(values.contiguous().cpu().numpy().tobytes())
        path.write_bytes(b"".join(parts))

    @torch.no_grad()
    def import_weights(self, path: Path, inputs: Tensor) -> None:
        """Inverts `export_weights`. The statistics of `inputs` initialize the normalization."""
        data = io.BytesIO(path.read_bytes()[4:])

        def read_values(dtype: torch.dtype, value_count: int) -> Tensor:
            buffer = bytearray(data.read(value_count * dtype.itemsize))
            return torch.frombuffer(buffer, dtype=dtype).float().to(inputs.device)

        for index, conv in enumerate(self.convolutions):
            input_count, output_count, size, _, _ = read_values(torch.int32, 5).int().tolist()
            scale, bias = (read_values(torch.float32, output_count) for _ in range(2))
            packed = read_values(torch.int8, size * size * input_count * output_count)
            weights = packed.view(size, size, -1, output_count, 4).permute(3, 2, 4, 0, 1)
            conv.weight.copy_(weights.flatten(1, 2) * scale.view(-1, 1, 1, 1))
            if index == len(self.norms):
                conv.weight *= MAX_LEVEL / MAX_ACTIVATION
                conv.bias.copy_(bias)
            else:
                self.norms[index].bias.copy_(bias * MAX_ACTIVATION / MAX_LEVEL)

        def absorb_statistics(norm: nn.Module, arguments: tuple[Tensor]) -> None:
            variance, mean = torch.var_mean(arguments[0], (0, 2, 3))
            norm.weight.copy_((variance + norm.eps).sqrt())
            norm.bias += mean

        hooks = [norm.register_forward_pre_hook(absorb_statistics) for norm in self.norms]
        self(inputs)
        for hook in hooks:
            hook.remove()
