#!/usr/bin/env bash
# Installs the Debian packages that are missing for the build, or for one further job.
# Usage: scripts/setup.sh [test|lint|sanitize|bench]
set -euo pipefail

packages=(
  g++ ccache cmake ninja-build libboost-context-dev libcli11-dev libeigen3-dev libfmt-dev libgmock-dev libgtest-dev
  libhdf5-dev libhwy-dev libprotobuf-dev librapidcheck-dev libspdlog-dev libssl-dev nlohmann-json3-dev
  protobuf-compiler python3-dev python3-venv pkgconf make libyaml-cpp-dev libzip-dev zlib1g-dev
  liblmdb-dev libmsgpack-cxx-dev
)
case "${1:-}" in
  "") ;;
  test) packages+=(gfortran openmpi-bin) ;;
  lint) packages+=(clang clang-format clang-tidy git libclang-rt-dev libomp-dev) ;;
  sanitize) packages+=(clang libclang-rt-dev libomp-dev llvm) ;;
  bench) packages+=(libbenchmark-dev libdnnl-dev libopenblas-dev libxsmm-dev) ;;
  *) echo "setup: unknown job \"$1\"" >&2; exit 2 ;;
esac

# An environment made from environment.yml has what the build needs.
if [[ -n "${CONDA_PREFIX:-}" && -e "$CONDA_PREFIX/include/hwy/highway.h" ]]; then
  exit 0
fi
if ! command -v dpkg-query >/dev/null; then
  echo "setup: this is not Debian, so nothing is installed; if the build fails, use environment.yml" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null || true)
  [[ " $status" == *" installed "* ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

without_root() {
  echo "setup: these packages are missing: ${missing[*]}" >&2
  echo "setup: run scripts/setup.sh as root, or use conda: conda env create -f environment.yml && conda activate dpsinter" >&2
  exit 1
}

as_root=()
if ((EUID != 0)); then
  # pip would hide sudo's prompt.
  [[ -z "${SETUP_WITHOUT_SUDO:-}" ]] && command -v sudo >/dev/null || without_root
  as_root=(sudo)
fi
echo "setup: installing ${missing[*]}"
"${as_root[@]}" true || without_root
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}"
