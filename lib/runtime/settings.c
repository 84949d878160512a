/* RIVET_PROFILE, RIVET_DUMP_SIGNAL and RIVET_TRUST_SANDBOX. */
#include "runtime.h"

enum {
    AT_NULL = 0,
    AT_PHDR = 3,
    AT_PHNUM = 5,
    AT_SECURE = 23,
    UNAME_FIELD_SIZE = 65,
    CLOCK_REALTIME = 0
};

static void expand(State *state, char code)
{
    long time[2] = {0, 0};
    state->has_siblings |= code == 'p' || code == 't';
    switch (code) {
    case 'p': text_add_number(&state->path, (uint64_t)SYSTEM(SYS_GETPID, 0)); break;
    case 'h':
        if (SYSTEM(SYS_UNAME, state->block) == 0)
            for (const char *c = state->block + UNAME_FIELD_SIZE; *c; c++)
                text_add_char(&state->path, (char)(*c == '/' ? '_' : *c));
        break;
    case 'b': text_add(&state->path, rivet_config.shard.binary.name); break;
    case 't':
        SYSTEM(SYS_CLOCK_GETTIME, CLOCK_REALTIME, time);
        text_add_number(&state->path, (uint64_t)time[0]);
        break;
    default:
        if (code != '%')
            text_add_char(&state->path, '%');
        text_add_char(&state->path, code);
    }
}

static int set_path(State *state, const char *pattern)
{
    Text *path = &state->path;
    text_clear(path);
    /* The program may change its directory before the file is opened again. */
    if (*pattern != '/' && SYSTEM(SYS_GETCWD, state->block, sizeof state->block) > 0
        && *state->block == '/') {
        text_add(path, state->block);
        text_add_char(path, '/');
    }
    for (; *pattern; pattern++) {
        if (*pattern == '%' && pattern[1])
            expand(state, *++pattern);
        else
            text_add_char(path, *pattern);
    }
    return path->overflowed ? -ENAMETOOLONG : 0;
}

/* Leaves the value of RIVET_PROFILE in the second scratch text. */
static void read_variable(State *state, const char *entry)
{
    state->trusts_sandbox |= is_same_string(entry, "RIVET_TRUST_SANDBOX=1");
    /* The other variables are about files that have a path, which one that comes by ticket
     * lacks. */
    if (rivet_config.ticket)
        return;
    const char *value = after_prefix(entry, "RIVET_PROFILE=");
    if (value && !state->second_scratch.size)
        text_add(&state->second_scratch, value);
    value = after_prefix(entry, "RIVET_DUMP_SIGNAL=");
    if (value && *value && !state->dump_signal)
        state->dump_signal = signal_named(value);
}

/* Returns whether the environment may be believed. */
static bool read_auxiliary(State *state, const uint64_t *auxiliary, size_t word_count)
{
    bool is_unprivileged = false;
    for (size_t i = 0; i + 1 < word_count && auxiliary[i] != AT_NULL; i += 2) {
        if (auxiliary[i] == AT_PHDR)
            state->program_segments.items = (const LoadedSegment *)auxiliary[i + 1];
        else if (auxiliary[i] == AT_PHNUM)
            state->program_segments.count = auxiliary[i + 1];
        else if (auxiliary[i] == AT_SECURE)
            is_unprivileged = !auxiliary[i + 1];
    }
    return is_unprivileged;
}

static void read_from_stack(State *state, const uint64_t *stack)
{
    const uint64_t *environment = stack + 1 + stack[0] + 1, *end = environment;
    while (*end)
        end++;
    /* Variables that have been removed leave further zeros. */
    const uint64_t *auxiliary = end;
    while (!*auxiliary)
        auxiliary++;
    if (read_auxiliary(state, auxiliary, SIZE_MAX))
        for (; environment < end; environment++)
            read_variable(state, (const char *)*environment);
}

static void read_from_proc(State *state)
{
    int descriptor = open_to_read("/proc/self/auxv");
    long size = SYSTEM(SYS_READ, descriptor, state->block, sizeof state->block);
    close_descriptor(descriptor);
    if (size < 0 || !read_auxiliary(state, (const uint64_t *)state->block, (size_t)size / 8))
        return;

    Text *entry = &state->first_scratch;
    text_clear(entry);
    descriptor = open_to_read("/proc/self/environ");
    while ((size = SYSTEM(SYS_READ, descriptor, state->block, sizeof state->block)) > 0) {
        for (long i = 0; i < size; i++) {
            if (state->block[i]) {
                text_add_char(entry, state->block[i]);
            } else {
                read_variable(state, entry->bytes);
                text_clear(entry);
            }
        }
    }
    close_descriptor(descriptor);
}

void read_settings(State *state, const uint64_t *start_stack)
{
    if (start_stack)
        read_from_stack(state, start_stack);
    else
        read_from_proc(state);
}

int choose_path(State *state)
{
    const Text *chosen = &state->second_scratch;
    return set_path(state, chosen->size ? chosen->bytes : CONFIGURED(const char, path));
}
