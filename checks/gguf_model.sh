#!/usr/bin/env bash
# Provides the Hugging Face model $1 as the GGUF file $2. A file that exists is kept.
source "$(dirname "$0")/../scripts/host.sh"

model=$1
file=$2
converter=.tools/gguf-converter

[ -f "$file" ] && exit 0

export HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_IMPLICIT_TOKEN=1 HF_HUB_DISABLE_UPDATE_CHECK=1

say "installing gguf, safetensors, ml-dtypes and huggingface-hub into $converter"
.venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python "$converter"
.venv/bin/uv pip install --quiet --python "$converter" gguf safetensors ml-dtypes huggingface-hub

# It outlasts a failure, so that a second try need not download again.
download=$file.download
say "downloading $model and converting it to $file"
"$converter/bin/hf" download --quiet --local-dir "$download" \
    "$model" config.json tokenizer.json tokenizer_config.json model.safetensors >/dev/null
"$converter/bin/python" checks/gguf_convert.py "$model" "$download" "$download/model.gguf"
mv "$download/model.gguf" "$file"
rm -r "$download"
