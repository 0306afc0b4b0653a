"""The HAN in PyTorch: the peer in benchmarks, and the source of the Go tests' fixture."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from bench.peers.timing import Job, Runs

Text = list[list[int]]  # the word ids of each sentence


class Packing:
    """Sequences in PyTorch's packed order, so that no work goes into padding."""

    def __init__(self, lengths: list[int]) -> None:
        self.count = len(lengths)
        packed = pack_sequence(list(torch.split(torch.arange(sum(lengths)), lengths)), enforce_sorted=False)
        self.rows, self.batch_sizes = packed.data, packed.batch_sizes
        self.owner = torch.arange(self.count).repeat_interleave(torch.tensor(lengths))[self.rows]


class Batch:
    def __init__(self, texts: list[Text]) -> None:
        sentences = [sentence for text in texts for sentence in text]
        self.words = Packing([len(sentence) for sentence in sentences])
        self.sentences = Packing([len(text) for text in texts])
        self.ids = torch.tensor([word for sentence in sentences for word in sentence])[self.words.rows]

    def to(self, device: torch.device) -> "Batch":
        self.ids = self.ids.to(device)
        for packing in (self.words, self.sentences):
            packing.rows, packing.owner = packing.rows.to(device), packing.owner.to(device)
        return self


class Level(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, hidden, bidirectional=True)
        self.key = nn.Linear(2 * hidden, 2 * hidden)
        self.query = nn.Parameter(torch.randn(2 * hidden) / hidden**0.5)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        states: Tensor = self.gru(PackedSequence(x, packing.batch_sizes))[0].data
        weights: Tensor = (self.key(states).tanh() @ self.query).exp().unsqueeze(1)  # tanh keeps the scores small
        totals = weights.new_zeros(packing.count, 1).index_add(0, packing.owner, weights)
        return states.new_zeros(packing.count, states.shape[1]).index_add(0, packing.owner, weights * states) / totals


class HAN(nn.Module):
    def __init__(self, width: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.words, self.sentences = Level(width, hidden), Level(2 * hidden, hidden)
        self.out = nn.Linear(2 * hidden, classes)

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        sentences = self.words(vectors[batch.ids], batch.words)
        logits: Tensor = self.out(self.sentences(sentences[batch.sentences.rows], batch.sentences))
        return logits


def parts(job: Job, device: torch.device) -> tuple[HAN, torch.Tensor]:
    config = job["config"]
    with device:
        return HAN(config["Input"], config["Hidden"], config["Classes"]), torch.randn(job["words"], config["Input"])


def batches_of(job: Job, size: int, device: torch.device) -> list[Batch]:
    return [Batch(job["texts"][i : i + size]).to(device) for i in range(0, len(job["texts"]), size)]


def inference(job: Job, device: torch.device) -> Runs:
    net, vectors = parts(job, device)

    @torch.inference_mode()
    def predict(batches: list[Batch]) -> None:
        for batch in batches:
            net(vectors, batch).softmax(1)

    for size in (64, 256, 1024):
        yield partial(predict, batches_of(job, size, device))


def training(job: Job, device: torch.device) -> Runs:
    net, vectors = parts(job, device)
    batches, classes = batches_of(job, job["batch"], device), torch.arange(job["batch"], device=device) % 2
    optimiser = torch.optim.AdamW(net.parameters(), lr=2e-3, fused=True)

    def train() -> None:
        for batch in batches:
            optimiser.zero_grad()
            torch.autograd.backward(torch.nn.functional.cross_entropy(net(vectors, batch), classes))
            optimiser.step()

    yield train
