"""Time PyTorch on a GPU, for the jobs on standard input. It needs nothing but PyTorch, so it has a BERT of its own."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.peers import han
from bench.peers.timing import Job, Runs

DEVICE = torch.device(sys.argv[1])


class Layer(nn.Module):
    def __init__(self, hidden: int, heads: int, inner: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.out = nn.Linear(hidden, 3 * hidden), nn.Linear(hidden, hidden)
        self.up, self.down = nn.Linear(hidden, inner), nn.Linear(inner, hidden)
        self.attended, self.fed, self.drop = nn.LayerNorm(hidden), nn.LayerNorm(hidden), nn.Dropout(0.1)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        context = functional.scaled_dot_product_attention(q, k, v, mask, 0.1 * self.training)
        x = self.attended(x + self.drop(self.out(context.transpose(1, 2).flatten(2))))
        y: Tensor = self.fed(x + self.drop(self.down(functional.gelu(self.up(x)))))
        return y


class BERT(nn.Module):
    def __init__(self, c: Job) -> None:
        super().__init__()
        hidden = c["hidden_size"]
        self.words, self.positions = nn.Embedding(c["vocab_size"], hidden), nn.Embedding(512, hidden)
        self.norm, self.classifier = nn.LayerNorm(hidden), nn.Linear(hidden, 2)
        sizes = hidden, c["num_attention_heads"], c["intermediate_size"]
        self.layers = nn.ModuleList(Layer(*sizes) for _ in range(c["num_hidden_layers"]))

    def forward(self, ids: Tensor) -> Tensor:
        x: Tensor = self.norm(self.words(ids) + self.positions.weight[: ids.shape[1]])
        mask = ids != 0
        for layer in self.layers:
            x = layer(x, mask[:, None, None])
        return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def padded(texts: list[list[int]], size: int) -> list[Tensor]:
    rows = [torch.tensor(text) for text in texts]
    return [nn.utils.rnn.pad_sequence(rows[i : i + size], True).to(DEVICE) for i in range(0, len(rows), size)]


def bert_inference(job: Job) -> Runs:
    with DEVICE:
        model = BERT(job["config"]).bfloat16().eval()

    @torch.inference_mode()
    def predict(batches: list[Tensor]) -> None:
        torch.cat([model(ids) for ids in batches]).cpu()

    def predict_apart(batches: list[Tensor]) -> None:
        for ids in batches:
            predict([ids])

    if job["together"] < len(job["texts"]):
        yield partial(predict_apart, padded(job["texts"], job["together"]))
        return
    for size in (64, 256):
        yield partial(predict, padded(sorted(job["texts"], key=len), size))


def bert_training(job: Job) -> Runs:
    with DEVICE:
        model, classes = BERT(job["config"]), torch.arange(job["batch"]) % 2
    optimiser, batches = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=True), padded(job["texts"], job["batch"])

    def train() -> None:
        for ids in batches:
            optimiser.zero_grad()
            with torch.autocast(DEVICE.type, torch.bfloat16):
                loss = functional.cross_entropy(model.classifier(model(ids)), classes)
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()

    yield train


JOBS: dict[str, Callable[[Job], Runs]] = {
    "bert_inference": bert_inference,
    "bert_training": bert_training,
    "han_inference": partial(han.inference, device=DEVICE),
    "han_training": partial(han.training, device=DEVICE),
}


def seconds(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    torch.zeros(1, device=DEVICE).item()  # It waits for the GPU.
    return time.perf_counter() - began


def peak() -> float:
    """Return the operations a second of a large product."""
    size, repeats = (8192, 20) if DEVICE.type == "cuda" else (64, 1)
    x = torch.randn(size, size, device=DEVICE, dtype=torch.bfloat16)
    return 2 * repeats * size**3 / min(seconds(lambda: [x @ x for _ in range(repeats)]) for _ in range(3))


if __name__ == "__main__":
    jobs = json.load(sys.stdin)
    times = [min(seconds(run) for run in JOBS[job["kind"]](job) for _ in range(4)) for job in jobs]
    print(json.dumps({"Seconds": times, "Peak": peak()}))
