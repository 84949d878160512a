#!/bin/bash
# Runs every linter on the named files, or on all that git knows, and fails if any complains.
# usage: utils/lint.sh [FILE...]
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
named=()
for file in "$@"; do
    named+=("$(realpath "$file")")
done
cd "$root"

utils/setup.sh build lint
[[ -f build/compile_commands.json ]] || cmake -B build --log-level=WARNING
files=$(git ls-files --cached --others --exclude-standard -- "${named[@]}")
failed=()

# lint NAME PATTERN XARGS_ARGUMENT...
lint() {
    echo "$1"
    { grep -E "$2" <<<"$files" || true; } | xargs --no-run-if-empty --delimiter='\n' "${@:3}" ||
        failed+=("$1")
}

lint clang-format '\.(c|h|cc|cpp)$' clang-format-19 --dry-run --Werror
lint shellcheck '\.(sh|bash)$|^\.ci/run$' shellcheck --external-sources
lint flake8 '\.py$' flake8 --max-line-length=100 --extend-ignore=E203
lint mypy '\.py$' mypy --strict --no-error-summary
# The programs that tests rewrite are odd on purpose, and are left out.
lint clang-tidy '^(lib|tools|test/harness)/.*\.(c|cpp)$|_test\.c$' --max-procs="$(nproc)" \
    --max-args=4 clang-tidy-19 -p build --quiet --extra-arg=-fno-caret-diagnostics

if ((${#failed[@]})); then
    echo "$0: complaints from ${failed[*]}" >&2
    exit 1
fi
