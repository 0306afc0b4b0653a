"""Answer a job from the Go tests with transformers: each prompt's probability for each answer, when it may give no other."""

import functools
import json
import sys

import torch
import transformers


def main() -> None:
    job = json.load(sys.stdin)
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
    has_encoder = transformers.AutoConfig.from_pretrained(job["model"]).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(job["model"], dtype=torch.float32)
    answers = [tuple(tokenizer.encode(answer, add_special_tokens=False)) for answer in job["answers"]]

    @functools.cache
    def after(prompt: str, path: tuple[int, ...]) -> torch.Tensor:
        if has_encoder:
            ids, said = tokenizer.encode(prompt), [model.config.decoder_start_token_id, *path]
            output = model(torch.tensor([ids]), decoder_input_ids=torch.tensor([said]))
        else:
            # ChatML, without the system message that the model's own template would add and llama.cpp's does not.
            text = f"<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"
            output = model(torch.tensor([[*tokenizer.encode(text), *path]]))
        probabilities: torch.Tensor = output.logits[0, -1].double().softmax(0)
        return probabilities

    def chance(prompt: str, answer: tuple[int, ...]) -> float:
        result = 1.0
        for n in range(len(answer) + 1):
            rivals = [other for other in answers if other[:n] == answer[:n]]
            ways, ends = {other[n] for other in rivals if len(other) > n}, answer[:n] in rivals
            if len(ways) + ends > 1:
                p = after(prompt, answer[:n])
                onward = float(p[list(ways)].sum())
                result *= 1 - onward if n == len(answer) else float(p[answer[n]]) / (1 if ends else onward)
        return result

    print([[chance(prompt, answer) for answer in answers] for prompt in job["prompts"]])


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad():
        main()
