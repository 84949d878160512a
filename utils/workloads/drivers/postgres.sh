#!/bin/bash
# Starts a server, gives it work, and stops it. The server and its client share a processor, which
# keeps the rate steady.
# With RIVAL set, it serves a copy of the data that has that name, so that several can run at once.
# usage: postgres.sh init|train|eval SERVER...
set -euo pipefail
here=$(dirname "$(realpath "$0")")
data=$here/data${RIVAL-}
export PATH=$here/install/bin:$PATH PGDATA=$data PGHOST=$data PGDATABASE=postgres PGUSER=bench

[[ $1 != init ]] || initdb -A trust --locale=C -U bench >/dev/null
[[ -d $data ]] || cp -a "$here/data" "$data"
taskset -pc "$(($(nproc --all) - 1))" $$ >/dev/null
"${@:2}" -k "$data" -c listen_addresses= -c fsync=off -c synchronous_commit=off \
    -c autovacuum=off 2>"$data.log" &
trap 'kill -INT "$(head -n 1 "$PGDATA/postmaster.pid")"; wait' EXIT
until pg_isready -q; do
    kill -0 $!
    sleep 0.005
done

case $1 in
init) pgbench -i -q -s 5 2>/dev/null ;;
train) pgbench -n -c 2 -t 2000 && pgbench -n -c 2 -t 6000 -S ;;
eval) pgbench -n -t 25000 -S --random-seed 1 2>/dev/null ;;
esac | sed -n '/^number of/p'
