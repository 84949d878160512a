#!/bin/bash
# Lists the tests that the last run in a build folder skipped, and fails if one was not expected.
# usage: utils/check_skips.sh BUILD
set -euo pipefail
expected=$(dirname "$0")/../test/expected-skips.txt
build=$(basename "$1")

is_expected() {
    local pattern
    while read -r pattern; do
        # shellcheck disable=SC2053 # it is a pattern
        [[ $1 != $pattern ]] || return 0
    done <"$expected"
    return 1
}

skipped=$(sort -u "$1/skipped.txt")
status=0
while read -r test; do
    if [[ -z $test ]]; then
        continue
    elif is_expected "$build $test"; then
        echo "skipped: $test"
    else
        echo "skipped, and not in test/expected-skips.txt: $test"
        status=1
    fi
done <<<"$skipped"
exit $status
