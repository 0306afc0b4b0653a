#!/bin/sh
# Runs the check. PYTHON names an interpreter that has PyTorch, whose cuBLAS serves if the box has no other.
set -eu
cd "$(dirname "$0")"
python=${PYTHON:-python3}
if ! blas=$("$python" -c '
import glob, os, torch
print(*glob.glob(os.path.dirname(torch.__path__[0]) + "/nvidia/*/lib/libcublas.so.*")[:1])'); then
  echo "There is no PyTorch, so labeltide is timed alone." >&2
  python=
fi
LABELTIDE_LIBCUBLAS=${LABELTIDE_LIBCUBLAS:-$blas} exec ./gpu-check -python "$python" "$@"
