"""The peers that embed texts, run as those of headline.py are."""

import hashlib
import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from bench.peers.timing import Job, Run, Texts, answer

Embed = Callable[[Texts], NDArray[numpy.float32]]


def with_head(embed: Embed, known: Texts, labels: Texts, texts: Texts) -> Run:
    """Class-balanced logistic regression on embeddings of length 1."""
    head = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    head.fit(embed(known), labels)
    return lambda: list(head.predict(embed(texts)))


def kept_folder(job: Job, name: str, *examples: Texts) -> Path:
    """Where a model stays for later runs, since training is slow and is not timed."""
    sources = json.dumps([job["folder"], job["prefix"], examples])
    return Path(job["kept"], f"{name}-{hashlib.sha256(sources.encode()).hexdigest()[:16]}")


def distilled(job: Job) -> Embed:
    """Model2Vec from the same encoder, with its defaults."""
    from model2vec import StaticModel
    from model2vec.distill import distill

    folder = kept_folder(job, "model2vec")
    if not folder.exists():
        distill(job["folder"], device="cpu").save_pretrained(folder)
    model = StaticModel.from_pretrained(folder)
    return lambda some: model.encode(some)


def model2vec(job: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    return with_head(distilled(job), known, labels, texts)


def model2vec_encode(job: Job, known: Texts, _: Texts, texts: Texts) -> Run:
    """The embeddings alone, with no answers."""
    embed = distilled(job)
    embed(known)

    def run() -> Texts:
        embed(texts)
        return []

    return run


def word_llama(_: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    """With the weights that its package holds."""
    import wordllama

    model = wordllama.WordLlama.load(cache_dir=Path(wordllama.__file__).parent, disable_download=True)
    return with_head(lambda some: model.embed(some, norm=True), known, labels, texts)


def train_set_fit(job: Job, known: Texts, labels: Texts, folder: Path) -> None:
    """100 steps on 16 pairs of up to 128 tokens, where its default of all pairs would take days on a CPU."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(job["folder"], device="cpu")
    model.model_body.max_seq_length = 128
    arguments = TrainingArguments(
        output_dir=job["scratch"], max_steps=100, save_strategy="no", report_to="none", show_progress_bar=False
    )
    rows = Dataset.from_dict({"text": known, "label": labels})
    Trainer(model=model, args=arguments, train_dataset=rows).train_embeddings(known, labels)
    model.model_body.save(str(folder), create_model_card=False)


def set_fit(job: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    from setfit import SetFitModel

    folder = kept_folder(job, "setfit", known, labels)
    known = [job["prefix"] + text for text in known]
    if not folder.exists():
        train_set_fit(job, known, labels, folder)
    model = SetFitModel.from_pretrained(str(folder), device="cpu")
    model.model_body.max_seq_length = 256

    # Its own head is not scaled to an encoder whose embeddings lie as close together as E5's.
    mean = model.encode(known).mean(0)

    def embed(some: Texts) -> NDArray[numpy.float32]:
        centred = model.encode(some) - mean
        unit: NDArray[numpy.float32] = centred / numpy.linalg.norm(centred, axis=1, keepdims=True)
        return unit

    return with_head(embed, known, labels, [job["prefix"] + text for text in texts])


if __name__ == "__main__":
    # Otherwise transformers takes our folder of that name for its optional package.
    sys.modules["kernels"] = None  # type: ignore[assignment]
    torch.set_num_threads(1)
    answer(model2vec, model2vec_encode, word_llama, set_fit)
