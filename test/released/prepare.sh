# shellcheck shell=bash
# Makes the further files that commands.txt names. Expects $here to be this folder.
gcc -O1 -g -fno-inline -Wl,--emit-relocs,--build-id "${here:?}"/../../examples/program/*.c -o app
objcopy --only-keep-debug app app.debug
objcopy --strip-debug app lean
printf 'no_lbr\n1 main 0 100\n1 longest_collatz_start 0 100\n1 count_steps/1 0 1000\n' >samples
echo main >names
