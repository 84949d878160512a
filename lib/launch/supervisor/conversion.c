/* Carries out a Conversion. Only a process can map its own memory, so the thread is made to do it:
 * a system call instruction is put where it was about to start, and run once for each call. */
#include "launch/supervisor/conversion.h"

#include "launch/supervisor/inspect.h"
#include "launch/supervisor/registers.h"
#include "launch/supervisor/supervisor.h"
#include "runtime/ticket.h"

#include <elf.h>
#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_ERRNO = 4095 };

typedef struct {
    Supervisor *supervisor;
    Tracee *tracee;
    const KnownFile *file;
    const Conversion *conversion;
    const uint8_t *stand_in;
    int memory;
    ThreadRegisters start; /* as the kernel left them */
    uint64_t auxiliary;    /* the address of the auxiliary vector */
    uint64_t bias;
    bool is_gone;
} Converter;

/* The thread's own calls wait in the filter too, so the filter is served meanwhile. */
static int wait_for_thread(Supervisor *supervisor, pid_t thread)
{
    int status = 0;
    while (!waitpid(thread, &status, __WALL | WNOHANG)) {
        struct pollfd events[] = {{supervisor->listener, POLLIN, 0},
                                  {supervisor->child_signals, POLLIN, 0}};
        struct signalfd_siginfo signal;
        poll(events, COUNT_OF(events), -1);
        if (events[0].revents & POLLIN)
            call_take(supervisor);
        while (read(supervisor->child_signals, &signal, sizeof signal) > 0)
            continue;
    }
    return status;
}

/* Runs the thread to the next start or end of a system call. Its signals are blocked, so only
 * one that ends it can come between, or SIGSTOP. It runs on through that stop, and the kernel
 * reports it again at signals_release, unless SIGCONT has come by then. */
static bool run_to_call(Converter *converter)
{
    for (long signal = 0; !converter->is_gone;) {
        ptrace(PTRACE_SYSCALL, converter->tracee->id, NULL, signal);
        int status = wait_for_thread(converter->supervisor, converter->tracee->id);
        converter->is_gone = !WIFSTOPPED(status);
        signal = status >> 16 ? 0 : WSTOPSIG(status);
        if (!converter->is_gone && signal == STOP_AT_CALL)
            return true;
    }
    return false;
}

static int64_t make_call(Converter *converter, SystemCall call)
{
    pid_t thread = converter->tracee->id;
    int64_t result = RESTART_IF_ASKED;
    while (result == RESTART_IF_ASKED) {
        ThreadRegisters registers = converter->start;
        registers_set_call(&registers, &call);
        if (!registers_store(thread, &registers) || !run_to_call(converter)
            || !run_to_call(converter) || !registers_fetch(thread, &registers))
            return -EIO;
        result = registers_result(&registers);
    }
    return result;
}

static int error_of(int64_t result)
{
    return result < 0 && result >= -LARGEST_ERRNO ? (int)-result : 0;
}

static int write_memory(const Converter *converter, uint64_t address, const void *bytes,
                        size_t size)
{
    ssize_t written = pwrite(converter->memory, bytes, size, (off_t)address);
    if (written < 0)
        return errno;
    return (size_t)written == size ? 0 : EIO;
}

/* 0 if it cannot be read, which ends every list. */
static uint64_t read_word(const Converter *converter, uint64_t address)
{
    uint64_t word = 0;
    return pread(converter->memory, &word, sizeof word, (off_t)address) == sizeof word ? word : 0;
}

/* The stack has the number of arguments, the arguments, the environment and the auxiliary vector.
 */
static uint64_t find_auxiliary_vector(const Converter *converter)
{
    uint64_t at = registers_stack(&converter->start);
    at += (1 + read_word(converter, at) + 1) * sizeof at;
    while (read_word(converter, at))
        at += sizeof at;
    return at + sizeof at;
}

/* The address of an entry's value, or 0. */
static uint64_t auxiliary_entry(const Converter *converter, uint64_t wanted)
{
    uint64_t type;
    for (uint64_t at = converter->auxiliary; (type = read_word(converter, at));
         at += sizeof(Elf64_auxv_t))
        if (type == wanted)
            return at + sizeof type;
    return 0;
}

static int set_auxiliary(const Converter *converter, uint64_t type, uint64_t value)
{
    return write_memory(converter, auxiliary_entry(converter, type), &value, sizeof value);
}

/* The heap starts a little after the program, which may be where the new segments go. It is still
 * empty, so it is grown past them and their part of it is given back. */
static int move_heap_past(Converter *converter)
{
    Range span = converter->conversion->span;
    span = (Range){span.start + converter->bias, span.end + converter->bias};
    uint64_t heap = (uint64_t)make_call(converter, (SystemCall){SYS_brk, {0}});
    if (!range_contains(span, heap))
        return 0;
    if ((uint64_t)make_call(converter, (SystemCall){SYS_brk, {span.end}}) != span.end)
        return ENOMEM;
    heap = align_up(heap, (uint64_t)sysconf(_SC_PAGESIZE));
    if (heap == span.end)
        return 0;
    return error_of(make_call(converter, (SystemCall){SYS_munmap, {heap, span.end - heap}}));
}

