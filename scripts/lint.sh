#!/usr/bin/env bash
# Runs every linter, with warnings as errors. `make lint` first installs and configures.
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

# clang-tidy needs the generated headers.
cmake --build --preset release --target dpsinter_formats >/dev/null
sources 'src/*.cpp' 'tests/*.cpp' |
  xargs -0 -n 1 -P "${JOBS:-2}" clang-tidy -p build --quiet 2> >(grep -v ' generated\.$' >&2)
