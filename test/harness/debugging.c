#include "debugging.h"

#include <stdlib.h>

#define GDB "gdb -nx -batch -iex 'set debuginfod enabled off'"

void build_old(Job *job, const char *compiler)
{
    run(job, "%s -O2 -Wl,--emit-relocs,--build-id -o old", compiler);
}

void rewrite_old(Job *job, const char *options)
{
    assert_string_equal(run(job, "rivet optimize old -o new %s 2>&1 >/dev/null", options), "");
}

void rewrite_old_as_trained(Job *job)
{
    run(job, "rivet instrument old -o counting && ./counting 1000");
    rewrite_old(job, "-p counting.counts");
}

void assert_same_frames(Job *job, const char *readers)
{
    run(job, "rivet verify old new --debug-info");
    const char *report =
        run(job, "$SOURCE/utils/compare_debug_info.py old new --seconds 1 --readers %s", readers);
    assert_lacks(report, " 0 with lines");
    assert_lacks(report, " 0 inlined");
}

const char *gdb(Job *job, const char *format, ...)
{
    Buffer command = {.arena = job->arena};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&command, format, arguments);
    va_end(arguments);
    return run(job, GDB " %s 2>&1", buffer_text(&command));
}

const char *assert_same_variables(Job *job, const char *function)
{
    /* gdb finds a value on entry only if the call and its callee are both old, or both new. */
    rewrite_old(job, SHUFFLED);
    run(job,
        "for file in old new; do\n"
        "    FUNCTION='%s' " GDB " -x $SOURCE/test/debug/trace_variables.py $file >$file.trace\n"
        "done\n"
        "grep -q '^IN NEW CODE' new.trace && diff <(grep ^AT old.trace) <(grep ^AT new.trace)",
        function);
    return read_text(job, "new.trace");
}

int line_of(Job *job, const char *source, const char *word)
{
    return (int)strtol(run(job, "grep -n '/[*/] %s' " DEBUG_PROGRAMS "%s", word, source), NULL, 10);
}
