#!/bin/bash
# Runs a program's own test suite on the installed program: first under `rivet run SHUFFLED`, and then
# what failed there on the originals. Fails if a test passes only on the originals, twice over.
# SOURCE comes from `apt-get source`; it is built once, for the suite's helpers, and `nobody` must be
# able to reach it. CPython's suite is the package libpython3.11-testsuite, and SOURCE an empty folder.
# usage: suites.sh postgres|git|python|perl|coreutils SOURCE SHUFFLED
set -uo pipefail
name=${1:?} shuffled=$(realpath "${3:?}")
cd "${2:?}" || exit
jobs=$((2 * $(nproc)))
as=(runuser -u nobody -- env "HOME=$PWD" LC_ALL=C.UTF-8 PATH=/usr/bin:/usr/sbin)
under=()

# prepare_NAME builds the helpers. suite_NAME [TEST...] prints "pass TEST" or "fail TEST" for each.

prepare_postgres() {
    ./configure --without-readline --without-zlib CFLAGS=-O0 && make -j"$jobs" -C src/test/regress
}

# Its tests depend on each other, so all are run each time.
suite_postgres() {
    local regress=src/test/regress
    "${under[@]}" "${as[@]}" $regress/pg_regress --bindir=/usr/lib/postgresql/15/bin \
        --temp-instance=instance --inputdir="$PWD/$regress" --dlpath="$PWD/$regress" \
        --schedule=$regress/parallel_schedule |
        sed -nE 's/^(test)? +(\S+) +\.\.\. ok.*/pass \2/p; s/^(test)? +(\S+) +\.\.\. FAILED.*/fail \2/p'
}

# each COMMAND TEST...: runs a shell command with each test as $0.
each() {
    printf '%s\n' "${@:2}" | "${under[@]}" "${as[@]}" xargs -P "$jobs" -n 1 timeout 600 \
        sh -c "if ($1) </dev/null >/dev/null 2>&1; then echo pass \$0; else echo fail \$0; fi"
}

prepare_git() {
    make -j"$jobs" CFLAGS=-O0 NO_CURL=1 NO_EXPAT=1 NO_GETTEXT=1 NO_TCLTK=1 NO_OPENSSL=1 NO_PYTHON=1
}

suite_git() {
    cd t || return
    (($#)) || set -- t[0-9]*.sh
    # shellcheck disable=SC2016
    each 'GIT_TEST_INSTALLED=/usr/bin sh $0 --no-chain-lint --root=/dev/shm/git-tests' "$@"
}

prepare_python() { /usr/bin/python3 -m test --list-tests >tests; }

suite_python() {
    local -a tests=("$@")
    (($#)) || mapfile -t tests <tests
    # shellcheck disable=SC2016
    each 'python3 -m test --timeout 300 $0' "${tests[@]}"
}

# The tests load modules from ../lib.
prepare_perl() {
    ln -sf /usr/bin/perl t/perl && ln -sf /usr/bin/perl perl &&
        cp -Rsf /usr/share/perl/5.36.0/. /usr/lib/x86_64-linux-gnu/perl/5.36.0/. lib
}

suite_perl() {
    cd t || return
    (($#)) || set -- {base,cmd,comp,io,mro,op,opbasic,re,run,uni,../lib}/*.t
    # shellcheck disable=SC2016
    each './perl TEST $0' "$@"
}

prepare_coreutils() {
    local file
    FORCE_UNSAFE_CONFIGURE=1 ./configure --disable-nls CFLAGS=-O0 && make -j"$jobs" || return
    dpkg -L coreutils | grep 'bin/' | while read -r file; do ln -sf "$file" src/; done
    ln -sf /usr/bin/install src/ginstall
}

suite_coreutils() {
    local chosen=${*:+TESTS=$*}
    "${under[@]}" "${as[@]}" make -j"$jobs" check-TESTS ${chosen:+"$chosen"} 2>&1 |
        sed -nE 's/^PASS: (tests\S+)$/pass \1/p; s/^(FAIL|ERROR): (tests\S+)$/fail \2/p' | sort -u
}

# failures [TEST...]: runs the suite, and prints the tests that fail.
failures() { ("suite_$name" "$@") | tee -a outcomes | sed -n 's/^fail //p' | sort; }

if [[ ! -e prepared ]]; then
    "prepare_$name" >prepare.log 2>&1 || { echo "$name: see $PWD/prepare.log" >&2 && exit 1; }
    touch prepared
    chown -hR nobody .
fi
: >outcomes
under=(rivet run "$shuffled" --)
mapfile -t failed < <(failures)
passed=$(grep -c ^pass outcomes)
broken=()
if ((${#failed[@]})); then
    under=()
    failures "${failed[@]}" >failed-before
    mapfile -t broken < <(printf '%s\n' "${failed[@]}" | comm -23 - failed-before)
fi
if ((${#broken[@]})); then
    under=(rivet run "$shuffled" --)
    mapfile -t broken < <(failures "${broken[@]}" | comm -23 - failed-before)
fi
echo "$name: $passed pass and ${#failed[@]} fail; only when shuffled: ${broken[*]:-none}"
((passed && !${#broken[@]}))
