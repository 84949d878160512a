#!/bin/bash
# Gives work to a program as Debian ships it. `init` fills FOLDER. `start` and `stop` do that to the
# program's server, if it has one, and `work` is the job that is measured. `train` starts the server,
# does another job and stops it. As root, servers run as `nobody`, who must be able to reach FOLDER.
# A server and its one client share a processor, which keeps the rate steady.
# usage: installed.sh NAME init|train|start|work|stop FOLDER
# NAME is clang, g++, python, git, postgres, mariadb or redis.
set -euo pipefail
name=${1:?} step=${2:?} folder=$(realpath -m "${3:?}")
drivers=$(realpath "$(dirname "$0")/drivers")
postgres=/usr/lib/postgresql/15/bin
mariadb=(--no-defaults "--socket=$folder/socket")
as=()
mkdir -p "$folder"
cd "$folder"
if ((EUID == 0)) && [[ $name == postgres || $name == mariadb ]]; then
    chown nobody .
    as=(runuser -u nobody --)
fi
taskset -pc "$(($(nproc --all) - 1))" $$ >/dev/null
export PGDATA=$folder/data PGHOST=$folder PGDATABASE=postgres PGUSER=bench

wait_until() {
    for _ in {1..1200}; do
        "$@" &>/dev/null && return
        sleep 0.1
    done
    return 1
}

start() {
    case $name in
    postgres)
        "${as[@]}" $postgres/pg_ctl -s -w -l log start \
            -o "-k $folder -c listen_addresses= -c fsync=off -c synchronous_commit=off -c autovacuum=off"
        ;;
    mariadb)
        "${as[@]}" /usr/sbin/mariadbd "${mariadb[@]}" --datadir="$folder/data" --pid-file="$folder/pid" \
            --skip-networking --skip-grant-tables --innodb-flush-log-at-trx-commit=0 &>log &
        wait_until mariadb-admin "${mariadb[@]}" ping
        ;;
    redis)
        redis-server --port 0 --unixsocket socket --pidfile "$folder/pid" --save '' &>log &
        wait_until redis-cli -s socket ping
        ;;
    esac
}

stop() {
    case $name in
    postgres) "${as[@]}" $postgres/pg_ctl -s -w -m fast stop ;;
    mariadb) mariadb-admin "${mariadb[@]}" shutdown ;;
    redis) redis-cli -s socket shutdown nosave ;;
    esac
    wait_until test ! -e pid
    wait
}

init() {
    case $name in
    git)
        git init -q .
        for file in /usr/lib/python3.11/*.py; do
            cat "$file" >>"source$((${#file} % 8))"
            git add .
            git -c user.name=none -c user.email=none commit -qm "$file"
        done
        ;;
    postgres)
        "${as[@]}" $postgres/initdb -A trust --locale=C -U bench
        start
        $postgres/pgbench -i -q -s 5 2>/dev/null
        stop
        ;;
    mariadb) "${as[@]}" mariadb-install-db --no-defaults --datadir="$folder/data" ;;
    esac
}

search_history() { # PATTERN
    git log -p --stat
    git log -G "$1" --oneline
    git grep -E "$1" HEAD
    git fsck --no-progress
}

slap() { # KIND CLIENTS
    mariadb-slap "${mariadb[@]}" -a --auto-generate-sql-add-autoincrement \
        --auto-generate-sql-execute-number=10000 --auto-generate-sql-load-type "$1" -c "$2"
}

job() { # train|eval
    case $name-$1 in
    clang-*) clang++-19 -w -O2 -std=c++17 -c "$drivers/$1.cpp" -o out.o ;;
    g++-*) g++ -w -O2 -std=c++17 -c "$drivers/$1.cpp" -o out.o ;;
    python-*) /usr/bin/python3 "$drivers/bench.py" "$1" ;;
    git-train) search_history 'def .*self' ;;
    git-eval) search_history '[a-z]+\(' ;;
    postgres-train) $postgres/pgbench -n -c 2 -t 2000 && $postgres/pgbench -n -c 2 -t 6000 -S ;;
    postgres-eval) $postgres/pgbench -n -S -t 20000 ;;
    mariadb-train) slap mixed 2 ;;
    mariadb-eval) slap key 1 ;;
    redis-train) redis-benchmark -s socket -q -n 5000 -c 4 ;;
    redis-eval) redis-benchmark -s socket -q -n 150000 -c 1 -P 16 -r 99999 -t set,get,hset,zadd ;;
    *) echo "$0: there is no program named $name" >&2 && return 2 ;;
    esac
}

case $step in
init | start | stop) "$step" ;;
work) job eval ;;
train)
    start
    trap stop EXIT
    job train
    ;;
*) echo "$0: there is no step named $step" >&2 && exit 2 ;;
esac >/dev/null
