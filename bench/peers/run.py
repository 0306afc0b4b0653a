"""The peers of word2vec, the HAN and the n-gram model."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import fasttext
import gensim.models
import torch
import vowpalwabbit

from bench.peers import han
from bench.peers.timing import Job, Runs, main


def word2vec(job: Job) -> Runs:
    config = job["config"]
    yield lambda: gensim.models.Word2Vec(
        job["sentences"],
        vector_size=config["Dim"],
        window=config["Window"],
        min_count=config["MinCount"],
        max_final_vocab=config["MaxWords"],
        sample=config["Sample"],
        alpha=config["Rate"],
        min_alpha=config["Rate"],
        negative=job["negatives"],
        epochs=job["passes"],
        workers=job["cores"],
    )


def han_inference(job: Job) -> Runs:
    torch.set_num_threads(job["cores"])
    return han.inference(job, torch.device("cpu"))


def han_training(job: Job) -> Runs:
    torch.set_num_threads(job["cores"])
    return han.training(job, torch.device("cpu"))


def scratch_file(job: Job, name: str, lines: Iterable[str]) -> str:
    path = Path(job["scratch"], name)
    path.write_text("".join(f"{line}\n" for line in lines))
    return str(path)


def plain(text: str) -> str:
    """Both tools leave tokenizing to their caller."""
    return " ".join(re.findall(r"[\w']+|[!?]", text.lower()))


def fasttext_predict(job: Job) -> Runs:
    """Its own loop over a file of lines, with no Python and no output."""

    def rows(part: str) -> Iterable[str]:
        return (f"__label__{row['Label']} {plain(row['Text'])}" for row in job[part])

    model = fasttext.train_supervised(
        scratch_file(job, "train.txt", rows("labelled")), wordNgrams=2, dim=job["dim"], epoch=25, thread=1, verbose=0
    )
    yield partial(model.test, scratch_file(job, "test.txt", rows("records")))


def vowpal_learn(job: Job) -> Runs:
    """Its own driver over a file: parse, predict and learn."""
    rows = (f"{1 if row['Label'] == 'positive' else -1} | {plain(row['Text'])}" for row in job["records"])
    path = scratch_file(job, "vw.txt", rows)
    arguments = ["--quiet", "--ngram", "2", "-b", "20", "--loss_function", "logistic", "-d", path]
    yield lambda: vowpalwabbit.Workspace(arg_list=arguments).finish()


if __name__ == "__main__":
    main(word2vec, han_inference, han_training, fasttext_predict, vowpal_learn)
