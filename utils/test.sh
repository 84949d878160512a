#!/bin/bash
# Installs what the tests need, builds rivet and runs them. Results go to junit.xml in the build.
# With CI set in the environment, a test that is skipped unexpectedly fails the run.
# usage: utils/test.sh [--sanitize | --threads] [CTEST_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."

build=build
options=(-DRIVET_TESTS=ON "-DRIVET_CORPUS_WORK=$PWD/build/corpus")
if [[ ${1-} == --sanitize ]]; then
    shift
    build="build-sanitize"
    options+=(-DRIVET_SANITIZE=ON)
elif [[ ${1-} == --threads ]]; then
    shift
    build="build-threads"
    options=(-DRIVET_TESTS=ON -DRIVET_SANITIZE_THREADS=ON)
fi

utils/setup.sh build test
cmake -B "$build" --log-level=WARNING "${options[@]}"
cmake --build "$build" --parallel "$(nproc)"
export RIVET_SKIPPED=$PWD/$build/skipped.txt
: >"$RIVET_SKIPPED"
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error \
    --output-junit junit.xml "$@"
utils/check_skips.sh "$build" || [[ -z ${CI-} ]]
