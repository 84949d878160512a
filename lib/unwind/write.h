/* Unwind and exception tables for the output. */
#ifndef RIVET_UNWIND_WRITE_H
#define RIVET_UNWIND_WRITE_H

#include "elf/address_map.h"
#include "elf/output.h"
#include "unwind/frames.h"

#define NEW_EXCEPTION_SECTION ".gcc_except_table.rivet"

/* From `new_address` on, added code holds the stack pointer `depth` bytes lower than the old code
 * would. It is back at 0 before any copied instruction. */
typedef struct {
    NewAddress new_address;
    uint32_t depth;
} StackShift;

/* A forwarding address: control that is bound for the old address should go to the new one. */
typedef struct {
    uint64_t old_address;
    NewAddress new_address;
} Forwarding;

typedef struct {
    const AddressMap *map;
    const Forwarding *forwardings; /* sorted by old address; landing pads that have none stay old */
    size_t forwarding_count;
    const StackShift *shifts; /* sorted */
    size_t shift_count;
    const Forwarding *landing_stubs; /* sorted; for tables that cannot name an earlier address */
    size_t landing_stub_count;
} NewCode;

/* Adds read-only sections to the output: ".eh_frame" and ".eh_frame_hdr", which cover old and new
 * code, and the exception tables of the new code. A fragment whose old function lies in one FDE
 * gets an FDE; the others get none. Such old FDEs have passed fde_can_move and lsda_read. */
bool unwind_write(const Frames *frames, const NewCode *code, Output *output, Job *job);

/* The bytes to append to a .debug_frame, whose uncompressed contents are `old`, so that it covers
 * the new code too. `image` is the input or its separate debug file. */
Bytes unwind_extend_debug_frame(const Image *image, Bytes old, const NewCode *code, Job *job);

#endif
