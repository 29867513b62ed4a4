#!/usr/bin/env bash
# Tests offload on this machine's GPUs. It needs only their drivers, bash and the usual tools.
set -uo pipefail
export LC_ALL=C

usage="usage: run.sh [--simulate] [--logs FOLDER]
  --simulate     use the CUDA simulator in place of a GPU, which proves only this script
  --logs FOLDER  keep each step's output there [default: a new temporary folder]
OFFLOAD_DEVICE limits the run to one GPU."

# Leaves room to kill a step that ignores its limit, within five minutes.
readonly TOTAL_SECONDS=285
# What illegal_address exits with when all went as it should.
readonly SURVIVED=42

fail() { echo "error: $1" >&2; exit "${2:-1}"; }

simulate=false logs=
while (($#)); do
  case $1 in
    --simulate) simulate=true ;;
    --logs) [[ ${2:-} ]] || fail "--logs needs a folder" 2; logs=$2; shift ;;
    -h | --help) echo "$usage"; exit ;;
    *) fail "unknown argument '$1'"$'\n'"$usage" 2 ;;
  esac
  shift
done
logs=${logs:-$(mktemp -d -t offload-kit.XXXXXX)}
mkdir -p -- "$logs" && logs=$(realpath -- "$logs") || exit 1
cd -- "$(dirname -- "$(realpath -- "$0")")" || exit 1
# Some ways of copying a folder lose the permissions.
[[ -x bin/offload ]] || chmod +x bin/* || exit 1

unset "${!OFFLOAD_SIM@}"
if $simulate; then
  tier='CUDA SIMULATOR, not hardware' backends=cuda
  export OFFLOAD_CUDA_LIBRARY=./simulator/libcuda.so OFFLOAD_SIM_REPORT=$logs/ledger.txt
  # An interpreter runs the kernels, so it gets less to do.
  elements=100003 copies=5 matrices=(100 90 110)
else
  tier=hardware backends='cuda|hsa|ze'
  elements=16777216 copies=50 matrices=(1000 900 1100)
fi

rows=() failures=0

# record STEP DEVICE RESULT SECONDS NOTE
record() {
  rows+=("$(printf '%-18s %-7s %-8s %7s  %s' "$@")")
  [[ $3 != FAILED ]] || ((++failures))
}

# step NAME DEVICE SECONDS CHECK COMMAND...
# Runs COMMAND on DEVICE. It passes if `CHECK STATUS LOG` succeeds, which prints the table's note.
step() {
  local name=$1 device=$2 limit=$3 check=$4 start=$SECONDS result=FAILED note status
  local log=$logs/$name-${device/:/}.txt left=$((TOTAL_SECONDS - SECONDS))
  shift 4
  if ((left < 1)); then
    record "$name" "$device" FAILED 0 'no time was left to run it'
    return
  fi
  ((limit < left)) || limit=$left
  echo "== $name on $device"
  rm -f "$logs/ledger.txt"
  OFFLOAD_DEVICE=$device timeout --kill-after=5 "$limit" "$@" >"$log" 2>&1 </dev/null
  status=$?
  if ((status == 124 || status == 137)); then
    note="killed, with a limit of $limit s"
  elif ! note=$("$check" "$status" "$log"); then
    note="exit code $status${note:+: $note}"
  elif $simulate && ! grep -qs $'^ledger\tclean' "$logs/ledger.txt"; then
    note="the simulator's ledger is not clean"
    cat "$logs/ledger.txt" >>"$log"
  else
    result=passed
  fi
  [[ $result == passed ]] || { grep FAILED "$log" | head -n 20; tail -n 10 "$log"; }
  record "$name" "$device" "$result" $((SECONDS - start)) "$note"
}

suite_passed() {
  awk '$1 == "passed" { getline; print $1 " passed, " $2 " failed, " $3 " skipped"; found = 1 }
       END { exit !found }' "$2" && (($1 == 0))
}
example_passed() { (($1 == 0)) && sed -n '$s/.*): //p' "$2"; }
counts_match() {
  (($1 == 0)) || return
  [[ $(<"$2") == "$(<"$logs/counts.txt")" ]] || { echo 'the counts differ from those of od'; false; }
}
last_line() { (($1 == 0)) && tail -n 1 "$2"; }
tests_passed() { grep -o '[0-9]* passed; [0-9]* failed' "$2" && (($1 == 0)); }
fault_survived() { (($1 == SURVIVED)) && echo "the device was lost, and the exit code stood"; }
sanitizer_passed() { grep -o 'ERROR SUMMARY.*' "$2" | tail -n 1 && (($1 == 0)); }

# Several chunks of real bytes, and their counts as another program gives them.
write_histogram_input() {
  local copy
  for ((copy = 0; copy < copies; copy++)); do head -c 1000003 bin/offload; done >"$1"
  head -c 1000003 bin/offload | od -An -v -tu1 | awk -v copies=$copies '
    { for (i = 1; i <= NF; i++) count[$i] += copies }
    END { for (value = 0; value < 256; value++) if (value in count) print value, count[value] }
  ' >"$logs/counts.txt"
}

if ! timeout --kill-after=5 60 bin/offload info >"$logs/info.txt" 2>&1; then
  cat "$logs/info.txt" >&2
  fail "'offload info' failed, or did not end within 60 s"
fi
mapfile -t gpus < <(grep -Eo "^($backends):[0-9]+" "$logs/info.txt")
if ((${#gpus[@]} == 0)); then
  grep -A1 'is unavailable$' "$logs/info.txt" >&2
  fail 'no GPU was found, so nothing was tested'
fi
wanted=$(tr -d '[:space:]' <<<"${OFFLOAD_DEVICE:-}" | tr '[:upper:]' '[:lower:]')
if [[ $wanted ]]; then
  [[ $wanted == *:* ]] || wanted+=:0
  [[ " ${gpus[*]} " == *" $wanted "* ]] || fail "OFFLOAD_DEVICE is none of the GPUs: ${gpus[*]}"
  gpus=("$wanted")
fi
# The suite runs on every GPU, and the other steps on the first of each backend.
mapfile -t firsts < <(printf '%s\n' "${gpus[@]}" | awk -F: '!seen[$1]++')
cuda=$(printf '%s\n' "${gpus[@]}" | grep -m1 '^cuda:')

input=$(mktemp) || exit 1
trap 'rm -f "$input"' EXIT
write_histogram_input "$input"

for gpu in "${gpus[@]}"; do
  step conformance "$gpu" 60 suite_passed bin/offload check
done
for gpu in "${firsts[@]}"; do
  step saxpy "$gpu" 30 example_passed bin/saxpy "$elements"
  step histogram "$gpu" 30 counts_match bin/histogram "$input"
  step matmul "$gpu" 30 example_passed bin/matmul "${matrices[@]}"
  step gpt2 "$gpu" 30 last_line bin/gpt2-tiny
  agreement=(bin/agreement)
  ! $simulate || agreement+=(--samples 256)
  step agreement "$gpu" 60 last_line "${agreement[@]}"
done

toolkit=${CUDA_HOME:-/usr/local/cuda}
sanitizer=$(PATH=$PATH:$toolkit/bin command -v compute-sanitizer)
if [[ ! $cuda ]]; then
  record benchmark - skipped 0 'it needs a CUDA device'
  record ptx - skipped 0 'it needs a CUDA device'
  record illegal-address - skipped 0 'it needs a CUDA device'
  record compute-sanitizer - skipped 0 'it needs a CUDA device'
else
  benchmark=(bin/benchmark)
  # cudarc takes no path for its driver.
  ! $simulate || benchmark=(env LD_LIBRARY_PATH=simulator bin/benchmark --largest 1)
  step benchmark "$cuda" 75 last_line "${benchmark[@]}"
  if $simulate; then
    record ptx "$cuda" skipped 0 'it needs the real driver'
  elif ! timeout 60 bin/offload info --json 2>/dev/null | grep -Eq '"sm_(9[0-9]|[0-9]{3})"'; then
    record ptx "$cuda" skipped 0 'it needs compute capability 9.0'
  else
    # Compares the GPU with the simulator's interpreter, also on NVRTC's output if that is there.
    nvrtc=$(compgen -G "$toolkit/lib64/libnvrtc.so.1[23]" | tail -n 1)
    tests=(the_gpu_agrees programs:: ${nvrtc:+ordinary_kernels})
    step ptx "$cuda" 90 tests_passed env REAL_GPU=1 OFFLOAD_SIM_LIBRARY=simulator/libcuda.so \
      REAL_LIBNVRTC="$nvrtc" CUDA_INCLUDE="$toolkit/include" bin/ptx --include-ignored "${tests[@]}"
  fi
  step illegal-address "$cuda" 30 fault_survived bin/illegal_address
  if $simulate; then
    record compute-sanitizer "$cuda" skipped 0 'it needs the real driver'
  elif [[ ! $sanitizer ]]; then
    record compute-sanitizer "$cuda" skipped 0 'it is not installed'
  else
    # offload checks every status itself, and provokes some errors on purpose.
    step compute-sanitizer "$cuda" 180 sanitizer_passed \
      "$sanitizer" --leak-check full --report-api-errors no --error-exitcode 99 bin/offload check
  fi
fi

{
  echo
  echo "Ran on: $tier"
  for gpu in "${gpus[@]}"; do grep "^$gpu " "$logs/info.txt"; done
  echo
  printf '%-18s %-7s %-8s %7s  %s\n' step device result seconds note
  printf '%s\n' "${rows[@]}"
  echo
  if ((failures)); then verdict="FAILED ($failures of ${#rows[@]} steps)"; else verdict=PASSED; fi
  echo "$verdict on $tier, in $SECONDS s. Logs: $logs"
} | tee "$logs/summary.txt"
((failures == 0))
