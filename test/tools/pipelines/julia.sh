#!/bin/bash
# Julia's contrib/bolt: the folder for the profiles is made only after instrumenting.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

# Its Makefile has the tools' full paths in variables, which make's command line overrides.
LLVM_BOLT=$(command -v llvm-bolt) LLVM_MERGEFDATA=$(command -v merge-fdata)

build_library
mv libsql.so libsql.so.original
"$LLVM_BOLT" libsql.so.original -o libsql.so --instrument --instrumentation-file-append-pid \
    --instrumentation-file="$PWD/profiles-bolt/libsql.so-prof" -no-huge-pages
mkdir -p profiles-bolt
train ./host
"$LLVM_MERGEFDATA" profiles-bolt/libsql.so-prof*.fdata >libsql.so-prof.merged.fdata

"$LLVM_BOLT" libsql.so.original -data libsql.so-prof.merged.fdata -o libsql.so \
    -reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-strategy=cdsplit \
    -split-all-cold -jump-tables=move --use-old-text -icf=1 -update-debug-sections -dyno-stats \
    -no-huge-pages '-skip-funcs=.*3GetTok.*,btreeNext/.*'

check ./host
moved libsql.so.original libsql.so sqlite3VdbeExec
stayed libsql.so.original libsql.so sqlite3GetToken
