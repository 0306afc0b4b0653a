"""Print the labels that TF-IDF with logistic regression gives, for a few sensible settings, as JSON."""

import json
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression


def main(path: str) -> None:
    job = json.loads(Path(path).read_text())
    words = TfidfVectorizer(sublinear_tf=True)
    known = words.fit_transform(row["Text"] for row in job["labelled"])
    rest = words.transform(row["Text"] for row in job["records"])
    labels = [row["Label"] for row in job["labelled"]]
    models = [
        LogisticRegression(C=strength, class_weight=weights, max_iter=1000)
        for strength in (1, 10)
        for weights in (None, "balanced")
    ]
    print(json.dumps([model.fit(known, labels).predict(rest).tolist() for model in models]))


if __name__ == "__main__":
    main(sys.argv[1])
