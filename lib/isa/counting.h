/* The code that instrumentation adds, for each architecture. It changes no register, leaves the red
 * zone alone, and calls the routines in lib/runtime's assembly files. */
#ifndef RIVET_ISA_COUNTING_H
#define RIVET_ISA_COUNTING_H

#include "isa/isa.h"

typedef enum {
    PROBE_COUNT,               /* adds 1 to the 64 bits at `data` */
    PROBE_COUNT_KEEPING_FLAGS, /* this and the kinds from PROBE_TRANSFER on keep the flags */
    PROBE_CHECK,               /* goes to `routine` if the byte at `data` is zero */
    PROBE_TRANSFER,            /* calls `routine` with `number` and the target of `insn` */
    PROBE_ENTER,               /* calls `routine` with `number` */
    /* As PROBE_TRANSFER; then goes to the PROBE_RESUME that `routine` chooses, or runs on. */
    PROBE_DISPATCH,
    PROBE_RESUME,
    PROBE_LANDING, /* lets any indirect branch arrive */
    PROBE_KIND_COUNT,
} ProbeKind;

typedef struct {
    ProbeKind kind;
    bool is_atomic;
    uint32_t number;
    uint64_t address, data, routine;
    const Insn *insn;
    const uint8_t *insn_bytes;
} Probe;

/* Its size and shifts do not depend on the probe's addresses or number. */
typedef struct {
    uint8_t bytes[96];
    uint8_t size, shift_count;
    struct {
        uint8_t offset; /* from here on, the stack pointer is `depth` bytes lower */
        uint16_t depth;
    } shifts[8];
} ProbeCode;

/* Bits for groups of condition flags. */
enum { ALL_FLAGS = 0xff };

typedef struct {
    uint8_t reads, kills;
} FlagUse;

struct CountingIsa {
    /* Writes nothing for an `insn` whose target it cannot get. */
    void (*write_probe)(const Probe *probe, ProbeCode *code);
    /* Finer than the instruction's traits. NULL if no probe changes a flag. */
    FlagUse (*flag_use)(const Insn *insn, const uint8_t *bytes);
    /* Whether the instruction before a system call gives it a number that the runtime need not hear
     * of. Reporting takes stack, and a thread of musl unmaps its own before it calls exit. */
    bool (*sets_plain_system_call)(Bytes insn);
    /* The SIGN_* bits of runtime/sandbox_signs.h that `code` shows. */
    unsigned (*sandbox_signs)(const uint8_t *code, size_t size);
};

static inline void probe_put(ProbeCode *code, size_t size, uint64_t value)
{
    store_le(code->bytes + code->size, size, value);
    code->size += (uint8_t)size;
}

static inline void probe_set_depth(ProbeCode *code, uint16_t depth)
{
    code->shifts[code->shift_count].offset = code->size;
    code->shifts[code->shift_count++].depth = depth;
}

#endif
