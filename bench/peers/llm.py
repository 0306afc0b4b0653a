"""The peer of prompting: llama-cpp-python on the same library, which keeps the prompt's shared start between calls."""

import os

from bench.peers.timing import Job, Runs, main


def llama_cpp_python(job: Job) -> Runs:
    """A grammar holds it to the labels, so that it too always gives one. Without that it is given just their tokens."""
    os.environ["LLAMA_CPP_LIB_PATH"] = job["library"]
    import llama_cpp

    threads = job["cores"]
    model = llama_cpp.Llama(job["model"], n_ctx=4096, n_threads=threads, n_threads_batch=threads, verbose=False)
    grammar = llama_cpp.LlamaGrammar.from_string("root ::= " + " | ".join(f'"{a}"' for a in job["answers"]), False)
    longest = max(len(model.tokenize(answer.encode(), add_bos=False)) for answer in job["answers"])
    for options in ({"grammar": grammar, "max_tokens": 16}, {"max_tokens": longest}):

        def answer(options: Job = options) -> None:
            for prompt in job["prompts"]:
                model.create_chat_completion([{"role": "user", "content": prompt}], temperature=0, **options)

        yield answer


if __name__ == "__main__":
    main(llama_cpp_python)
