"""Write a tiny BERT with random weights, and what PyTorch computes with it: outputs, gradients and optimiser steps.

Run it from the repository's root with `make fixtures`.
"""

import gzip
import json
import random
from pathlib import Path

import torch
import transformers

from learn.han.testdata.pytorch import numbers

HERE = Path(__file__).parent
CONFIG = {
    "vocab_size": 40,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "max_position_embeddings": 64,
}
CLASSES, STEPS, WARMUP, RATE, DECAY, CLIP = 3, 10, 3, 2e-3, 0.1, 0.5


def main() -> None:
    torch.manual_seed(1)
    rng = random.Random(1)
    config = transformers.BertConfig.from_dict({**CONFIG, "num_labels": CLASSES})
    model = transformers.BertForSequenceClassification(config).eval()  # Dropout's masks would differ from ours.
    weights = {name.removeprefix("bert."): weight for name, weight in model.named_parameters()}
    for name, weight in weights.items():
        torch.nn.init.normal_(weight, float(name.endswith("LayerNorm.weight")), 0.2)
    tensors = {f"start.{name}": weight.detach().clone() for name, weight in weights.items()}

    texts = [[rng.randrange(1, 40) for _ in range(length)] for length in (2, 60, 7, 17, 3, 33)]
    seconds = [0, 50, 3, 0, 0, 0]
    classes = [rng.randrange(CLASSES) for _ in texts]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(text) for text in texts], batch_first=True)
    segments = torch.stack([(torch.arange(ids.shape[1]) >= second) & (second > 0) for second in seconds])
    batch = {"input_ids": ids, "attention_mask": ids != 0, "token_type_ids": segments.long()}
    with torch.no_grad():
        tensors["probs"] = model(**batch).logits.softmax(1)
        hidden = model.bert(**batch).last_hidden_state
        tensors["mean"] = torch.nn.functional.normalize((hidden * (ids != 0)[..., None]).sum(1))
        tensors["first"] = torch.nn.functional.normalize(hidden[:, 0])

    groups = [
        {"params": [w for w in weights.values() if w.dim() == d], "weight_decay": DECAY * (d - 1)} for d in (1, 2)
    ]
    optimiser = torch.optim.AdamW(groups)
    for step in range(STEPS):
        for group in optimiser.param_groups:
            group["lr"] = RATE * ((step + 1) / (WARMUP + 1) if step < WARMUP else (STEPS - step) / (STEPS - WARMUP))
        optimiser.zero_grad()
        model(**batch, labels=torch.tensor(classes)).loss.backward()
        if step == 0:
            tensors |= {f"gradient.{name}": w.grad.clone() for name, w in weights.items() if w.grad is not None}
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP)
        optimiser.step()
    tensors |= {f"trained.{name}": weight.detach() for name, weight in weights.items()}

    fixture = {
        "config": {**CONFIG, "type_vocab_size": 2, "layer_norm_eps": 1e-12},
        "texts": [{"ids": text, "second": second} for text, second in zip(texts, seconds, strict=True)],
        "classes": classes,
        "schedule": {"rate": RATE, "decay": DECAY, "steps": STEPS, "warmup": WARMUP, "clip": CLIP},
        "tensors": {name: numbers(tensor) for name, tensor in tensors.items()},
    }
    (HERE / "pytorch.json.gz").write_bytes(gzip.compress(json.dumps(fixture).encode(), mtime=0))


if __name__ == "__main__":
    main()
