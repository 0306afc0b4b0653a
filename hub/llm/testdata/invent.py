"""Writes tiny GGUF models that behave as large ones do in one respect.

invent.py OUT thinker TEMPLATE TOKEN   writes a label only after TOKEN, and anywhere else <think>
invent.py OUT mamba                    is recurrent, with random weights
"""

import sys
from pathlib import Path

import gguf
import numpy as np

WIDTH = 288  # of the hidden state, which has a place for each token


def add_vocabulary(writer: gguf.GGUFWriter, words: list[str]) -> list[str]:
    """Every byte is a token, and so is each of the words."""
    control = ["<unk>", "<s>", "</s>"]
    single_bytes = [f"<0x{byte:02X}>" for byte in range(256)]
    tokens = control + single_bytes + words
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([kinds.CONTROL] * 3 + [kinds.BYTE] * 256 + [kinds.USER_DEFINED] * len(words))
    writer.add_add_space_prefix(False)
    return tokens


def add_sizes(writer: gguf.GGUFWriter) -> None:
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    for name in ["output_norm", "blk.0.attn_norm"]:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))


def thinker(writer: gguf.GGUFWriter, template: str, answers_after: str) -> None:
    """Its one layer adds nothing, so the next token depends on the last alone."""
    tokens = add_vocabulary(writer, ["positive", "negative", "<think>", answers_after])
    writer.add_chat_template(Path(template).read_text())
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(9)
    follows = np.zeros((len(tokens), WIDTH), np.float32)  # (next token, last token)
    follows[tokens.index("<think>"), :] = 1
    follows[tokens.index("positive"), tokens.index(answers_after)] = 2
    writer.add_tensor("token_embd.weight", np.eye(len(tokens), WIDTH, dtype=np.float32))
    writer.add_tensor("output.weight", follows)
    writer.add_tensor("blk.0.ffn_norm.weight", np.ones(WIDTH, np.float32))
    for name in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]:
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), np.float32))


def mamba(writer: gguf.GGUFWriter) -> None:
    tokens = add_vocabulary(writer, [])
    inner, state, rank, kernel = 2 * WIDTH, 16, 8, 4
    writer.add_feed_forward_length(0)
    writer.add_head_count(0)
    writer.add_ssm_conv_kernel(kernel)
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(state)
    writer.add_ssm_time_step_rank(rank)
    shapes: dict[str, tuple[int, ...]] = {
        "token_embd.weight": (len(tokens), WIDTH),
        "blk.0.ssm_in.weight": (2 * inner, WIDTH),
        "blk.0.ssm_conv1d.weight": (inner, kernel),
        "blk.0.ssm_conv1d.bias": (inner,),
        "blk.0.ssm_x.weight": (rank + 2 * state, inner),
        "blk.0.ssm_dt.weight": (inner, rank),
        "blk.0.ssm_dt.bias": (inner,),
        "blk.0.ssm_d": (inner,),
        "blk.0.ssm_out.weight": (WIDTH, inner),
    }
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        writer.add_tensor(name, random.normal(0, 0.1, shape).astype(np.float32))
    writer.add_tensor("blk.0.ssm_a", np.full((inner, state), -0.01, np.float32))  # It forgets slowly.


def main() -> None:
    path, kind, *arguments = sys.argv[1:]
    writer = gguf.GGUFWriter(path, "mamba" if kind == "mamba" else "llama")
    add_sizes(writer)
    if kind == "mamba":
        mamba(writer)
    else:
        thinker(writer, *arguments)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


main()
