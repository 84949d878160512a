#!/bin/bash
# What a user of the package does first. The argument is the rivet to use.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

build_program sql
"$1" auto sql -o sql.fast -- '{}' "$(numbers 100000) select sum(i) from t"
check ./sql.fast
moved sql sql.fast sqlite3VdbeExec
