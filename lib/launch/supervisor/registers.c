#include "launch/supervisor/registers.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

bool registers_fetch(pid_t thread, ThreadRegisters *registers)
{
    struct iovec room = {registers, sizeof *registers};
    return !ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &room)
           && room.iov_len == sizeof *registers;
}

bool registers_store(pid_t thread, const ThreadRegisters *registers)
{
    return !ptrace(PTRACE_SETREGSET, thread, (long)NT_PRSTATUS,
                   &(struct iovec){(void *)registers, sizeof *registers});
}

#if defined __x86_64__

uint64_t registers_pc(const ThreadRegisters *registers)
{
    return registers->rip;
}

uint64_t registers_stack(const ThreadRegisters *registers)
{
    return registers->rsp;
}

void registers_set_pc(ThreadRegisters *registers, uint64_t pc)
{
    registers->rip = pc;
}

Bytes system_call_instruction(void)
{
    static const uint8_t SYSCALL[] = {0x0f, 0x05};
    return (Bytes){SYSCALL, sizeof SYSCALL};
}

void registers_set_call(ThreadRegisters *registers, const SystemCall *call)
{
    registers->rax = (uint64_t)call->number;
    registers->rdi = call->arguments[0];
    registers->rsi = call->arguments[1];
    registers->rdx = call->arguments[2];
    registers->r10 = call->arguments[3];
    registers->r8 = call->arguments[4];
    registers->r9 = call->arguments[5];
}

int64_t registers_result(const ThreadRegisters *registers)
{
    return (int64_t)registers->rax;
}

static bool comes_from_call(const ThreadRegisters *registers, int64_t result, SystemCall *call)
{
    *call = (SystemCall){(long)registers->orig_rax,
                         {registers->rdi, registers->rsi, registers->rdx, registers->r10,
                          registers->r8, registers->r9}};
    return call->number >= 0 && registers_result(registers) == result;
}

bool registers_interrupted_call(pid_t thread, const ThreadRegisters *registers, SystemCall *call)
{
    (void)thread;
    return comes_from_call(registers, RESTART_IF_ASKED, call);
}

bool registers_failed_call(const ThreadRegisters *registers, SystemCall *call)
{
    return comes_from_call(registers, -EINTR, call);
}

bool registers_set_result(ThreadRegisters *registers, int64_t result)
{
    registers->rax = (uint64_t)result;
    return true;
}

bool code_passes_size(Bytes code, uint16_t size)
{
    const uint8_t move[] = {0xba, (uint8_t)size, (uint8_t)(size >> 8), 0, 0}; /* mov $size, %edx */
    return memmem(code.data, code.size, move, sizeof move);
}

#elif defined __aarch64__

enum { CALL_NUMBER_REGISTER = 8 };

uint64_t registers_pc(const ThreadRegisters *registers)
{
    return registers->pc;
}

uint64_t registers_stack(const ThreadRegisters *registers)
{
    return registers->sp;
}

void registers_set_pc(ThreadRegisters *registers, uint64_t pc)
{
    registers->pc = pc;
}

Bytes system_call_instruction(void)
{
    static const uint8_t SVC[] = {0x01, 0x00, 0x00, 0xd4};
    return (Bytes){SVC, sizeof SVC};
}

void registers_set_call(ThreadRegisters *registers, const SystemCall *call)
{
    registers->regs[CALL_NUMBER_REGISTER] = (uint64_t)call->number;
    memcpy(registers->regs, call->arguments, sizeof call->arguments);
}

int64_t registers_result(const ThreadRegisters *registers)
{
    return (int64_t)registers->regs[0];
}

/* The kernel has already stepped back to the call, so this also finds one that is about to be made
 * for the first time. The caller treats both alike. */
bool registers_interrupted_call(pid_t thread, const ThreadRegisters *registers, SystemCall *call)
{
    call->number = (long)registers->regs[CALL_NUMBER_REGISTER];
    memcpy(call->arguments, registers->regs, sizeof call->arguments);
    long code = ptrace(PTRACE_PEEKTEXT, thread, registers->pc, NULL);
    return memcmp(&code, system_call_instruction().data, system_call_instruction().size) == 0;
}

/* The result has taken the place of the first argument, which ptrace cannot give back. */
bool registers_failed_call(const ThreadRegisters *registers, SystemCall *call)
{
    (void)registers;
    (void)call;
    return false;
}

/* The kernel has already taken the result out of the registers. */
bool registers_set_result(ThreadRegisters *registers, int64_t result)
{
    (void)registers;
    (void)result;
    return false;
}

bool code_passes_size(Bytes code, uint16_t size)
{
    const uint32_t move = 0x52800002U | (uint32_t)size << 5, wide = 1U << 31; /* mov w2, #size */
    for (size_t at = 0; at + sizeof move <= code.size; at += sizeof move)
        if ((load_le(code.data + at, sizeof move) & ~wide) == move)
            return true;
    return false;
}

#endif
