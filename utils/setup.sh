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

packages=()
declare -A package_of_program
while read -r package program; do
    case $package in
    '' | '#'*) ;;
    '['*) group=${package//[][]/} ;;
    *)
        [[ $# == 0 || " $* " == *" $group "* ]] || continue
        if [[ $program ]]; then
            package_of_program[$program]=$package
        else
            packages+=("$package")
        fi
        ;;
    esac
done <"$list"

install_missing() {
    local installed package missing=()
    (($#)) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "$0: this is not Debian; going on as if these were installed: $*" >&2
        return
    fi

    installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n')
    for package in "$@"; do
        grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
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
}

install_missing "${packages[@]}"

# These come second, since the others may bring their programs. On Debian 12, gold has no package of its own.
packages=()
for program in "${!package_of_program[@]}"; do
    command -v "$program" >/dev/null || packages+=("${package_of_program[$program]}")
done
install_missing "${packages[@]}"
