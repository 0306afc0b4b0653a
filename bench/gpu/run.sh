#!/bin/sh
# Runs the check. With PyTorch in python3, or in the interpreter that PYTHON names, that is timed too.
set -eu
cd "$(dirname "$0")"
python=${PYTHON:-python3}
if ! "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
  echo "There is no PyTorch that can use a GPU, so labeltide is timed alone." >&2
  python=
fi
exec bin/gpu-check -python "$python" -binary bin/labeltide -encoder models/all-MiniLM-L6-v2 -llm models/flan-t5-small-q8_0.gguf "$@"
