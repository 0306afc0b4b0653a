"""Train one peer on the labelled rows, and print its labels for the records and the CPU seconds that those took, as JSON.

Training is not timed. The two tools that leave tokenizing to their caller get that for nothing too, except in vowpal_raw.
"""

from pathlib import Path

import fasttext
import numpy
import onnxruntime
import river.feature_extraction
import river.naive_bayes
import tokenizers
import vowpalwabbit
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from bench.peers.bert import onnx_file
from bench.peers.run import plain, scratch_file
from bench.peers.timing import Job, Run, Texts, answer


def polarity(score: float) -> str:
    return "positive" if score >= 0 else "negative"


def fast_text(job: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    rows = (f"__label__{label} {plain(text)}" for text, label in zip(known, labels, strict=True))
    model = fasttext.train_supervised(
        scratch_file(job, "train.txt", rows), wordNgrams=2, dim=10, epoch=25, lr=1.0, thread=1, verbose=0
    )
    lines = [plain(text) + "\n" for text in texts]
    return lambda: [best[0][len("__label__") :] for best in model.f.multilinePredict(lines, 1, 0.0, "strict")[0]]


def train_vowpal(job: Job, known: Texts, labels: Texts) -> str:
    """Return the path of the model."""
    rows = [f"{1 if label == 'positive' else -1} | {plain(text)}" for text, label in zip(known, labels, strict=True)]
    model = str(Path(job["scratch"], "vw.model"))
    train = ["--ngram", "2", "-b", "20", "--loss_function", "logistic", "-f", model]
    vowpalwabbit.Workspace(arg_list=["--quiet", *train, "-d", scratch_file(job, "train.txt", rows * 5)]).finish()
    return model


def tokenized_file(job: Job, texts: Texts) -> str:
    return scratch_file(job, "test.txt", (f"| {plain(text)}" for text in texts))


def ask_vowpal(job: Job, model: str, path: str) -> Texts:
    scores = Path(job["scratch"], "vw.scores")
    vowpalwabbit.Workspace(arg_list=["--quiet", "-t", "-i", model, "-d", path, "-p", str(scores)]).finish()
    return [polarity(float(score)) for score in scores.read_text().split()]


def vowpal(job: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    model = train_vowpal(job, known, labels)
    path = tokenized_file(job, texts)
    return lambda: ask_vowpal(job, model, path)


def vowpal_raw(job: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    """Tokenizing, by a regular expression in Python, is timed too."""
    model = train_vowpal(job, known, labels)
    return lambda: ask_vowpal(job, model, tokenized_file(job, texts))


def river_bayes(_: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    words, model = river.feature_extraction.BagOfWords(), river.naive_bayes.MultinomialNB()
    for text, label in zip(known, labels, strict=True):
        model.learn_one(words.transform_one(text), label)
    return lambda: [str(model.predict_one(words.transform_one(text))) for text in texts]


def vader(_: Job, __: Texts, ___: Texts, texts: Texts) -> Run:
    analyser = SentimentIntensityAnalyzer()
    return lambda: [polarity(analyser.polarity_scores(text)["compound"]) for text in texts]


def tfidf(_: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=10, class_weight="balanced"))
    model.fit(known, labels)
    return lambda: list(model.predict(texts))


def onnx_head(job: Job, known: Texts, labels: Texts, texts: Texts) -> Run:
    """In int8, on 256 tokens, in batches sorted by length."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx_file(job | {"precision": "int8"}), options)
    tokenizer = tokenizers.Tokenizer.from_file(str(Path(job["folder"], "tokenizer.json")))
    tokenizer.enable_truncation(256)
    tokenizer.no_padding()

    def embed(some: Texts) -> NDArray[numpy.float64]:
        ids = [tokenizer.encode(job["prefix"] + text).ids for text in some]
        vectors: dict[int, NDArray[numpy.float64]] = {}
        order = sorted(range(len(ids)), key=lambda i: -len(ids[i]))
        while order:
            width = len(ids[order[0]])
            batch, order = order[: 512 // width], order[512 // width :]
            padded = numpy.array([ids[i] + [0] * (width - len(ids[i])) for i in batch])
            hidden = session.run(None, {"ids": padded, "mask": (padded != 0).astype(numpy.int64)})[0]
            vectors |= {i: hidden[row, : len(ids[i])].mean(0) for row, i in enumerate(batch)}
        return numpy.array([vectors[i] for i in range(len(ids))])

    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced"))
    head.fit(embed(known), labels)
    return lambda: list(head.predict(embed(texts)))


if __name__ == "__main__":
    answer(fast_text, vowpal, vowpal_raw, river_bayes, vader, tfidf, onnx_head)
