#!/bin/bash
# Builds rivet, speeds up the installed C++ compiler with it, and prints before and after. It works
# in build/demo, and the compiler's own files are not touched.
set -euo pipefail
cd "$(dirname "$0")/.."
drivers=$PWD/utils/workloads/drivers

utils/setup.sh build
cmake -B build --log-level=WARNING
cmake --build build --parallel "$(nproc)" --target rivet
mkdir -p build/demo
cd build/demo
compile=(clang++-19 -w -O2 -std=c++17 -c)

echo
echo "Training and optimising clang++ and its libraries"
../bin/rivet auto --all -o fast -- "${compile[@]}" "$drivers/train.cpp"

# The fastest of five runs each, in turn, on another source than that of the training.
declare -A best=([before]=999999 [after]=999999)
for _ in 1 2 3 4 5; do
    for side in before after; do
        prefix=()
        [[ $side == before ]] || prefix=(../bin/rivet run fast --)
        start=${EPOCHREALTIME/[.,]/}
        "${prefix[@]}" "${compile[@]}" "$drivers/eval.cpp" -o "$side.o"
        took=$(((${EPOCHREALTIME/[.,]/} - start) / 1000))
        best[$side]=$((took < best[$side] ? took : best[$side]))
    done
done
cmp before.o after.o
echo
echo "before: ${best[before]} ms"
echo "after:  ${best[after]} ms, with the same output"
