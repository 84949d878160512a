#!/bin/bash
# Trains on one job of each real program, runs another with and without `rivet run`, and compares
# what the two print. README.md says more.
#
# usage: utils/applications/run.sh [--shares] [--instructions] [--time] [--cost] RIVET [NAME...]
#        utils/applications/run.sh --without-rivet [NAME...]
#        utils/applications/run.sh --packages [NAME...]
set -uo pipefail
here=$(realpath "$(dirname "$0")")
checks=()
while [[ ${1-} =~ ^--(shares|instructions|time|cost)$ ]]; do
    checks+=("check_${1#--}")
    shift
done
mode=${1:?give the path of rivet, --without-rivet or --packages}
names=("${@:2}")
((${#names[@]})) || mapfile -t names < <(basename -s .sh "$here"/jobs/*/*.sh | sort)

readonly SAME=0 WRONG=1 NOT_SET_UP=2
# In seconds. A job takes a few; training also instruments and optimizes every file that it loads.
readonly JOB_LIMIT=90 TRAINING_LIMIT=600

# For a job's script: copies files from inputs/.
use() {
    (cd "$here/inputs" && cp "$@" "$OLDPWD")
}

set_up() { # NAME
    export -f use
    export here
    bash -e "$here"/jobs/*/"$1.sh" >setup.log 2>&1 || return
    record train.plain train.sh
    record check.plain check.sh
    ! grep ': not found$' train.plain check.plain && [[ $(tail -n 1 train.plain) == "exit 0" ]]
}

record() { # OUTPUT SCRIPT [PREFIX...]
    timeout -k 2 "$JOB_LIMIT" "${@:3}" dash "$2" >"$1" 2>&1
    printf '\nexit %d\n' $? >>"$1"
}

repeat_without_rivet() {
    record train.again train.sh
    record check.again check.sh
    diff train.plain train.again && diff check.plain check.again
}

train() {
    # shellcheck disable=SC2016 # the status is the inner shell's
    local train='dash train.sh >train.rivet 2>&1; printf "\nexit %d\n" $? >>train.rivet'
    timeout -k 5 "$TRAINING_LIMIT" "$rivet" auto --all --json -o fast -- dash -c "$train" >auto.json 2>auto.log ||
        { tail -n 3 auto.log && false; }
}

check_behaviour() {
    record check.rivet check.sh "$rivet" run fast --
    ! grep -Eo '(not a faithful|rejected a draft).*' auto.json auto.log && diff train.plain train.rivet && diff check.plain check.rivet
}

# In the other checks, the outputs do the work that they were trained on.
check_shares() {
    record train.recorded train.sh "$rivet" run fast -- "$rivet" record --method timer -o recording --
    "$here/compare_shares.py" "$rivet" fast auto.json recording 2>shares.log
}

# Prints nothing if the script does not run under Valgrind as it does alone.
count_instructions() { # [PREFIX...]
    rm -rf counts && mkdir -m 777 counts
    record train.counted train.sh "$@" valgrind --tool=cachegrind --cache-sim=no --trace-children=yes \
        --fair-sched=yes --log-file=/dev/null --cachegrind-out-file="$PWD/counts/%p"
    cmp -s train.plain train.counted && awk '/^summary:/ { sum += $2 } END { printf "%.0f\n", sum }' counts/*
    rm -rf counts
}

check_instructions() {
    local before after
    before=$(count_instructions)
    [[ $before ]] || { echo "instructions: Valgrind cannot run this job" && return; }
    after=$(count_instructions "$rivet" run fast --)
    [[ $after ]] || { echo "instructions: Valgrind runs this job only without the outputs" && return 1; }
    awk -v before="$before" -v after="$after" 'BEGIN {
        printf "instructions: %.4f times the original\047s %.0f million\n", after / before, before / 1e6
        exit !(after <= 1.01 * before)
    }'
}

check_time() {
    local verdict
    verdict=$("$rivet" compare fast --rounds "${ROUNDS:-12}" -- sh -c 'dash train.sh >train.timed 2>&1' 2>&1 |
        grep 'times as fast.* rounds$')
    echo "time: $verdict"
    [[ $verdict && $verdict != slower* ]]
}

# The files are swept together at the end, since each is judged against the others.
check_cost() {
    (cd fast && find . -mindepth 2 -type f) | cut -c2- >>"$WORK/.optimized"
}

repeat_with_rivet() {
    local status=0
    train || return
    for check in check_behaviour "${checks[@]}"; do
        "$check" || status=1
    done
    [[ ${KEEP_OUTPUTS-} ]] || rm -rf fast
    return "$status"
}

run_job() ( # NAME
    rm -rf "${WORK:?}/$1" && mkdir -p "$WORK/$1" && cd "$WORK/$1" || exit "$NOT_SET_UP"
    set_up "$1" || exit "$NOT_SET_UP"
    if [[ $mode == --without-rivet ]]; then
        repeat_without_rivet || exit "$WRONG"
    else
        repeat_with_rivet || exit "$WRONG"
    fi
)

for name in "${names[@]}"; do
    compgen -G "$here/jobs/*/$name.sh" >/dev/null || { echo "$0: there is no job named $name" >&2 && exit 2; }
done
case $mode in
--packages)
    for name in "${names[@]}"; do
        sed -n 's/^# packages: //p' "$here"/jobs/*/"$name.sh"
    done | tr ' ' '\n' | grep -v '^conda-forge:' | sort -u
    exit
    ;;
--without-rivet) ;;
*) rivet=$(realpath -e "$mode") || exit 2 ;;
esac

if [[ -z ${WORK-} ]]; then
    WORK=$(mktemp -d)
    trap 'rm -rf "$WORK"' EXIT
fi
unset DEBUGINFOD_URLS
mkdir -p "$WORK/.bin" && cp "$here/scrub.sh" "$WORK/.bin/scrub" || exit 2
export PATH=$WORK/.bin:/usr/sbin:/usr/bin:$PATH LC_ALL=C.UTF-8
ulimit -c 0
rm -f "$WORK/.optimized"

same=0 wrong=() not_set_up=()
for name in "${names[@]}"; do
    started=$SECONDS
    said=$(run_job "$name" </dev/null)
    case $? in
    "$SAME") verdict="the same" same=$((same + 1)) ;;
    "$NOT_SET_UP") verdict="could not be set up" not_set_up+=("$name") ;;
    *) verdict=wrong wrong+=("$name") ;;
    esac
    echo "$name: $verdict ($((SECONDS - started)) s)"
    [[ -z $said ]] || head -n 12 <<<"$said" | cut -c1-200 | sed 's/^/    /'
done
if [[ -s $WORK/.optimized ]]; then
    sort -u "$WORK/.optimized" | xargs -d '\n' "$here/../sweep.py" --edit-every 0 "$rivet" || wrong+=(sweep)
fi
echo "$same the same; ${#wrong[@]} wrong (${wrong[*]}); ${#not_set_up[@]} could not be set up (${not_set_up[*]})"
((same && ${#wrong[@]} + ${#not_set_up[@]} == 0))
