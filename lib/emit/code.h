/* New code with addresses, and the changes to the old file that lead into it. */
#ifndef RIVET_EMIT_CODE_H
#define RIVET_EMIT_CODE_H

#include "emit/assembly.h"
#include "unwind/write.h"

#define NEW_CODE_SECTION ".text.rivet"

/* What one thread takes at a time, where results are joined in order. */
enum { CHUNKS_PER_BATCH = 1024 };

typedef VEC(Home) HomeVec;

typedef struct {
    const Assembly *assembly;
    uint64_t address;
    Bytes bytes;
    AddressMap map;
    HomeVec homes;    /* sorted by old address */
    HomeVec doorways; /* the same for old instructions that a door may replace */
    VEC(StackShift) shifts;
    const uint64_t *entry_homes; /* by function index: the home of its first byte, or 0 */
    const bool *address_moves;   /* by function index: pointers to it now hold its home */
} Code;

/* Relaxes branches, encodes the code, and adds it to the output as NEW_CODE_SECTION. */
bool code_assemble(const Program *program, const Bodies *bodies, Assembly *assembly, Code *code,
                   Output *output, Job *job);

/* The home of an old address, or the address itself if it has none. */
uint64_t code_home_of(const Code *code, uint64_t old_address);

/* Patches the old file: calls, pointers, the entry point, jump tables, doors and symbols. It first
 * frees the pieces of the assembly. */
void code_connect(const Program *program, const Bodies *bodies, const Code *code, Output *output,
                  Job *job);

#endif
