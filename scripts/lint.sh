#!/usr/bin/env bash
# Runs every linter, with warnings as errors. `make lint` first installs them.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { git ls-files --cached --others --exclude-standard -z -- "$@"; }

sources '*.cpp' '*.h' | xargs -0 clang-format --dry-run --Werror

if [[ ! -x build/lint/bin/mypy ]]; then
  python3 -m venv build/lint
  build/lint/bin/pip install --quiet -r scripts/lint-requirements.txt
fi
build/lint/bin/ruff check --no-cache .
build/lint/bin/ruff format --no-cache --check --quiet .
build/lint/bin/mypy --cache-dir build/lint/cache --ignore-missing-imports --disallow-untyped-defs \
  scripts bench

# The sanitizer build has one translation unit per target, so each heavy header is analysed once.
cmake --preset sanitize --log-level=WARNING >/dev/null
cmake --build --preset sanitize --target dpsinter_graph_schema >/dev/null
sed -n 's/^ *"file": "\(.*\)",*$/\1/p' build/sanitize/compile_commands.json | grep -v graph_schema |
  xargs -d '\n' -n 1 -P "${JOBS:-2}" clang-tidy -p build/sanitize --config-file=.clang-tidy --quiet \
    2> >(grep -v ' generated\.$' >&2)
