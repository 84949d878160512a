#!/bin/bash
# Builds Lua and SQLite from Debian's arm64 archives, and trains, optimises and checks them under
# qemu-user. Prints a Markdown table. The packages are unpacked in OUT, not installed.
set -euo pipefail

if (($# != 2)); then
    echo "usage: $0 RIVET OUT" >&2
    exit 2
fi
rivet=$(realpath "$1")
drivers=$(realpath "$(dirname "$0")/drivers")
mkdir -p "$2/lists/partial"
cd "$2"

apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State::Lists="$PWD/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD")
if [[ ! -d root ]]; then
    "${apt[@]}" update
    "${apt[@]}" download liblua5.4-dev libsqlite3-dev
    for package in *.deb; do dpkg-deb -x "$package" root; done
fi

cc=(aarch64-linux-gnu-gcc -O2 "-Wl,--emit-relocs" -Iroot/usr/include -Iroot/usr/include/lua5.4
    -Iroot/usr/include/aarch64-linux-gnu)
qemu=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
"${cc[@]}" "$drivers/lua.c" root/usr/lib/aarch64-linux-gnu/liblua5.4.a -lm -o lua
"${cc[@]}" "$drivers/sqlite.c" root/usr/lib/aarch64-linux-gnu/libsqlite3.a -lm -o sqlite

# run_NAME BINARY train|eval
run_lua() { "${qemu[@]}" "./$1" "$drivers/bench.lua" "$2"; }
run_sqlite() { "${qemu[@]}" "./$1" <"$drivers/$2.sql"; }

echo "| program | moved | taken branches |"
echo "|---|---|---|"
for name in lua sqlite; do
    "$rivet" check "$name" --quiet
    "$rivet" instrument "$name" -o "$name.counting" --profile-path "$name.counts" --quiet
    rm -f "$name.counts"
    cmp <("run_$name" "$name" train) <("run_$name" "$name.counting" train)
    "$rivet" optimize "$name" -p "$name.counts" -o "$name.fast" --verify >"$name.summary"
    cmp <("run_$name" "$name" eval) <("run_$name" "$name.fast" eval)
    echo "| $name | $(sed -n 's/^moved: \([0-9.]*%\).*/\1/p' "$name.summary") |" \
        "$(sed -n 's/^taken branches: .*(\(.*\))$/\1/p' "$name.summary") |"
done
