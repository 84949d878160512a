/* An FDE is as good evidence of code as a symbol: the assembler makes both from the same labels.
 * But it says less of how the code is entered. These have an FDE too, and are never called:
 *
 *     f.cold:        .cfi_def_cfa_offset 32    a part that is jumped to, with f's frame in place
 *     __restore_rt:  .cfi_signal_frame         returned to; its FDE starts a byte before it
 *
 * So an FDE counts as an entry only if its first row is the state that a call leaves. */
#include "program/functions/unwind_records.h"

#include "unwind/cfi.h"
#include "unwind/expression.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    uint64_t cfa_register, cfa_offset;
    bool saves_return_address, saves_more;
} FirstRow;

static void read_first_row(CfiReader cfi, FirstRow *row)
{
    for (CfiInsn insn; cfi_next(&cfi, &insn);) {
        switch (insn.opcode) {
        case DW_CFA_advance_loc:
            if (insn.value)
                return;
            break;
        case DW_CFA_set_loc: return;
        case DW_CFA_def_cfa:
            row->cfa_register = insn.reg;
            row->cfa_offset = insn.value;
            break;
        case DW_CFA_def_cfa_register: row->cfa_register = insn.reg; break;
        case DW_CFA_def_cfa_offset: row->cfa_offset = insn.value; break;
        case DW_CFA_offset:
            row->saves_return_address |= insn.reg == cfi.cie->return_register;
            row->saves_more |= insn.reg != cfi.cie->return_register;
            break;
        case DW_CFA_nop:
        case DW_CFA_undefined:
        case DW_CFA_same_value:
        case DW_CFA_remember_state: break;
        default: row->saves_more = true;
        }
    }
}

/* A call leaves on the stack either its return address or nothing. */
static bool starts_as_called(const Frames *frames, const Fde *fde, const FirstRow *initial_rows)
{
    FirstRow row = initial_rows[fde->cie->index];
    read_first_row(cfi_reader_of(frames, fde, fde->instructions), &row);
    return !fde->cie->is_signal_frame && !row.saves_more
           && row.cfa_register == frame_abi_of(frames->image).stack_pointer
           && row.cfa_offset == (row.saves_return_address ? sizeof(uint64_t) : 0);
}

static void mark_continuations(Program *program, Arena *arena)
{
    const Frames *frames = &program->frames;
    FirstRow *initial_rows = ARENA_NEW(arena, FirstRow, frames->cie_count);
    for (size_t i = 0; i < frames->cie_count; i++) {
        const Cie *cie = &frames->cies[i];
        read_first_row(cfi_reader_of(frames, &(Fde){.cie = cie}, cie->instructions),
                       &initial_rows[i]);
    }
    for (size_t i = 0; i < program->function_count; i++) {
        Function *function = &program->functions[i];
        if (function->fde && function->fde->start == function->address)
            function->is_continuation = !starts_as_called(frames, function->fde, initial_rows);
    }
}

/* A symbol with no size was taken to reach the next one, but an FDE knows better. False if nothing
 * tells where it ends: between two exported symbols there may be anything. */
static bool settle_size(const Program *program, Function *function, const Fde *next)
{
    if (function->symbol == NO_INDEX || program->symbols->items[function->symbol].st_size)
        return true;
    bool has_own_record = next && next->start == function->address;
    if (!has_own_record && program->symbols == &program->image->dynsym)
        return false;
    if (next) {
        uint64_t end = next->start <= function->address ? next->end : next->start;
        function->size = (uint32_t)MIN(function->size, end - function->address);
    }
    return true;
}

static void attach_records(Program *program)
{
    const Frames *frames = &program->frames;
    size_t kept = 0, at = 0;
    for (size_t i = 0; i < program->function_count; i++) {
        Function function = program->functions[i];
        while (at < frames->fde_count && frames->fdes[at].end <= function.address)
            at++;
        const Fde *next = at < frames->fde_count ? &frames->fdes[at] : NULL;
        if (!settle_size(program, &function, next))
            continue;
        Range range = function_range(&function);
        if (next && next->start <= range.start && next->end >= range.end)
            function.fde = next;
        else if (next && next->start < range.end && !function.pin)
            function.pin = PIN_UNWIND_TABLE;
        program->functions[kept++] = function;
    }
    program->function_count = kept;
}

static Function function_of_record(const Fde *fde, const Section *section, Arena *arena)
{
    char name[sizeof "func_" + 16];
    int length = snprintf(name, sizeof name, UNNAMED_PREFIX "%" PRIx64, fde->start);
    return (Function){.address = fde->start,
                      .size = (uint32_t)(fde->end - fde->start),
                      .symbol = NO_INDEX,
                      .name = arena_string(arena, name, (size_t)length),
                      .code = section->bytes.data + (fde->start - section->header->sh_addr),
                      .fde = fde};
}

/* From the back, and so in place. Both are sorted. */
static void merge_functions(Program *program, FunctionVec unnamed, Arena *arena)
{
    size_t named = program->function_count;
    program->function_count += unnamed.count;
    Function *all = program->functions = arena_grow(arena, program->functions, named * sizeof *all,
                                                    program->function_count * sizeof *all);
    for (size_t left = unnamed.count; left;) {
        Function *place = &all[named + left - 1];
        bool is_named_last = named && all[named - 1].address > unnamed.items[left - 1].address;
        *place = is_named_last ? all[--named] : unnamed.items[--left];
    }
}

static void add_unnamed_functions(Program *program, Arena *arena)
{
    const Frames *frames = &program->frames;
    const Function *named = program->functions;
    size_t next = 0, count = program->function_count;
    FunctionVec unnamed = {0};
    const Section *section = NULL;
    uint64_t covered_until = 0;
    for (const Fde *fde = frames->fdes; fde < frames->fdes + frames->fde_count; fde++) {
        for (; next < count && named[next].address < fde->end; next++)
            covered_until = function_range(&named[next]).end;
        if (fde->start < covered_until || linkage_is_stub(&program->linkage, fde->start))
            continue;
        if (!section || !range_contains(section_range(section), fde->start))
            section = image_section_at(program->image, fde->start);
        if (!section || !section_is_code(section) || fde->end > section_range(section).end)
            continue;
        VEC_PUSH(arena, &unnamed, function_of_record(fde, section, arena));
        covered_until = fde->end;
    }
    merge_functions(program, unnamed, arena);
    VEC_RELEASE(arena, &unnamed);
}

void add_unwind_records(Program *program, Arena *arena)
{
    attach_records(program);
    add_unnamed_functions(program, arena);
    mark_continuations(program, arena);
}
