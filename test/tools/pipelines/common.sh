# shellcheck shell=bash
# Each script here gives SQLite, in an empty folder, the commands that one project's build gives
# its own programs. The tools are those first on PATH, so the scripts can be tried with BOLT too.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
archive=$(gcc -print-file-name=libsqlite3.a)
cc=(gcc -O2 -g '-Wl,--emit-relocs')

# build_program OUTPUT [FLAG...]
build_program() {
    "${cc[@]}" "$here/sql.c" "$archive" -lm -o "$@"
}

# Makes libsql.so, and `host`, which uses it.
build_library() {
    "${cc[@]}" -shared -Wl,-soname,libsql.so -Wl,-Bsymbolic -Wl,--whole-archive "$archive" \
        -Wl,--no-whole-archive -lm -o libsql.so
    "${cc[@]}" "$here/sql.c" libsql.so -Wl,-rpath,"$PWD" -o host
}

# numbers COUNT: SQL for a table t of the numbers up to COUNT
numbers() {
    echo "create table t as with recursive n(i) as
          (select 1 union all select i + 1 from n where i < $1) select i from n;"
}

# train COMMAND...: two processes, so that there is something to merge
train() {
    [[ $("$@" "$(numbers 2000) select sum(i) from t") == 2001000 ]]
    [[ $("$@" "$(numbers 999) select count(*) from t where i like '%7%'") == 271 ]]
}

# check COMMAND...: takes paths that training did not
check() {
    train "$@"
    [[ $("$@" "$(numbers 100) create index x on t(i desc); delete from t where i % 2;
               select printf('%x', max(i)), json_array(avg(i)) from t") == '64|[51.0]' ]]
}

# addresses FILE FUNCTION: of every symbol that is, or is a part or a copy of, the function
addresses() {
    nm "$1" | awk -v name="$2" 'index($3 ".", name ".") == 1 { print $1 }' | sort -u
}

# moved BEFORE AFTER FUNCTION
moved() {
    [[ $(addresses "$1" "$3") != "$(addresses "$2" "$3")" ]]
}

# stayed BEFORE AFTER FUNCTION
stayed() {
    [[ -n $(addresses "$1" "$3") ]] && ! moved "$@"
}
