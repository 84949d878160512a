#!/bin/bash
# Fuzzes the readers of binaries, of perf.data or of text profiles for ten minutes, under
# AddressSanitizer and UndefinedBehaviorSanitizer. It needs build/bin/rivet, and perf for the first
# inputs. The corpus and any findings are kept in build/fuzz.
# usage: utils/fuzz.sh binary|recording|text [LIBFUZZER_OPTION...]
set -euo pipefail
target=${1:?usage: utils/fuzz.sh binary|recording|text [LIBFUZZER_OPTION...]}
root=$(realpath "$(dirname "$0")/..")
"$root/utils/setup.sh" fuzz
mkdir -p "$root/build/fuzz/$target"
cd "$root/build/fuzz"
PATH=$root/build/bin:$PATH

seed_binary() {
    "$root/test/fuzz/binary_seeds.sh" binary
}

seed_recording() {
    local record=(perf record -q -N -F 2000 --no-bpf-event)
    local work=(sh -c 'seq 100000 | md5sum >/dev/null')
    "${record[@]}" -e cpu-clock:u -g -o - -- "${work[@]}" >recording/piped
    "${record[@]}" -e cpu-clock:u -z -o - -- "${work[@]}" >recording/compressed
    "${record[@]}" -e '{cpu-clock,task-clock}:Su' --buildid-mmap -o recording/group -- "${work[@]}"
    "${record[@]}" -e cpu-clock/call-graph=fp/u -e task-clock:u -o recording/mixed -- "${work[@]}"
}

seed_text() {
    local flags=(-O2 -nostdlib -static "$root/test/profile/inputs/interpreter.c")
    gcc "${flags[@]}" -o earlier
    gcc "${flags[@]}" -DEDITED -o subject
    for program in earlier subject; do
        objdump -d "$program" | awk 'NF > 2 && $(NF-2) ~ /^(j|call)/ { print "T", $1, $(NF-1), $(NF-1), NR }' |
            tr -d : >"text/$program.branches"
        objdump -d "$program" | awk '/:\t/ { print "S", $1, NR }' | tr -d : >"text/$program.samples"
        for kind in branches samples; do
            for format in fdata rivet yaml; do
                rivet convert "$program" -p "text/$program.$kind" --format "$format" --quiet \
                    -o "text/$program.$kind.$format"
            done
        done
    done
}

# Clang's pointer-overflow check takes the end of an empty vector, NULL + 0, for a fault.
sanitize=(-g -O1 "-fsanitize=fuzzer,address,undefined" -fno-sanitize=pointer-overflow
    -fno-sanitize-recover=all)
read -ra llvm < <(llvm-config-19 --link-static --ldflags --libs x86disassembler x86desc \
    aarch64disassembler aarch64desc | xargs)
mapfile -t sources < <(find "$root"/lib/{support,elf,isa,unwind,program,profile} -name '*.c')

clang++-19 -c -O1 -fno-rtti -I"$root/lib" -isystem "$(llvm-config-19 --includedir)" \
    "$root/lib/llvm/mc.cpp" -o "$target-mc.o"
clang-19 "${sanitize[@]}" -std=c17 -D_GNU_SOURCE -DRIVET_SANITIZED '-DRIVET_VERSION="fuzz"' \
    -I"$root/include" -I"$root/lib" "$root/test/fuzz/${target}_fuzzer.c" "${sources[@]}" \
    "$target-mc.o" -fuse-ld=lld "${llvm[@]}" -lstdc++ -lxxhash -lzstd -lz -o "$target-fuzzer"

"seed_$target"
exec "./$target-fuzzer" "$target" -max_total_time=600 -timeout=10 -malloc_limit_mb=1024 \
    -max_len=16384 "${@:2}"
