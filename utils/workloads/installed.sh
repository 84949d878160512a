#!/bin/bash
# Gives work to a program as Debian ships it. `train` and `eval` differ, and print the seconds that
# the work took, without a server's start and stop. As root, servers run as `nobody`, who must be
# able to reach FOLDER. A server and its one client share a processor, which keeps the rate steady.
# With RECORD set to a command, `eval` runs that beside the work, with PostgreSQL's process id added.
# usage: installed.sh clang|g++|python|git|postgres|mariadb|redis init|train|eval FOLDER
set -euo pipefail
name=${1:?} step=${2:?} folder=$(realpath -m "${3:?}")
drivers=$(realpath "$(dirname "$0")/drivers")
as=()
mkdir -p "$folder"
cd "$folder"
if ((EUID == 0)) && [[ $name == postgres || $name == mariadb ]]; then
    chown nobody .
    as=(runuser -u nobody --)
fi
one_processor=(taskset -c "$(($(nproc --all) - 1))")

timed() {
    local start=$EPOCHREALTIME
    "$@" >/dev/null
    awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print end - start }'
}

wait_until() {
    for _ in {1..1200}; do
        "$@" &>/dev/null && return
        sleep 0.1
    done
    return 1
}

compile() {
    [[ $step == init ]] || timed "$@" -w -O2 -std=c++17 -c "$drivers/$step.cpp" -o out.o
}

git_work() {
    local pattern='[a-z]+\('
    [[ $step == eval ]] || pattern='def .*self'
    git log -p --stat
    git log -G "$pattern" --oneline
    git grep -E "$pattern" HEAD
    git fsck --no-progress
}

run_git() {
    [[ $step == init ]] || { timed git_work && return; }
    git init -q .
    for file in /usr/lib/python3.11/*.py; do
        cat "$file" >>"source$((${#file} % 8))"
        git add .
        git -c user.name=none -c user.email=none commit -qm "$file"
    done
}

run_postgres() {
    local bin=/usr/lib/postgresql/15/bin
    export PGDATA=$folder/data PGHOST=$folder PGDATABASE=postgres
    as=("${one_processor[@]}" "${as[@]}")
    [[ $step != init ]] || "${as[@]}" $bin/initdb -A trust --locale=C >/dev/null
    "${as[@]}" $bin/pg_ctl -s -w -l log start \
        -o "-k $folder -c listen_addresses= -c fsync=off -c synchronous_commit=off"
    # shellcheck disable=SC2064 # the locals are gone by then
    trap "${as[*]} $bin/pg_ctl -s -w -m fast stop" EXIT
    case $step in
    init) "${as[@]}" $bin/pgbench -i -q -s 5 2>/dev/null ;;
    train)
        "${as[@]}" $bin/pgbench -n -c 2 -t 2000 >/dev/null
        timed "${as[@]}" $bin/pgbench -n -c 2 -t 6000 -S
        ;;
    eval)
        if [[ ${RECORD-} ]]; then
            $RECORD "$(head -n 1 data/postmaster.pid)" >&2 &
        fi
        timed "${as[@]}" $bin/pgbench -n -S -t "${TRANSACTIONS:-20000}"
        ;;
    esac
}

run_mariadb() {
    local client=(--no-defaults "--socket=$folder/socket") load=(mixed -c 2)
    [[ $step != init ]] || { "${as[@]}" mariadb-install-db --no-defaults --datadir="$folder/data" >/dev/null && return; }
    [[ $step == train ]] || load=(key -c 1)
    "${one_processor[@]}" "${as[@]}" /usr/sbin/mariadbd "${client[@]}" --datadir="$folder/data" \
        --skip-networking --skip-grant-tables --innodb-flush-log-at-trx-commit=0 2>log &
    wait_until mariadb-admin "${client[@]}" ping
    timed "${one_processor[@]}" mariadb-slap "${client[@]}" -a --auto-generate-sql-add-autoincrement \
        --auto-generate-sql-execute-number=10000 --auto-generate-sql-load-type "${load[@]}"
    mariadb-admin "${client[@]}" shutdown
    wait
}

run_redis() {
    local load=(-n 5000 -c 4)
    [[ $step != init ]] || return 0
    [[ $step == train ]] || load=(-n 150000 -c 1 -P 16 -r 99999 -t 'set,get,hset,zadd')
    "${one_processor[@]}" redis-server --port 0 --unixsocket socket --save '' >log &
    wait_until redis-cli -s socket ping
    timed "${one_processor[@]}" redis-benchmark -s socket -q "${load[@]}"
    redis-cli -s socket shutdown nosave
    wait
}

case $name in
clang) compile clang++-19 ;;
g++) compile g++ ;;
python) [[ $step == init ]] || timed /usr/bin/python3 "$drivers/bench.py" "$step" ;;
*) "run_$name" ;;
esac
