#!/bin/bash
# CPython's --enable-bolt, and with the argument "standalone", python-build-standalone's flags.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

common=(-update-debug-sections '-skip-funcs=sqlite3GetToken,sqlite3BtreeNext,btreeNext/1')
apply=("${common[@]}" -reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions
    -inline-all -split-eh -reorder-functions-use-hot-size -peepholes=none -jump-tables=aggressive
    -inline-ap -indirect-call-promotion=all -dyno-stats -frame-opt=hot)
if [[ ${1-} == standalone ]]; then
    apply+=(-split-strategy=cdsplit -icf=safe)
    strip=llvm-strip-19 binary=libsql.so command=./host
    build_library
else
    apply+=(-icf=1 -use-gnu-stack)
    strip=strip binary=python command=./python
    build_program python -fno-pie -no-pie
fi

cp "$binary" "$binary.prebolt"
llvm-bolt "$binary" -instrument -instrumentation-file-append-pid \
    -instrumentation-file="$PWD/$binary.bolt" -o "$binary.bolt_inst" "${common[@]}"
mv "$binary.bolt_inst" "$binary"
train "$command"
merge-fdata "$binary".*.fdata >"$binary.fdata"
llvm-bolt "$binary.prebolt" -o "$binary.bolt" -data="$binary.fdata" "${apply[@]}"
mv "$binary.bolt" "$binary"

check "$command"
moved "$binary.prebolt" "$binary" sqlite3VdbeExec
stayed "$binary.prebolt" "$binary" sqlite3GetToken
"$strip" "$binary"
check "$command"
