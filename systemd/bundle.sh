#!/usr/bin/env bash
# Makes a checksummed bundle for a box without a network. Run it in a clone, on a box that has one.
set -euo pipefail

usage() {
  cat >&2 <<'END'
usage: systemd/bundle.sh [-a ARCH] [-m MODEL]... [-l LLAMA] [-c CUBLAS] OUT.tar
  -a  amd64 (default) or arm64
  -m  an encoder's name on the hub, or a model's file or folder
  -l  cuda (default) or cpu for conda-forge's llama.cpp, a folder with your own libllama.so, or none
  -c  conda (default) for conda-forge's cuBLAS, a folder with your own libcublas.so.N, or none
END
  exit 2
}

arch=amd64 models=() llama=cuda cublas=conda
while getopts a:m:l:c: option; do
  case $option in
  a) arch=$OPTARG ;;
  m) models+=("$OPTARG") ;;
  l) llama=$OPTARG ;;
  c) cublas=$OPTARG ;;
  *) usage ;;
  esac
done
shift $((OPTIND - 1))
declare -A platforms=([amd64]=linux-64 [arm64]=linux-aarch64)
[[ $# == 1 && -v platforms[$arch] ]] || usage

clone=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d -p "$(dirname "$1")")
trap 'rm -rf "$work"' EXIT
bundle=$work/labeltide-bundle

fetch() {
  local prefix=$1
  shift
  CONDA_OVERRIDE_CUDA=12.9 micromamba create -y -q --override-channels -c conda-forge --platform "${platforms[$arch]}" -p "$(realpath "$work")/$prefix" "$@"
}

# take copies libraries, and those beside them that they need. The driver's own is the box's.
take() {
  local library needed
  for library; do
    [[ -f $library ]] || { echo "There is no $library." >&2 && exit 1; }
    [[ ! -e $bundle/libraries/${library##*/} ]] || continue
    install -D -m 644 "$library" -t "$bundle/libraries"
    for needed in $(readelf -d "$library" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
      [[ $needed == libcuda.so* || ! -f ${library%/*}/$needed ]] || take "${library%/*}/$needed"
    done
  done
}

make -C "$clone" build package ARCHES="$arch"
cp -R "$clone/bin/stage-$arch" "$bundle"
cp "$clone"/dist/labeltide_*_"$arch".deb "$bundle/labeltide.deb"
cp "$clone"/dist/labeltide_*_"$arch".rpm "$bundle/labeltide.rpm"

for model in "${models[@]}"; do
  mkdir -p "$bundle/models"
  if [[ -e $model ]]; then
    cp -RL "$model" "$bundle/models"
  else
    "$clone/bin/labeltide" models pull "$model" "$bundle/models/$(basename "${model%@*}")"
  fi
done

case $llama in
cuda) fetch llama 'llama.cpp=7880=cuda12*' ;;
cpu) fetch llama 'llama.cpp=9222=cpu*' ;;
esac
[[ ! -d $work/llama ]] || llama=$work/llama/lib
if [[ $llama != none ]]; then
  take "$llama/libllama.so"
  for backend in "$llama"/libggml-*.so; do # Some builds load these by themselves.
    [[ ! -f $backend || -L $backend ]] || take "$backend"
  done
fi
if [[ $cublas == conda ]]; then
  fetch cublas --no-deps 'libcublas=12'
  cublas=$work/cublas/lib
fi
[[ $cublas == none ]] || take "$cublas"/libcublas.so.[0-9][0-9]

sums=$(cd "$bundle" && find . -type f -print0 | sort -z | xargs -0 sha256sum)
echo "$sums" >"$bundle/SHA256SUMS"
tar --owner 0 --group 0 --mode go+rX -cf "$1" -C "$work" labeltide-bundle
(cd "$(dirname "$1")" && sha256sum "$(basename "$1")") | tee "$1.sha256"
