/* Where an indirect jump's target comes from, by walking back through the code before it. */
#include "isa/slice.h"
#include "isa/x86_64/x86_64.h"

/* The operands of a memory reference, after the result. */
enum { BASE = 1, SCALE, INDEX, DISPLACEMENT };

static bool is_entry_load(const Slice *slice, const McInsn *insn, const char *name)
{
    return slice_is(slice, insn, name) && insn->operands[INDEX] && !insn->operands[DISPLACEMENT];
}

/* Whether `entry` holds a sign-extended word of the table that `base` points at. */
static bool holds_table_entry(Slice slice, int64_t entry, int64_t base)
{
    McInsn load;
    Slice at_base = slice;
    if (!slice_find_writer(&slice, entry, &load))
        return false;
    bool is_widened = slice_is(&slice, &load, "CDQE") || slice_is(&slice, &load, "MOVSX64rr32");
    if (is_widened
        && !slice_find_writer(&slice, load.operand_count ? load.operands[1] : entry, &load))
        return false;
    if (!is_entry_load(&slice, &load, is_widened ? "MOV32rm" : "MOVSX64rm32"))
        return false;
    /* Unoptimised code scales the index itself, and computes the table's address twice. */
    McInsn source;
    bool is_reloaded = slice_find_writer(&at_base, base, &source) && at_base.count > slice.count;
    if (is_reloaded)
        return slice_is(&slice, &source, "LEA64r") && !source.operands[INDEX];
    return load.operands[BASE] == base && load.operands[SCALE] == 4;
}

static Dispatch dispatch_of_sum(Slice slice, int64_t first, int64_t second)
{
    return holds_table_entry(slice, first, second) || holds_table_entry(slice, second, first)
               ? DISPATCH_RELATIVE
               : DISPATCH_COMPUTED;
}

Dispatch x86_dispatch(Decoder *decoder, const Insn *insns, size_t count, const uint8_t *code)
{
    Slice slice = {decoder, insns, count, code};
    McInsn insn;
    if (!slice_step_back(&slice, &insn))
        return DISPATCH_COMPUTED;
    if (insn.operand_count != 1)
        return DISPATCH_POINTER;
    int64_t target = insn.operands[0];
    while (slice_find_writer(&slice, target, &insn)) {
        if (slice_is(&slice, &insn, "MOV64rr")) {
            target = insn.operands[1];
            continue;
        }
        if (slice_is(&slice, &insn, "ADD64rr"))
            return dispatch_of_sum(slice, insn.operands[1], insn.operands[2]);
        if (slice_is(&slice, &insn, "LEA64r") && insn.operands[INDEX] && insn.operands[SCALE] == 1
            && !insn.operands[DISPLACEMENT])
            return dispatch_of_sum(slice, insn.operands[BASE], insn.operands[INDEX]);
        bool is_whole = slice_is(&slice, &insn, "MOV64rm") || slice_is(&slice, &insn, "POP64r")
                        || slice_is(&slice, &insn, "CMOV64rr")
                        || slice_is(&slice, &insn, "CMOV64rm") || slice_is(&slice, &insn, "MOV32ri")
                        || slice_is(&slice, &insn, "MOV64ri32")
                        || insns[slice.count].use == USE_ADDRESS;
        return is_whole ? DISPATCH_POINTER : DISPATCH_COMPUTED;
    }
    return DISPATCH_POINTER;
}
