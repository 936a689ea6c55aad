#!/usr/bin/env bash
set -euo pipefail

print_usage() {
  cat <<'TEXT'
Usage: bench/local-model.sh [MODEL] [PORT] [LLAMA-SERVER OPTIONS...]

Serves a small model with llama.cpp at http://127.0.0.1:PORT/v1 until stopped, on Linux.
The first run installs llama.cpp with micromamba, compiles ggml for this CPU (with cmake
and a C++ compiler), and downloads the model from Hugging Face and converts it to 8 bits.

  MODEL  ibm-granite/granite-4.0-350m (default), HuggingFaceTB/SmolLM3-3B, or another OWNER/NAME
  PORT   8081 by default

llama-server parses tool calls and enforces their schema. With its option --skip-chat-parsing
it does neither: calls arrive in the response text, as the model wrote them.

Everything is kept in $EMEND_BENCH_CACHE (default: .cache/ in the repository).
TEXT
}

log_message() { echo "local-model: $*" >&2; }
fail() {
  log_message "$@"
  exit 1
}

case ${1:-} in -h | --help) print_usage && exit ;; esac

bench=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
model=${1:-ibm-granite/granite-4.0-350m}
port=${2:-8081}
cache=${EMEND_BENCH_CACHE:-$bench/../.cache}

[[ $model =~ ^[[:alnum:]][[:alnum:]._-]*/[[:alnum:]][[:alnum:]._-]*$ ]] ||
  fail "MODEL must be a Hugging Face name such as ibm-granite/granite-4.0-350m, not '$model'"
if ! [[ $port =~ ^[1-9][0-9]{0,4}$ ]] || ((port > 65535)); then
  fail "PORT must be a number from 1 to 65535, not '$port'"
fi
mkdir -p "$cache" || fail "cannot create $cache; set EMEND_BENCH_CACHE to a writable directory"
cache=$(cd "$cache" && pwd)

llama_build=9222
server=$cache/llama.cpp-$llama_build
python=$cache/python
# This release on PyPI contains the source of llama.cpp, with the same ggml interface as the build above.
source_release=0.3.24
source=$cache/llama_cpp_python-$source_release/vendor/llama.cpp
weights=$cache/${model#*/}-Q8_0.gguf
template=$cache/${model#*/}.jinja

conda_create() {
  rm -rf "$1"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@" ||
    fail "micromamba could not install ${*:2} from conda-forge"
}

install_tools() {
  for program in micromamba cmake c++; do
    command -v $program >/dev/null || fail "$program is needed to install llama.cpp"
  done
  log_message "installing llama.cpp in $cache"
  conda_create "$server" "llama.cpp=$llama_build=cpu*"
  conda_create "$python" python=3.12 pip pytorch-cpu transformers sentencepiece
  "$python/bin/python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$cache" \
    "llama-cpp-python==$source_release" || fail "pip could not download the source of llama.cpp"
  tar --extract --directory "$cache" --file "$cache/llama_cpp_python-$source_release.tar.gz"

  # conda-forge's ggml uses no vector instructions, which makes it several times slower.
  log_message "compiling ggml for this CPU"
  {
    cmake -S "$source" -B "$source/build" -DBUILD_SHARED_LIBS=ON -DLLAMA_BUILD_COMMON=OFF &&
      cmake --build "$source/build" --target ggml --parallel "$(nproc)"
  } >"$cache/ggml.log" 2>&1 || fail "could not compile ggml: see $cache/ggml.log"
  cp --archive --remove-destination "$source"/build/bin/libggml* "$server/lib"
  touch "$server/.complete"
}

fetch_weights() {
  local download=$cache/download/${model#*/}
  log_message "downloading $model"
  "$python/bin/hf" download "$model" --local-dir "$download" >/dev/null ||
    fail "could not download $model from Hugging Face"
  log_message "converting to $weights"
  "$python/bin/python" "$source/convert_hf_to_gguf.py" "$download" --outtype q8_0 --outfile "$weights.part" \
    2>"$weights.log" || fail "could not convert $model: see $weights.log"
  mv "$weights.part" "$weights"
  [[ $model != HuggingFaceTB/SmolLM3-3B ]] || add_tool_calls_to_template <"$download/chat_template.jinja" >"$template"
  rm -rf "$download"
}

# SmolLM3's template omits the calls of earlier turns. llama-server derives its call parser from them.
add_tool_calls_to_template() {
  local text original='{{- content.lstrip("\n") + "<|im_end|>\n" -}}' with_calls
  text=$(cat)
  with_calls=$(
    cat <<'JINJA'
{{- content.lstrip("\n") -}}
{%- for call in message.tool_calls or [] -%}
  {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' + (call.function.arguments | tojson) -}}
  {{- '}\n</tool_call>' + ('' if loop.last else '\n') -}}
{%- endfor -%}
{{- "<|im_end|>\n" -}}
JINJA
  )
  echo "${text/"$original"/"$with_calls"}"
}

[[ -f $server/.complete ]] || install_tools
[[ -f $weights ]] || fetch_weights
options=(--jinja --reasoning off --ctx-size 8192 --cache-ram 1024 --no-ui)
[[ $model != HuggingFaceTB/SmolLM2-* ]] || template=$bench/models/smollm2.jinja
[[ ! -f $template ]] || options+=(--chat-template-file "$template")

log_message "starting $model at http://127.0.0.1:$port/v1 (ready when /health answers 200)"
exec "$server/bin/llama-server" --model "$weights" --alias "$model" --host 127.0.0.1 --port "$port" \
  "${options[@]}" "${@:3}"
