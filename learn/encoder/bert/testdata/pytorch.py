"""Write a tiny model of each family, and what PyTorch computes with it: outputs, gradients and optimiser steps.

Run it from the repository's root with `make fixtures`.
"""

import gzip
import json
import random
from pathlib import Path
from typing import Any

import torch
import transformers

from learn.han.testdata.pytorch import numbers

HERE = Path(__file__).parent
SIZES = {
    "vocab_size": 40,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "max_position_embeddings": 64,
}
UNUSED_IDS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1, "cls_token_id": 1, "sep_token_id": 1}
FAMILIES: dict[str, dict[str, Any]] = {
    "bert": {**SIZES, "hidden_size": 32, "intermediate_size": 48},
    "distilbert": {**SIZES, "hidden_dim": 24},
    "roberta": {**SIZES, "type_vocab_size": 1},
    "mpnet": {**SIZES, "max_position_embeddings": 142},
    "modernbert": {**SIZES, **UNUSED_IDS, "num_hidden_layers": 3, "local_attention": 10, "classifier_pooling": "mean"},
}
CLASSES, STEPS, WARMUP, RATE, DECAY, CLIP = 3, 10, 3, 2e-3, 0.1, 0.5


def fixture_of(family: str, settings: dict[str, Any]) -> dict[str, Any]:
    torch.manual_seed(1)
    rng = random.Random(1)
    config = transformers.AutoConfig.for_model(family, **settings, num_labels=CLASSES)
    # Dropout's masks would differ from ours.
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    weights = dict(model.named_parameters())
    for name, weight in weights.items():
        torch.nn.init.normal_(weight, float(name.lower().endswith("norm.weight")), 0.2)
    tensors = {f"start.{name}": weight.detach().clone() for name, weight in weights.items()}

    longest = config.max_position_embeddings - 4
    texts = [[rng.randrange(2, 40) for _ in range(length)] for length in (2, longest, 7, 17, 3, 33)]
    seconds = [0, 50, 3, 0, 0, 0] if family == "bert" else [0] * len(texts)
    classes = [rng.randrange(CLASSES) for _ in texts]
    rows = [torch.tensor(text) for text in texts]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=config.pad_token_id)
    mask = ids != config.pad_token_id
    batch = {"input_ids": ids, "attention_mask": mask}
    if family == "bert":
        segments = [(torch.arange(longest) >= second) & (second > 0) for second in seconds]
        batch["token_type_ids"] = torch.stack(segments).long()
    with torch.no_grad():
        tensors["logits"] = model(**batch).logits
        tensors["probs"] = tensors["logits"].softmax(1)
        hidden = model.base_model(**batch).last_hidden_state
        tensors["mean"] = torch.nn.functional.normalize((hidden * mask[..., None]).sum(1))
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

    config.architectures = [type(model).__name__]
    return {
        "file": json.loads(config.to_json_string()),
        "texts": [{"ids": text, "second": second} for text, second in zip(texts, seconds, strict=True)],
        "classes": classes,
        "schedule": {"rate": RATE, "decay": DECAY, "steps": STEPS, "warmup": WARMUP, "clip": CLIP},
        "tensors": {name: numbers(tensor) for name, tensor in tensors.items()},
    }


if __name__ == "__main__":
    fixtures = {family: fixture_of(family, settings) for family, settings in FAMILIES.items()}
    (HERE / "pytorch.json.gz").write_bytes(gzip.compress(json.dumps(fixtures).encode(), mtime=0))
