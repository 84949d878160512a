#!/bin/bash
# Installs what the tests need, builds rivet and runs them. Results go to junit.xml in the build.
# usage: utils/test.sh [--sanitize] [CTEST_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."

build=build
options=(-DRIVET_TESTS=ON "-DRIVET_CORPUS_WORK=$PWD/build/corpus")
if [[ ${1-} == --sanitize ]]; then
    shift
    build="build-sanitize"
    options+=(-DRIVET_SANITIZE=ON)
fi

utils/setup.sh build test
cmake -B "$build" --log-level=WARNING "${options[@]}"
cmake --build "$build" --parallel "$(nproc)"
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error \
    --output-junit junit.xml "$@"
