#!/bin/bash
# Generates a C++ program with over 50 MB of DWARF, and prints the time and memory that rivet needs
# to optimise it. Given an llvm-bolt, it prints the same for `llvm-bolt -update-debug-sections`.
# usage: utils/benchmark_debug_info.sh WORK_FOLDER [LLVM_BOLT]
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
rivet=$root/build/bin/rivet
work=${1:?usage: $0 WORK_FOLDER [LLVM_BOLT]}
bolt=${2:+$(realpath --no-symlinks "$2")}
modules=64
mkdir -p "$work"
cd "$work"

write_module() {
    cat <<'END'
#include <map>
#include <regex>
#include <sstream>
extern "C" long module(int rounds)
{
    std::regex pattern("([a-z]+)=([0-9]+)");
    std::map<std::string, long> totals;
    for (int round = 0; round < rounds; round++) {
        std::ostringstream line;
        line << "key" << char('a' + round % 26) << '=' << round;
        std::string text = line.str();
        if (std::smatch match; std::regex_search(text, match, pattern))
            totals[match[1]] += std::stol(match[2]);
    }
    return totals["keya"];
}
END
}

# Every second module runs.
write_main() {
    echo '#include <stdio.h>'
    printf 'long module_%d(int);\n' $(seq $modules)
    echo 'int main(void) { long total = 0;'
    printf 'total += module_%d(200);\n' $(seq 1 2 $modules)
    printf '%s\n' 'printf("%ld\n", total); }'
}

# One module is compiled, and copied with its functions renamed, so the linker keeps every copy.
generate() {
    write_module | g++ -std=c++17 -O2 -g -fno-reorder-blocks-and-partition -c -x c++ - -o module.o
    for index in $(seq $modules); do
        nm --defined-only module.o | awk -v n="$index" '$2 ~ /[TWn]/ && !seen[$3]++ {
            print $3, $3 "_" n }' >names
        objcopy --redefine-syms names module.o "module_$index.o"
    done
    write_main | gcc -O2 -g -c -x c - -o main.o
    g++ -fuse-ld=lld -Wl,--emit-relocs,--build-id main.o module_*.o -o program
    rm ./*.o names
}

measure() {
    command time -f "$1: %e s, %U s user, %S s system, %M KB" "${@:2}" >/dev/null
}

[[ -f program ]] || generate
if [[ ! -f program.fdata ]]; then
    "$rivet" instrument program -o counting --skip-debug-info --quiet
    ./counting >/dev/null
    "$rivet" convert program -p counting.counts -o program.fdata --quiet
fi
size -A program | awk '/^\.debug/ { total += $2 } END { printf "DWARF: %.1f MB\n", total / 1e6 }'
measure "rivet --skip-debug-info" "$rivet" optimize program -p program.fdata -o by-rivet \
    --skip-debug-info
measure rivet "$rivet" optimize program -p program.fdata -o by-rivet
[[ $(./by-rivet) == "$(./program)" ]]
if [[ $bolt ]]; then
    measure llvm-bolt "$bolt" program -data=program.fdata -o by-bolt -update-debug-sections \
        -reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold
fi
