#!/bin/bash
# Builds small binaries to start fuzzing from.
# usage: test/fuzz/binary_seeds.sh FOLDER
set -euo pipefail
here=$(realpath "$(dirname "$0")")
mkdir -p "$1"
cd "$1"

small=(-nostdlib "-Wl,--emit-relocs,-z,noseparate-code,-z,norelro,-z,max-page-size=4096")
cxx=(-std=c++14 -O2 -w "$here/binary_seed.cc" "${small[@]}")
arm=(--target=aarch64-linux-gnu -fuse-ld=lld)

g++ "${cxx[@]}" -shared -fPIC -Wl,-z,pack-relative-relocs -o gcc.so
g++ "${cxx[@]}" -fno-pie -no-pie -fuse-ld=lld -Wl,--unresolved-symbols=ignore-all -o gcc
clang++-19 "${cxx[@]}" -shared -fPIC -fuse-ld=lld -fbasic-block-sections=all -o clang.so
clang++-19 "${cxx[@]}" -shared -fPIC "${arm[@]}" -mbranch-protection=standard -o arm.so
clang-19 "$here/../unwind/inputs/aarch64.s" "${small[@]}" -static "${arm[@]}" -o arm-rules
sed 's/skip 70000/skip 70/' "$here/../unwind/inputs/x86_64.s" |
    gcc -x assembler - -Wa,--defsym,UNMOVABLE=1 "${small[@]}" -static -fuse-ld=lld -o rules
if command -v rivet >/dev/null; then
    rivet optimize gcc.so --without-profile --quiet -o rewritten.so
fi
