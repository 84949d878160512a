/* The registers of a thread that is stopped under ptrace. All that the supervisor knows of the
 * host's architecture is here. */
#ifndef RIVET_LAUNCH_SUPERVISOR_REGISTERS_H
#define RIVET_LAUNCH_SUPERVISOR_REGISTERS_H

#include "support/basics.h"

#include <linux/audit.h>
#include <sys/types.h>
#include <sys/user.h>

/* How seccomp names the system calls of native programs. */
#if defined __x86_64__
#define HOST_AUDIT_ARCH AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define HOST_AUDIT_ARCH AUDIT_ARCH_AARCH64
#else
#error "the supervisor does not know the registers of this architecture"
#endif

/* The kernel's own results for a call that a signal interrupted. The call is made again, unless it
 * gives EINTR because a handler runs. */
enum {
    RESTART_IF_ASKED = -512, /* by the handler's SA_RESTART */
    RESTART_ALWAYS = -513,
    RESTART_IF_NO_HANDLER = -514,
};

enum { CALL_ARGUMENT_COUNT = 6 };

typedef struct user_regs_struct ThreadRegisters;

typedef struct {
    long number;
    uint64_t arguments[CALL_ARGUMENT_COUNT];
} SystemCall;

/* False if the thread is gone, or runs a 32-bit program. */
bool registers_fetch(pid_t thread, ThreadRegisters *registers);
bool registers_store(pid_t thread, const ThreadRegisters *registers);

uint64_t registers_pc(const ThreadRegisters *registers);
uint64_t registers_stack(const ThreadRegisters *registers);
void registers_set_pc(ThreadRegisters *registers, uint64_t pc);

/* The instruction that makes a system call, and the registers for it and from it. */
Bytes system_call_instruction(void);
void registers_set_call(ThreadRegisters *registers, const SystemCall *call);
int64_t registers_result(const ThreadRegisters *registers);

/* At a signal: the call that it interrupted with RESTART_IF_ASKED, if there is one. */
bool registers_interrupted_call(pid_t thread, const ThreadRegisters *registers, SystemCall *call);

/* At a signal: the call that it has made fail with EINTR, if there is one and it can be told. */
bool registers_failed_call(const ThreadRegisters *registers, SystemCall *call);

/* At a signal: gives its call another result. False if the architecture does not allow that. */
bool registers_set_result(ThreadRegisters *registers, int64_t result);

/* Whether `code` loads the small constant as the third argument of a call. */
bool code_passes_size(Bytes code, uint16_t size);

#endif
