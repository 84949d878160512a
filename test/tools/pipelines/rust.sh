#!/bin/bash
# Rust's opt-dist: the input is a copy with a random name, and the output already exists.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

# It runs the tools in the host's LLVM folder, so they are replaced by links.
mkdir -p llvm/bin
ln -s "$(command -v llvm-bolt)" "$(command -v merge-fdata)" llvm/bin

build_library
cp libsql.so original
mkdir profiles
: >.tmpA1b2C3
llvm/bin/llvm-bolt -instrument libsql.so "--instrumentation-file=$PWD/profiles/prof.fdata" \
    --instrumentation-file-append-pid -o .tmpA1b2C3
cp .tmpA1b2C3 libsql.so
train ./host
llvm/bin/merge-fdata profiles/prof.fdata* >bolt.profdata

cp original .tmpD4e5F6
llvm/bin/llvm-bolt .tmpD4e5F6 -data bolt.profdata -o libsql.so -reorder-blocks=ext-tsp \
    -reorder-functions=cdsort -split-functions -split-strategy=cdsplit -split-all-cold \
    -jump-tables=move -icf=all -update-debug-sections -dyno-stats

check ./host
moved original libsql.so sqlite3VdbeExec
