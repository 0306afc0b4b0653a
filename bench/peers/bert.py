"""The peers of the BERT encoder: ONNX Runtime, PyTorch and Hugging Face's tokenizers."""

import contextlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
import tokenizers
import torch
import transformers
from onnx import TensorProto
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from torch import Tensor

from bench.peers.timing import Job, Runs, main

Batch = tuple[Tensor, Tensor]  # ids and mask


def padded(texts: list[list[int]], size: int) -> list[Batch]:
    batches = []
    for i in range(0, len(texts), size):
        rows = [torch.tensor(t) for t in texts[i : i + size]]
        ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
        batches.append((ids.clamp(min=0), (ids >= 0).long()))
    return batches


def each_size(job: Job, predict: Callable[[Tensor, Tensor], object]) -> Runs:
    """Batches sorted by length, which leaves hardly any padding."""

    def run(batches: list[Batch]) -> None:
        for batch in batches:
            predict(*batch)

    for size in job["sizes"]:
        yield partial(run, padded(sorted(job["texts"], key=len), size))


class Hidden(torch.nn.Module):
    def __init__(self, folder: str, attention: str) -> None:
        super().__init__()
        self.bert = transformers.AutoModel.from_pretrained(folder, attn_implementation=attention)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        hidden: Tensor = self.bert(input_ids=ids, attention_mask=mask).last_hidden_state
        return hidden


def pytorch_inference(job: Job) -> Runs:
    torch.set_num_threads(job["cores"])
    return each_size(job, torch.inference_mode()(Hidden(job["folder"], "sdpa").eval()))


def onnx_file(job: Job) -> Path:
    """Export, apply ONNX Runtime's own fusions for BERT, and quantize as Optimum does for AVX2."""
    plain, quantized = (Path(job["scratch"], f"{Path(job['folder']).name}-{name}.onnx") for name in ("f32", "int8"))
    if not quantized.exists():
        model, axes = Hidden(job["folder"], "eager").eval(), {0: "texts", 1: "tokens"}
        config = model.bert.config
        example = padded([[1, 2, 3], [1, 2]], 2)[0]
        names, shapes = ["ids", "mask"], {"ids": axes, "mask": axes}
        torch.onnx.export(model, example, plain, input_names=names, dynamic_axes=shapes, dynamo=False)
        optimize_model(str(plain), "bert", config.num_attention_heads, config.hidden_size).save_model_to_file(
            str(plain)
        )
        options = {"DefaultTensorType": TensorProto.FLOAT}
        quantize_dynamic(plain, quantized, weight_type=QuantType.QInt8, extra_options=options)
    return quantized if job["precision"] == "int8" else plain


def onnx_inference(job: Job) -> Runs:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job["cores"]
    with contextlib.redirect_stdout(sys.stderr):
        session = onnxruntime.InferenceSession(onnx_file(job), options)
    return each_size(job, lambda ids, mask: session.run(None, {"ids": ids.numpy(), "mask": mask.numpy()}))


def pytorch_training(job: Job) -> Runs:
    """What transformers' Trainer does in a step: batches in their order, padded to their longest."""
    torch.set_num_threads(job["cores"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(job["folder"]).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=True)

    def train(batches: list[Batch]) -> None:
        for ids, mask in batches:
            optimiser.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled=job["precision"] == "bf16"):
                loss = model(input_ids=ids, attention_mask=mask, labels=torch.arange(len(ids)) % 2).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()

    yield partial(train, padded(job["texts"], job["batch"]))


def tokenize(job: Job) -> Runs:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    tokenizer = tokenizers.Tokenizer.from_file(str(Path(job["folder"], "tokenizer.json")))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    yield partial(tokenizer.encode_batch_fast, job["texts"], add_special_tokens=False)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    main(pytorch_inference, onnx_inference, pytorch_training, tokenize)
