#!/bin/bash
# Clang's CLANG_BOLT: one profile for a program and its library, both optimised in place.
# With the argument "perf", the profile comes from timer samples, as YAML.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

# The build runs the tools that it has made itself, so they are overwritten.
mkdir bin
cp "$(command -v llvm-bolt)" "$(command -v merge-fdata)" bin

build_library
mkdir -p training/nested
if [[ ${1-} == perf ]]; then
    inputs=(libsql.so) last=-ba
    perf record --quiet --no-buildid-cache --event=cpu-clock:u --freq=10000 \
        --output=training/1.perf.data -- ./host "$(numbers 300000) select sum(i) from t"
    bin/llvm-bolt libsql.so --aggregate-only --profile-format=yaml -ba -p training/1.perf.data \
        -o training/nested/1.perf.data.fdata
else
    inputs=(host libsql.so) last=''
    for input in "${inputs[@]}"; do
        bin/llvm-bolt "$input" -o "$input-bolt.inst" -instrument --instrumentation-file-append-pid \
            --instrumentation-file="$PWD/training/nested/$input.fdata"
    done
    train env LD_PRELOAD="$PWD/libsql.so-bolt.inst" ./host-bolt.inst
fi
find training -name '*.fdata' -exec bin/merge-fdata -o prof.fdata {} +

for input in "${inputs[@]}"; do
    [[ $(readelf -WS "$input") != *.bolt.org.text* ]]
    mv "$input" "$input-prebolt"
    bin/llvm-bolt "$input-prebolt" -o "$input" -data prof.fdata -reorder-blocks=ext-tsp \
        -reorder-functions=cdsort -split-functions -split-all-cold -split-eh -dyno-stats \
        -use-gnu-stack -update-debug-sections "$last"
    # This is how the next build knows to leave the file alone.
    [[ $(readelf -WS "$input") == *.bolt.org.text* ]]
done

check ./host
moved libsql.so-prebolt libsql.so sqlite3VdbeExec
