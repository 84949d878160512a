/* An exact record of a small program's branches, made by stepping through it. */
#ifndef RIVET_TEST_PROFILE_STEPPER_H
#define RIVET_TEST_PROFILE_STEPPER_H

#include "formats/traces.h"
#include "subject.h"

#include <inttypes.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static inline void build_interpreter(Job *job, const char *path, const char *flags)
{
    run(job,
        "gcc -O2 -nostdlib -static -Wl,--emit-relocs,--build-id,--eh-frame-hdr %s " INPUTS
        "/interpreter.c -o %s",
        flags, path);
}

/* The address of each instruction that ran. Skips the test where that cannot be known. */
static inline AddressVec step_through(Job *job, const char *path)
{
    AddressVec steps = {0};
#ifdef __x86_64__
    pid_t child = fork();
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execl(path, path, NULL);
        _exit(0);
    }
    int status;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        struct user_regs_struct registers;
        ptrace(PTRACE_GETREGS, child, NULL, &registers);
        VEC_PUSH(job->arena, &steps, registers.rip);
        ptrace(WSTOPSIG(status) == SIGTRAP ? PTRACE_SINGLESTEP : PTRACE_KILL, child, NULL, NULL);
    }
    assert_int_equal(status, 0);
#endif
    if (!steps.count)
        skip_test();
    return steps;
}

/* Writes PATH.trace, in the pre-aggregated format. */
static inline void trace_program(Job *job, const char *path)
{
    Image image;
    Program program;
    assert_true(image_open(path, &image, job) && program_discover(&image, &program, job));
    AddressVec steps = step_through(job, path);
    Buffer text = {.arena = job->arena};
    buffer_printf(&text, "T X:0 %" PRIx64, steps.items[0]);
    for (size_t i = 1; i < steps.count; i++) {
        Insn insn;
        uint64_t from = steps.items[i - 1];
        assert_true(running_decode(&(Running){.image = &image}, program.decoders[0], from, &insn));
        if (insn_end(&insn) != steps.items[i] || !insn_falls_through(&insn) || insn_is_call(&insn))
            buffer_printf(&text, " %" PRIx64 " 1\nT %" PRIx64 " %" PRIx64, from, from,
                          steps.items[i]);
    }
    buffer_printf(&text, " %" PRIx64 " 1\n", *VEC_LAST(&steps));
    write_text(job, arena_format(job->arena, "%s.trace", path), buffer_text(&text));
}

#endif
