"""Write pytorch.json.gz: a small HAN's outputs, gradients and optimiser steps, computed by PyTorch.

Run it from the repository's root with `make fixtures`.
"""

import gzip
import json
import random
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from bench.peers.han import HAN, Batch

INPUT, HIDDEN, CLASSES, WORDS, STEPS = 8, 16, 3, 30, 10


def flatten(net: HAN, part: Callable[[Tensor], Tensor | None]) -> list[float]:
    """Lay out one part of each parameter as labeltide's Net does."""

    def of(module: nn.Module, name: str) -> Tensor:
        tensor = part(module.get_parameter(name))
        assert tensor is not None
        return tensor.t()

    pieces: list[Tensor] = []
    for level in (net.words, net.sentences):
        for name, axis in (("weight_ih", 1), ("bias_ih", 0), ("weight_hh", 0), ("bias_hh", 0)):
            pieces.append(torch.cat([of(level.gru, f"{name}_l0{way}") for way in ("", "_reverse")], axis))
        pieces += [of(level, name) for name in ("key.weight", "key.bias", "query")]
    pieces += [of(net.out, "weight"), of(net.out, "bias")]
    return numbers(torch.cat([piece.flatten() for piece in pieces]))


def numbers(tensor: Tensor) -> list[float]:
    return [float(f"{value:.7g}") for value in tensor.flatten().tolist()]


def main() -> None:
    torch.manual_seed(1)
    rng = random.Random(1)
    texts = [
        [[rng.randrange(WORDS) for _ in range(rng.randint(1, 7))] for _ in range(rng.randint(1, 5))] for _ in range(12)
    ]
    classes = torch.tensor([rng.randrange(CLASSES) for _ in texts])
    vectors, batch, net = torch.randn(WORDS, INPUT), Batch(texts), HAN(INPUT, HIDDEN, CLASSES)
    fixture = {
        "config": {"input": INPUT, "hidden": HIDDEN, "classes": CLASSES},
        "texts": texts,
        "classes": classes.tolist(),
        "vectors": numbers(vectors),
        "weights": flatten(net, Tensor.detach),
        "probs": numbers(net(vectors, batch).softmax(1)),
        "steps": STEPS,
    }
    optimiser = torch.optim.AdamW(net.parameters(), lr=2e-3, weight_decay=0.01)
    for step in range(STEPS):
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(net(vectors, batch), classes))
        if step == 0:
            fixture["gradients"] = flatten(net, lambda parameter: parameter.grad)
        optimiser.step()
    fixture["trained"] = flatten(net, Tensor.detach)
    Path(__file__).with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(fixture).encode(), mtime=0))


if __name__ == "__main__":
    main()
