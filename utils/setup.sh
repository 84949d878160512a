#!/bin/bash
# Installs the missing Debian packages of the named groups in packages.txt, or of all groups.
# usage: utils/setup.sh [GROUP...]
set -euo pipefail
list=$(dirname "$0")/packages.txt

for group in "$@"; do
    if ! grep -qxF "[$group]" "$list"; then
        echo "$0: no group named $group; there are $(grep '^\[' "$list" | xargs)" >&2
        exit 2
    fi
done

wanted=()
while read -r package program; do
    case $package in
    '' | '#'*) ;;
    '['*) group=${package//[][]/} ;;
    *)
        if [[ $# == 0 || " $* " == *" $group "* ]] && ! command -v "$program" >/dev/null; then
            wanted+=("$package")
        fi
        ;;
    esac
done <"$list"

if ! command -v apt-get >/dev/null; then
    echo "$0: this is not Debian; going on as if these were installed: ${wanted[*]}" >&2
    exit 0
fi

installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n')
missing=()
for package in "${wanted[@]}"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "$0: there is no sudo; run this script once as root" >&2
        exit 1
    fi
    apt=(sudo "${apt[@]}")
fi
# One unreachable source fails the update, yet the others may hold all that is needed.
"${apt[@]}" update || true
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
