#!/bin/bash
# Fuzzes the ELF, CFI and LSDA readers under AddressSanitizer and UndefinedBehaviorSanitizer.
# The corpus and any findings are kept in build/fuzz-binaries.
# usage: utils/fuzz-binaries.sh [LIBFUZZER_OPTION...]
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
mkdir -p "$root/build/fuzz-binaries/corpus"
cd "$root/build/fuzz-binaries"

sanitize=(-g -O1 "-fsanitize=fuzzer,address,undefined" -fno-sanitize-recover=all)
read -ra llvm < <(llvm-config-19 --link-static --ldflags --libs x86disassembler x86desc \
    aarch64disassembler aarch64desc | xargs)
mapfile -t sources < <(find "$root"/lib/{support,elf,isa,unwind,program} -name '*.c')

clang++-19 -c -O1 -fno-rtti -I"$root/lib" -isystem "$(llvm-config-19 --includedir)" \
    "$root/lib/llvm/mc.cpp"
clang-19 "${sanitize[@]}" -std=c17 -D_GNU_SOURCE -DRIVET_SANITIZED '-DRIVET_VERSION="fuzz"' \
    -I"$root/include" -I"$root/lib" "$root/test/fuzz/binary_fuzzer.c" "${sources[@]}" mc.o \
    -fuse-ld=lld "${llvm[@]}" -lstdc++ -lxxhash -lzstd -lz -o fuzzer

PATH=$root/build/bin:$PATH "$root/test/fuzz/binary_seeds.sh" seeds
exec ./fuzzer corpus seeds -max_total_time=600 -timeout=10 -malloc_limit_mb=1024 "$@"
