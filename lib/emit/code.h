/* New code with addresses, and the changes to the old file that lead into it. */
#ifndef RIVET_EMIT_CODE_H
#define RIVET_EMIT_CODE_H

#include "emit/assembly.h"
#include "unwind/write.h"

#define NEW_CODE_SECTION ".text.rivet"

/* What one thread takes at a time, where results are joined in order. */
enum { CLUSTERS_PER_BATCH = 1024 };

typedef VEC(Forwarding) ForwardingVec;

typedef struct {
    const Assembly *assembly;
    uint64_t address;
    Bytes bytes;
    AddressMap map;
    ForwardingVec forwardings;   /* sorted by old address */
    ForwardingVec door_sites;    /* the same for old instructions that a door may replace */
    ForwardingVec landing_stubs; /* by the address of the old pad */
    VEC(StackShift) shifts;
    const NewAddress *new_entries; /* by function index: the forwarding address of its start */
    const bool *address_moves;     /* by function index: pointers to it now hold its new entry */
    const bool *keeps_entry;       /* by function index: even direct calls go to its old entry */
} Code;

/* Where a direct call to a function goes from now on; none if to the old entry. */
static inline NewAddress code_direct_entry(const Program *program, const Code *code,
                                           uint32_t function)
{
    NewAddress entry = code->new_entries[function];
    if (!entry.value || code->keeps_entry[function])
        return (NewAddress){0};
    bool is_cold_part = program->functions[function].parent != NO_INDEX;
    return (NewAddress){entry.value - (is_cold_part ? 0 : code->assembly->call_slot_size)};
}

/* Relaxes branches, encodes the code, and adds it to the output as NEW_CODE_SECTION. */
bool code_assemble(const Program *program, const Bodies *bodies, Assembly *assembly, Code *code,
                   Output *output, Job *job);

/* Where control that is bound for an old address goes: its forwarding address, or else itself. */
uint64_t code_forward(const Code *code, uint64_t old_address);

/* Patches the old file: calls, pointers, the entry point, jump tables, doors and symbols. It first
 * frees the statements of the assembly. */
void code_redirect(const Program *program, const Bodies *bodies, const Code *code, Output *output,
                   Job *job);

#endif
