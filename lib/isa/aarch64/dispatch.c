/* Where an indirect jump's target comes from, by walking back through the code before it. */
#include "isa/aarch64/aarch64.h"
#include "isa/slice.h"

/* The word of the instruction that the slice last returned. */
static uint32_t current_word(const Slice *slice)
{
    return (uint32_t)load_le(
        slice->code + (slice->insns[slice->count].address - slice->insns->address), A64_WORD);
}

static bool is_load(uint32_t word)
{
    return (word & 0x0a000000) == 0x08000000;
}

/* Steps back to what computed the jump's register, through plain moves. */
static bool find_source(Slice *slice, McInsn *insn)
{
    if (!slice_step_back(slice, insn) || !insn->operand_count)
        return false;
    for (int64_t target = insn->operands[0]; slice_find_writer(slice, target, insn);
         target = insn->operands[2])
        if ((current_word(slice) & 0xffe0ffe0) != 0xaa0003e0)
            return true;
    return false;
}

Dispatch a64_dispatch(Decoder *decoder, const Insn *insns, size_t count, const uint8_t *code)
{
    Slice slice = {decoder, insns, count, code};
    McInsn insn;
    if (!find_source(&slice, &insn))
        return DISPATCH_POINTER;
    return is_load(current_word(&slice)) || slice_is(&slice, &insn, "CSELXr") ? DISPATCH_POINTER
                                                                              : DISPATCH_COMPUTED;
}

/* Whether the register was set by `adrp; add`, and to what. */
static bool find_address(Slice slice, int64_t llvm_register, uint64_t *address)
{
    McInsn insn;
    if (!slice_find_earlier_writer(&slice, llvm_register, &insn))
        return false;
    uint32_t word = current_word(&slice);
    uint64_t offset = 0;
    if (a64_is_add_immediate(word)) {
        offset = bits_of(word, 10, 12);
        if (!slice_find_earlier_writer(&slice, insn.operands[1], &insn))
            return false;
    }
    const Insn *source = &slice.insns[slice.count];
    *address = insn_target(source) + offset;
    return source->use == USE_PAGE || source->use == USE_ADDRESS;
}

/* `add target, base, entry` with a shift or an extension, after an `adr base` and a load. */
bool a64_offset_table(Decoder *decoder, const Insn *insns, size_t count, const uint8_t *code,
                      OffsetTable *table)
{
    Slice slice = {decoder, insns, count, code};
    McInsn sum;
    McInsn load;
    if (!find_source(&slice, &sum))
        return false;
    uint32_t word = current_word(&slice);
    bool extends = (word & 0xffe00000) == 0x8b200000;
    if ((!extends && (word & 0xffe00000) != 0x8b000000)
        || !find_address(slice, sum.operands[1], &table->base)
        || !slice_find_writer(&slice, sum.operands[2], &load))
        return false;
    uint32_t load_word = current_word(&slice);
    table->shift = (uint8_t)bits_of(word, 10, extends ? 3 : 6);
    table->entry_size = (uint8_t)(1U << (load_word >> 30));
    table->is_signed = (extends && bits_of(word, 15, 1)) || bits_of(load_word, 23, 1);
    bool is_indexed_load = (load_word & 0x3f200c00) == 0x38200800 && bits_of(load_word, 22, 2);
    return is_indexed_load && table->shift <= 2
           && find_address(slice, load.operands[1], &table->address);
}
