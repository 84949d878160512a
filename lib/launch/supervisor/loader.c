/* glibc's loader is a file of its own with system calls of its own, so a call that comes from its
 * code is the loader's.
 *
 * musl's loader is the C library, and shares `read` with the program. There it matters who called
 * `read`. musl has no unwind tables, but the frames are small, so the return address is among the
 * first words on the stack. The call is the loader's if one of them leads to a place in musl that
 * has just passed this very size, and the buffer is on the stack beside them. */
#include "launch/supervisor/loader.h"

#include "launch/supervisor/inspect.h"
#include "launch/supervisor/registers.h"
#include "support/text.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* Debian's musl needs 5 words, 120 bytes and 40 bytes. The rest is room for other compilers. */
enum { STACK_WORDS = 16, FARTHEST_BUFFER = 512, CALL_SITE_BYTES = 96 };

/* A thread announces its call just before it goes to sleep, and /proc describes the call only once
 * it sleeps. So /proc is read again and again, but not for ever. */
enum { MOST_TRIES = 100000 };

/* Before glibc 2.34, ld-linux was a link to a name such as ld-2.31.so. */
static bool is_glibc_name(const char *name)
{
    return starts_with(name, "ld-linux") || starts_with(name, "ld-2.")
           || starts_with(name, "ld.so");
}

/* glibc's libc.so is a linker script, and is never loaded. */
bool is_loader_name(const char *name)
{
    return is_glibc_name(name) || starts_with(name, "ld-musl") || strcmp(name, "libc.so") == 0;
}

typedef struct {
    uint64_t pc;
    Range code;
    bool is_loader, is_glibc;
} CallOrigin;

static void find_origin(const FileMapping *mapping, void *context)
{
    CallOrigin *origin = context;
    if (range_contains(mapping->addresses, origin->pc))
        *origin = (CallOrigin){origin->pc, mapping->addresses, is_loader_name(mapping->name),
                               is_glibc_name(mapping->name)};
}

/* The line is the call's number, its arguments, the stack pointer and the program counter. */
static uint64_t stack_pointer_in_call(pid_t thread)
{
    char line[256] = "running", *at = line;
    for (unsigned tries = 0; starts_with(line, "running") && tries < MOST_TRIES; tries++) {
        sched_yield();
        inspect_read(thread, "syscall", line, sizeof line);
    }
    uint64_t number = 0;
    for (unsigned i = 0; i < 1 + CALL_ARGUMENT_COUNT + 1; i++)
        number = strtoull(at, &at, 0);
    return number;
}

static bool is_called_within(const struct seccomp_notif *call, Range code)
{
    uint64_t stack = stack_pointer_in_call((pid_t)call->pid), words[STACK_WORDS];
    if (call->data.args[1] - stack > FARTHEST_BUFFER)
        return false;
    int memory = inspect_open((pid_t)call->pid, "mem", O_RDONLY);
    if (memory < 0)
        return false;
    bool is_found = false;
    bool is_read = pread(memory, words, sizeof words, (off_t)stack) == sizeof words;
    for (size_t i = 0; is_read && !is_found && i < STACK_WORDS; i++) {
        uint8_t site[CALL_SITE_BYTES];
        is_found =
            range_contains(code, words[i])
            && pread(memory, site, sizeof site, (off_t)(words[i] - sizeof site)) == sizeof site
            && code_passes_size((Bytes){site, sizeof site}, (uint16_t)call->data.args[2]);
    }
    close(memory);
    return is_found;
}

bool is_loaders_read(const struct seccomp_notif *call)
{
    CallOrigin origin = {.pc = call->data.instruction_pointer};
    inspect_mappings((pid_t)call->pid, find_origin, &origin);
    return origin.is_loader && (origin.is_glibc || is_called_within(call, origin.code));
}
