#!/usr/bin/env bash
# Checks and times the cuda engine on this machine's GPU, within 8 minutes. It is run from the bundle
# that `make gpu-check` makes, and exits non-zero if a check fails.
# Usage: run.sh [FOLDER for the logs]. With GPU_CHECK_SMALL=1 each timing has one small size.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:-$here/results}" && cd "${1:-$here/results}" || exit
exec > >(tee summary.txt)
export DPSINTER_TEST_ON_GPU=1 DPSINTER_SOURCE=$here DPSINTER_SHARED=$here/shared
export PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
failed=0
sizes=(1536 12000 100000 1000000) peer_sizes=(100000 1536) side=8192 steps=400
[[ -n ${GPU_CHECK_SMALL:-} ]] && sizes=(1) peer_sizes=(1) side=128 steps=2

# within SECONDS COMMAND...: that long at most, and never past the eight minutes.
within() {
  local left=$((465 - SECONDS))
  ((left > 0)) || return 124
  timeout --kill-after 3 $(($1 < left ? $1 : left)) "${@:2}"
}
ours() { LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} within "$@"; }
# verdict NAME LOG, for the command just before.
verdict() {
  local status=$?
  ((status == 0)) && echo "$1: passed" && return
  failed=1
  echo "$1: FAILED ($( ((status == 124)) && echo out of time || echo "status $status")); see $2"
}
# The copies along each side that come nearest to this many atoms.
copies() { awk -v n="$2" 'END { c = int((n / NR) ^ (1 / 3) + 0.5); print c < 1 ? 1 : c }' "$1/type.raw"; }
number() { sed -n "s/.*\"$1\": \([0-9.e+-]*\).*/\1/p" "$2"; }

ours 40 "$here/bin/bench_card" $side
verdict "measuring the card" "the lines above"
((failed)) && exit 1

ours 120 "$here/bin/test_cuda" >tests.log 2>&1
verdict "the engine's and the learner's tests" tests.log

echo
echo "µs per atom per step, with the copies to and from the GPU:"
declare -A best
while read -r name model system precision; do
  printf '%-22s' "$name, $precision"
  for size in "${sizes[@]}"; do
    count=$(copies "$here/$system" "$size")
    if ours 20 "$here/bin/dpsinter" bench --engine cuda --precision "$precision" -m "$here/$model" \
      -s "$here/$system" --replicate "$count" "$count" "$count" --seconds 0.4 --json >bench.json 2>>bench.log; then
      best[$name $precision $size]=$(number best_microseconds_per_atom bench.json)
      printf ' %8.3f at %-8s' "$(number microseconds_per_atom bench.json)" "$(number atoms bench.json)"
    else
      failed=1
      printf ' FAILED; see bench.log'
    fi
  done
  echo
done <"$here/timed.txt"

sed "s|SYSTEM|$here/training|; s|\"STEPS\"|$steps|" "$here/input.json" >input.json
ours 30 "$here/bin/dpsinter" train input.json --engine cuda >train.log 2>&1
verdict "training" train.log
grep -o '[0-9.]* ms per step' train.log | tail -1

# peer SECONDS SIZE NAME MODEL SYSTEM [GRAPH]
peer() {
  local what="The peer on $3, about $2 atoms" said
  [[ -e $3.dps ]] || ours 20 "$here/bin/dpsinter" compress -i "$here/$4" -o "$3.dps" >>peer.log 2>&1
  if said=$(within "$1" python3 "$here/gpu_peer.py" "$3.dps" "$here/$5" \
    "$(copies "$here/$5" "$2")" ${6:+"$here/$6"} 2>>peer.log </dev/null); then
    awk -v what="$what" -v own="${best[$3 float32 $2]:-0}" \
      'END { time = $1; $1 = ""; printf "%s: %s µs, %s times ours, in%s\n", what, time, own ? sprintf("%.3g", time / own) : "?", $0 }' <<<"$said"
  else
    echo "$what: not timed, for lack of time or of PyTorch; see peer.log"
  fi
}
cases=()
for size in "${peer_sizes[@]}"; do
  while read -r line; do cases+=("$size $line"); done <"$here/peers.txt"
done

# The first comparison matters most, and the others get the time that the sanitizers leave.
echo
peer 150 ${cases[0]}
few='CudaSearch.*:Each/CudaFamilies.*TooFew*:Each/CudaGradient.*TooFew*'
for family in 0 2 5; do few+=":Each/CudaGradient.*Tables/$family"; done
for tool in memcheck racecheck synccheck; do
  if ! command -v compute-sanitizer >/dev/null; then
    failed=1
    echo "compute-sanitizer $tool: NOT RUN, since it is not on the PATH or under CUDA_HOME"
    continue
  fi
  ours 45 compute-sanitizer --tool $tool --kernel-name kns=run_kernel --error-exitcode 9 \
    "$here/bin/test_cuda" --gtest_filter="$few" >$tool.log 2>&1
  verdict "compute-sanitizer $tool" $tool.log
done
for case in "${cases[@]:1}"; do peer 70 $case; done

echo
echo "$( ((failed)) && echo "Some checks FAILED" || echo "All checks passed"), in $SECONDS s."
exit $failed
