#include "isa/slice.h"

bool slice_step_back(Slice *slice, McInsn *insn)
{
    if (!slice->count)
        return false;
    const Insn *previous = &slice->insns[--slice->count];
    const uint8_t *bytes = slice->code + (previous->address - slice->insns[0].address);
    /* A prefix that LLVM takes for an instruction would hide what this one writes. */
    for (size_t at = 0; at < previous->size; at += insn->size)
        if (!mc_decode(slice->decoder->mc, bytes + at, previous->size - at, previous->address + at,
                       insn))
            return false;
    return previous->size != 0;
}

bool slice_find_writer(Slice *slice, int64_t llvm_register, McInsn *insn)
{
    uint64_t role = slice->decoder->roles[llvm_register];
    while (slice_step_back(slice, insn) && !insn_is_call(&slice->insns[slice->count]))
        if (registers_written(slice->decoder, insn) & role)
            return true;
    return false;
}

bool slice_find_earlier_writer(Slice *slice, int64_t llvm_register, McInsn *insn)
{
    enum { MAX_STEPS = 400 };
    uint64_t role = slice->decoder->roles[llvm_register];
    for (int steps = 0; steps < MAX_STEPS && slice_step_back(slice, insn); steps++)
        if (registers_written(slice->decoder, insn) & role)
            return true;
    return false;
}

bool slice_is(const Slice *slice, const McInsn *insn, const char *llvm_opcode)
{
    return strcmp(mc_opcode_name(slice->decoder->mc, insn->opcode), llvm_opcode) == 0;
}
