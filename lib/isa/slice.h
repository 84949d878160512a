/* Walks back through straight-line code to see where a register's value comes from. */
#ifndef RIVET_ISA_SLICE_H
#define RIVET_ISA_SLICE_H

#include "isa/isa.h"

typedef struct {
    Decoder *decoder;
    const Insn *insns;
    size_t count;        /* not yet passed, so also the index of the one last returned */
    const uint8_t *code; /* the bytes of insns[0] and on */
} Slice;

bool slice_step_back(Slice *slice, McInsn *insn);

/* Steps back to the instruction that last wrote a register. False at the start, or at a call. */
bool slice_find_writer(Slice *slice, int64_t llvm_register, McInsn *insn);

/* The same, but past calls, as far as a few hundred instructions. */
bool slice_find_earlier_writer(Slice *slice, int64_t llvm_register, McInsn *insn);

bool slice_is(const Slice *slice, const McInsn *insn, const char *llvm_opcode);

#endif
