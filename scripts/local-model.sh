#!/usr/bin/env bash
# Serves a small real model on this machine, with no key. Stop it with Ctrl-C.
# Usage: scripts/local-model.sh [360M|1.7B] [PORT]     Needs micromamba and curl.
set -euo pipefail

size=${1:-360M}
threads=${MODEL_THREADS:-2}
cache=${LLM_OUTPUT_CACHE:-$HOME/.cache/llm-output}
weights=$cache/SmolLM2-$size
export OLLAMA_HOST=127.0.0.1:${2:-11434} OLLAMA_MODELS=$cache/models
export OLLAMA_NO_CLOUD=1 OLLAMA_CONTEXT_LENGTH=${OLLAMA_CONTEXT_LENGTH:-2048}
ollama=$cache/ollama/bin/ollama
log=$cache/ollama-${2:-11434}.log

mkdir -p "$weights"
[ -x "$ollama" ] || micromamba create -y -q -p "$cache/ollama" -c conda-forge 'ollama=*=cpu*'
for file in config.json special_tokens_map.json tokenizer.json tokenizer_config.json model.safetensors; do
  [ -f "$weights/$file" ] ||
    curl -fsSL --retry 3 --remove-on-error -o "$weights/$file" \
      "https://huggingface.co/HuggingFaceTB/SmolLM2-$size-Instruct/resolve/main/$file"
done

# With tools, the template asks for the `<tool_call>` form that SmolLM2 was trained on.
cat >"$weights/Modelfile" <<MODELFILE
FROM $weights
TEMPLATE """{{- range .Messages }}<|im_start|>{{ if eq .Role "tool" }}user
<tool_response>{{ .Content }}</tool_response>{{ else }}{{ .Role }}
{{ .Content }}{{ end }}{{ if and (eq .Role "system") \$.Tools }}

You have access to these tools:
<tools>[{{ range \$index, \$tool := \$.Tools }}{{ if \$index }}, {{ end }}{{ json \$tool }}{{ end }}]</tools>

To call tools, write only this:
<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>{{ end }}
{{- if .ToolCalls }}<tool_call>[{{ range \$index, \$call := .ToolCalls }}{{ if \$index }}, {{ end -}}
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}]</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread $threads
MODELFILE

: >"$log"
"$ollama" serve >"$log" 2>&1 &
server=$!
trap 'kill $server 2>/dev/null' EXIT
until grep -qs 'Listening on' "$log"; do
  kill -0 $server 2>/dev/null || { cat "$log" >&2; exit 1; }
  sleep 0.2
done
name=smollm2-${size,,}
if ! cmp -s "$weights/Modelfile" "$weights/Modelfile.created" || ! "$ollama" show "$name" >/dev/null 2>&1; then
  "$ollama" create "$name" -q q8_0 -f "$weights/Modelfile" >/dev/null 2>&1
  cp "$weights/Modelfile" "$weights/Modelfile.created"
fi

echo "Ready: export OLLAMA_HOST=$OLLAMA_HOST and use --model ollama/$name"
wait $server
