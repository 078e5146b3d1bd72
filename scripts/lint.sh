#!/usr/bin/env bash
# Runs every linter, with warnings as errors. `make lint` first installs them.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { git ls-files --cached --others --exclude-standard -z -- "$@"; }

sources '*.c' '*.cpp' '*.cu' '*.h' | xargs -0 clang-format --dry-run --Werror

build/venv/bin/ruff check --no-cache .
build/venv/bin/ruff format --no-cache --check --quiet .
build/venv/bin/mypy

# This preset has one translation unit per target, so each heavy header is analysed once.
cmake --preset lint --log-level=WARNING >/dev/null
cmake --build build/tidy --target dpsinter_graph_schema dpsinter_export_schema >/dev/null
tidy=(clang-tidy --config-file=.clang-tidy --quiet)
{
  sed -n 's/^ *"file": "\(.*\)",*$/\1/p' build/tidy/compile_commands.json |
    grep -v -e "\.pb\.cc" -e nanobind -e dpsinter_pair_1 |
    xargs -d '\n' -n 1 -P "${JOBS:-2}" "${tidy[@]}" -p build/tidy
  "${tidy[@]}" examples/c/energy.c -- -I include
} 2> >(grep -v ' generated\.$' >&2)
