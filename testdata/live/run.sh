#!/bin/sh
# Runs gantry against a real llama.cpp server on loopback, in both tool protocols.
#
#   LIVE_SERVER    llama-server path; default: PATH, then conda-forge through micromamba
#   LIVE_MODEL     GGUF file; default: SmolLM2 360M Instruct from Hugging Face, converted with python3
#   LIVE_TEMPLATE  chat template, if the model's template lacks tool calls
#   LIVE_CACHE     download cache directory
set -eu
script_dir=$(cd "$(dirname "$0")" && pwd)
cache=${LIVE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gantry-live}

LIVE_SERVER=${LIVE_SERVER:-$(command -v llama-server || true)}
if [ -z "$LIVE_SERVER" ]; then
	LIVE_SERVER=$cache/llama/bin/llama-server
	[ -x "$LIVE_SERVER" ] || micromamba create -y -p "$cache/llama" -c conda-forge llama.cpp
fi

if [ -z "${LIVE_MODEL:-}" ]; then
	LIVE_MODEL=$cache/smollm2-360m.gguf
	LIVE_TEMPLATE=${LIVE_TEMPLATE:-$script_dir/tools.jinja}
	if [ ! -f "$LIVE_MODEL" ]; then
		python3 -m venv "$cache/python"
		"$cache/python/bin/pip" install -q gguf huggingface_hub
		"$cache/python/bin/hf" download HuggingFaceTB/SmolLM2-360M-Instruct \
			config.json tokenizer.json tokenizer_config.json model.safetensors --local-dir "$cache/smollm2-360m"
		"$cache/python/bin/python" "$script_dir/convert.py" "$cache/smollm2-360m" "$LIVE_MODEL.part"
		mv "$LIVE_MODEL.part" "$LIVE_MODEL"
	fi
fi

export LIVE_SERVER LIVE_MODEL LIVE_TEMPLATE
exec go test -C "$script_dir" -tags live -count 1 -timeout 30m -v "$@"
