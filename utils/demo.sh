#!/bin/bash
# Builds rivet, optimises SQLite with it, and prints before and after. Works in build/demo.
set -euo pipefail
cd "$(dirname "$0")/.."
drivers=$PWD/utils/workloads/drivers

utils/setup.sh build demo
cmake -B build --log-level=WARNING
cmake --build build --parallel "$(nproc)" --target rivet
mkdir -p build/demo
cd build/demo

echo
echo "Linking SQLite with -Wl,--emit-relocs"
cc -O2 -Wl,--emit-relocs "$drivers/sqlite.c" -l:libsqlite3.a -lm -o sqlite

echo "Training and optimising"
# shellcheck disable=SC2016 # for the inner shell
../bin/rivet auto sqlite -o sqlite.fast -- sh -c '"$0" <"$1" >/dev/null' {} "$drivers/train.sql"

# The fastest of five runs each, in turn, on other queries than those of the training.
declare -A best=([sqlite]=999999 [sqlite.fast]=999999)
for _ in 1 2 3 4 5; do
    for program in sqlite sqlite.fast; do
        start=${EPOCHREALTIME/[.,]/}
        "./$program" <"$drivers/eval.sql" >"$program.out"
        took=$(((${EPOCHREALTIME/[.,]/} - start) / 1000))
        best[$program]=$((took < best[$program] ? took : best[$program]))
    done
done
cmp sqlite.out sqlite.fast.out
echo
echo "before: ${best[sqlite]} ms"
echo "after:  ${best[sqlite.fast]} ms, with the same output"