static int take_step(Converter *converter, const ConversionStep *step, uint64_t descriptor)
{
    uint64_t address = step->address + converter->bias;
    if (step->action == CONVERSION_WRITE)
        return write_memory(converter, address, converter->stand_in + step->offset, step->size);
    bool is_zeroes = step->offset == CONVERSION_ZEROES;
    uint64_t flags = MAP_PRIVATE | (is_zeroes ? MAP_ANONYMOUS : 0)
                     | (step->action == CONVERSION_ADD ? MAP_FIXED_NOREPLACE : MAP_FIXED);
    SystemCall call = {SYS_mmap,
                       {address, step->size, (uint64_t)step->protection, flags,
                        is_zeroes ? UINT64_MAX : descriptor, is_zeroes ? 0 : step->offset}};
    return error_of(make_call(converter, call));
}

static int take_steps(Converter *converter, ConversionAction action, uint64_t descriptor)
{
    const ConversionStep *steps = (const ConversionStep *)(converter->conversion + 1);
    int error = 0;
    for (size_t i = 0; i < converter->conversion->step_count && !error; i++)
        if (steps[i].action == action)
            error = take_step(converter, &steps[i], descriptor);
    return error;
}

static int map_segments(Converter *converter)
{
    /* The top byte of the argument count is 0, which makes an empty path. */
    uint64_t empty = registers_stack(&converter->start) + sizeof(uint64_t) - 1;
    SystemCall request = {SYS_openat,
                          {(uint64_t)TICKET_FOLDER, empty, O_RDONLY | O_CLOEXEC, 0,
                           converter->file->ticket, TICKET_FOR_STAND_IN}};
    int64_t descriptor = make_call(converter, request);
    if (descriptor < 0)
        return (int)-descriptor;
    int error = move_heap_past(converter);
    error = error ? error : take_steps(converter, CONVERSION_ADD, (uint64_t)descriptor);
    error = error ? error : take_steps(converter, CONVERSION_REPLACE, (uint64_t)descriptor);
    make_call(converter, (SystemCall){SYS_close, {(uint64_t)descriptor}});
    return error;
}

static int borrow_thread(Converter *converter)
{
    uint64_t pc = registers_pc(&converter->start), code;
    Bytes call = system_call_instruction();
    if (pread(converter->memory, &code, call.size, (off_t)pc) != (ssize_t)call.size)
        return EIO;
    int error = write_memory(converter, pc, call.data, call.size);
    if (error)
        return error;
    error = map_segments(converter);
    write_memory(converter, pc, &code, call.size);
    return error;
}

static int convert(Converter *converter)
{
    const Conversion *conversion = converter->conversion;
    if (!run_to_call(converter) || !registers_fetch(converter->tracee->id, &converter->start))
        return EIO;
    converter->auxiliary = find_auxiliary_vector(converter);
    uint64_t old_entry = read_word(converter, auxiliary_entry(converter, AT_ENTRY));
    if (!old_entry)
        return EIO;
    converter->bias = old_entry - conversion->old_entry;
    uint64_t entry = conversion->entry + converter->bias;

    int error = borrow_thread(converter);
    error = error ? error : take_steps(converter, CONVERSION_WRITE, 0);
    error = error ? error : set_auxiliary(converter, AT_ENTRY, entry);
    error =
        error ? error : set_auxiliary(converter, AT_PHDR, conversion->headers + converter->bias);
    error = error ? error : set_auxiliary(converter, AT_PHNUM, conversion->header_count);
    /* A program without a loader starts at its entry. */
    if (!error && registers_pc(&converter->start) == old_entry)
        registers_set_pc(&converter->start, entry);
    registers_store(converter->tracee->id, &converter->start);
    return error;
}

/* `data` is NULL, and errno is set, on failure. */
static Bytes map_whole(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status))
        return (Bytes){0};
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return data == MAP_FAILED ? (Bytes){0} : (Bytes){data, (size_t)status.st_size};
}

int convert_program(Supervisor *supervisor, Tracee *tracee, const KnownFile *file)
{
    Converter converter = {supervisor, tracee, file,
                           .memory = inspect_open(tracee->id, "mem", O_RDWR)};
    if (converter.memory < 0)
        return errno == ESRCH ? ENOENT : errno;
    Bytes conversion = map_whole(file->descriptors[PASSED_CONVERSION]);
    Bytes stand_in = map_whole(file->descriptors[PASSED_STAND_IN]);
    converter.conversion = (const Conversion *)conversion.data;
    converter.stand_in = stand_in.data;

    signals_hold(tracee);
    int error = conversion.data && stand_in.data ? convert(&converter) : ENOMEM;
    munmap((void *)conversion.data, conversion.size);
    munmap((void *)stand_in.data, stand_in.size);
    close(converter.memory);
    if (converter.is_gone) {
        tracee_forget(supervisor, tracee);
        return ESRCH;
    }
    signals_release(tracee);
    return error;
}
