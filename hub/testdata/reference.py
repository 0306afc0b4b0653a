"""Answer a job from the Go tests with what Hugging Face's libraries compute. Both are JSON, on standard input and output."""

import json
import sys
from typing import Any

import torch
import transformers

Job = dict[str, Any]


def ids(job: Job) -> list[list[int]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["folder"], split_special_tokens=True)
    result: list[list[int]] = tokenizer(job["texts"], add_special_tokens=False, verbose=False)["input_ids"]
    return result


def embeddings(job: Job) -> list[list[float]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["folder"])
    batch = tokenizer([job["prefix"] + text for text in job["texts"]], padding=True, return_tensors="pt")
    hidden = transformers.AutoModel.from_pretrained(job["folder"])(**batch).last_hidden_state
    return torch.nn.functional.normalize((hidden * batch["attention_mask"][..., None]).sum(1)).tolist()


def classes(job: Job) -> list[list[float]]:
    """As a user would: through the pipeline."""
    pipeline = transformers.pipeline("text-classification", job["folder"], top_k=None, truncation=True)
    inputs = [{"text": text, "text_pair": target or None} for text, target in job["pairs"]]
    answers: list[Any] = [pipeline([one])[0] for one in inputs]
    return [[next(a["score"] for a in answer if a["label"] == label) for label in job["labels"]] for answer in answers]


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad():
        jobs = json.load(sys.stdin)
        json.dump([globals()[job["kind"]](job) for job in jobs], sys.stdout)
