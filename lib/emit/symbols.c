/* A copied function has several pieces: its old body, and each cluster of its copy. Suppressions,
 * crash reporters and profilers should know them all as the function, so each gets a symbol with
 * the function's plain name. An inlined copy is part of its caller, as if a compiler had made it.
 *
 * A breakpoint or a uprobe by name is set at the start of every such symbol. It should fire once
 * for each call, and a return probe in the middle of a function would even damage the stack. So the
 * function's own symbols start where every call passes, and those of the other pieces start on
 * padding that never runs:
 *
 *     f:  int3            a further piece            f:  push %rbx       the entry
 *         add $1, %eax                                   ...
 *
 * The symbol of an old body starts at the old entry if no door leads from there to the new one, and
 * also if no no-op comes before it. A probe there is safe, but in the second case counts a call
 * that comes that way twice. */
#include "emit/symbols.h"

#include "elf/exports.h"
#include "program/references/own_exports.h"
#include "support/bitmap.h"
#include "unwind/inlined.h"

typedef struct {
    const Program *program;
    const Code *code;
    Output *output;
    bool is_stripped; /* .dynsym is all that names the functions */
    bool adds_aliases;
    Bitmap patched; /* by file offset: where a patch starts or ends */
    /* By function index. */
    uint32_t *exports;     /* the dynamic symbol by which dladdr names it, or 0 */
    uint32_t *entry_sizes; /* from the entry of its copy to the end of that piece */
    bool *is_copied;
} SymbolNamer;

/* Whether every call, direct or not, passes through the function's old entry. */
static bool stays_at_old_entry(const SymbolNamer *namer, uint32_t function)
{
    /* gdb ends a backtrace only at the frame that starts at the global `main`. */
    if (strcmp(namer->program->functions[function].name, "main") == 0)
        return !namer->code->new_entries[function].value;
    return !code_direct_entry(namer->program, namer->code, function).value;
}

/* Whether its own symbols in .symtab go to the entry of its copy. */
static bool symbols_move(const SymbolNamer *namer, uint32_t function)
{
    return namer->entry_sizes[function] && !stays_at_old_entry(namer, function);
}

static bool export_moves(const SymbolNamer *namer, uint32_t function)
{
    return namer->entry_sizes[function] && namer->code->address_moves[function];
}

static void find_exports(const SymbolNamer *namer)
{
    const Program *program = namer->program;
    const SymbolTable *table = &program->image->dynsym;
    for (size_t i = table->count; i--;) {
        uint32_t index = program_function_starting_at(program, table->items[i].st_value);
        if (index != NO_INDEX && symbol_is_named_by_dladdr(program->image, &table->items[i]))
            namer->exports[index] = (uint32_t)i;
    }
}

static void add_symbol(const SymbolNamer *namer, uint32_t index, Range range)
{
    const Function *function = &namer->program->functions[index];
    Output *output = namer->output;
    if (range.start == range.end || (namer->is_stripped && function->symbol == NO_INDEX))
        return;
    VEC_PUSH(output->arena, &output->symbols,
             (NewSymbol){function->name, NULL, range.start, range.end - range.start, STT_FUNC});
    output->adds_symbol_table |= namer->is_stripped;
}

static void add_alias(const SymbolNamer *namer, uint32_t function, Range range)
{
    if (namer->adds_aliases && namer->exports[function] && range.start < range.end)
        VEC_PUSH(namer->output->arena, &namer->output->aliases,
                 (SymbolAlias){namer->exports[function], range});
}

/* Consecutive fragments with no padding between them. */
typedef struct {
    uint32_t function;
    Range range; /* with the padding after it */
} NewPiece;

typedef VEC(NewPiece) NewPieceVec;

static NewPieceVec find_pieces(const SymbolNamer *namer)
{
    const Code *code = namer->code;
    NewPieceVec pieces = {0};
    for (size_t i = 0; i < code->map.fragment_count; i++) {
        const Fragment *fragment = &code->map.fragments[i];
        if (i && fragment[-1].range.end == fragment->range.start)
            continue;
        uint32_t function =
            program_owner_at(namer->program, fragment_frame_function(&code->map, fragment).start);
        uint64_t start = fragment->range.start;
        if (start != code->new_entries[function].value || stays_at_old_entry(namer, function))
            start -= namer->program->isa->insn_alignment;
        if (pieces.count)
            VEC_LAST(&pieces)->range.end = start;
        VEC_PUSH(namer->output->arena, &pieces,
                 (NewPiece){function, {start, code->address + code->bytes.size}});
    }
    VEC_EACH (piece, &pieces) {
        uint64_t entry = code->new_entries[piece->function].value;
        namer->is_copied[piece->function] = true;
        if (range_contains(piece->range, entry))
            namer->entry_sizes[piece->function] = (uint32_t)(piece->range.end - entry);
    }
    return pieces;
}

static void name_piece(const SymbolNamer *namer, const NewPiece *piece)
{
    uint32_t function = piece->function;
    uint64_t entry = namer->code->new_entries[function].value;
    Range before = piece->range, from_entry = {0};
    if (range_contains(piece->range, entry) && symbols_move(namer, function)) {
        before.end = entry;
        from_entry = (Range){entry, piece->range.end};
    }
    add_symbol(namer, function, before);
    add_alias(namer, function, before);
    if (!export_moves(namer, function))
        add_alias(namer, function, from_entry);
}

/* The start of the no-ops between a function and the one before, if that is all there is. A
 * debugger that calls the function by this symbol then still arrives at the entry. */
static uint64_t start_of_padding(const SymbolNamer *namer, uint32_t index)
{
    const Program *program = namer->program;
    enum { MOST_PADDING = 63 }; /* compilers align functions to a cache line at most */
    uint64_t end = program->functions[index].address;
    uint64_t start = index ? function_range(&program->functions[index - 1]).end : end;
    if (end - start > MOST_PADDING
        || image_section_at(program->image, start) != image_section_at(program->image, end))
        return end;
    /* Unless a door is at the entry, a call that comes this way misses the entry of the copy. */
    uint64_t offset = image_offset_of(program->image, program->functions[index].code);
    if (!bitmap_has(&namer->patched, offset))
        return end;
    /* The door of a short function reaches into the padding after it. */
    if (bitmap_next(&namer->patched, offset - (end - start), offset) < offset)
        return end;
    Insn insn;
    for (uint64_t at = start; at < end; at += insn.size) {
        Bytes code = {image_bytes_from(program->image, at).data, end - at};
        if (!program->isa->decode(program->decoders[0], code, at, &insn)
            || !(insn.traits & INSN_PADDING))
            return end;
    }
    return start;
}

static void name_old_body(const SymbolNamer *namer, uint32_t function)
{
    Range old = function_range(&namer->program->functions[function]);
    if (symbols_move(namer, function))
        add_symbol(namer, function, (Range){start_of_padding(namer, function), old.end});
    if (export_moves(namer, function))
        add_alias(namer, function, old);
}

/* Looking at the padding before each function would otherwise make all the old code resident. */
static void name_old_bodies(const SymbolNamer *namer)
{
    enum { FUNCTIONS_BETWEEN_RELEASES = 1 << 14 };
    const InputFile *file = namer->program->image->file;
    for (uint32_t i = 0; i < namer->program->function_count; i++) {
        if (i % FUNCTIONS_BETWEEN_RELEASES == 0)
            input_forget(file, file->bytes);
        name_old_body(namer, i);
    }
}

/* bcc and bpftrace probe the first symbol that has a name, and local symbols come before global
 * ones. So the first local one has to be the entry. For an export, they find .dynsym's first. */
static void name_entry_first(const SymbolNamer *namer, uint32_t index)
{
    const Program *program = namer->program;
    const Function *function = &program->functions[index];
    if (!namer->is_copied[index] || namer->exports[index] || function->symbol == NO_INDEX
        || ELF64_ST_BIND(program->symbols->items[function->symbol].st_info) == STB_LOCAL)
        return;
    /* gdb may drop the global symbol for the local one, and it ends backtraces at this global. */
    if (strcmp(function->name, "main") == 0)
        return;
    uint64_t entry = namer->code->new_entries[index].value;
    add_symbol(namer, index,
               symbols_move(namer, index) ? (Range){entry, entry + namer->entry_sizes[index]}
                                          : function_range(function));
}

static void move_symbols(const SymbolNamer *namer, const SymbolTable *table, bool is_dynamic)
{
    for (uint32_t i = 0; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->items[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF)
            continue;
        uint32_t index = program_function_starting_at(namer->program, symbol->st_value);
        if (index != NO_INDEX && (is_dynamic ? export_moves : symbols_move)(namer, index))
            VEC_PUSH(namer->output->arena, &namer->output->moved_symbols,
                     (MovedSymbol){i, is_dynamic, namer->code->new_entries[index].value,
                                   namer->entry_sizes[index]});
    }
}

void code_add_symbols(const Program *program, const Code *code, Output *output)
{
    const Image *image = program->image;
    size_t count = program->function_count;
    SymbolNamer namer = {program,
                         code,
                         output,
                         .is_stripped = program->symbols == &image->dynsym,
                         .adds_aliases = exports_can_be_extended(image)
                                         && !program_may_list_its_exports(program),
                         .patched = bitmap_create(output->arena, (Range){0, output->old_file_end}),
                         .exports = ARENA_NEW(output->arena, uint32_t, count),
                         .entry_sizes = ARENA_NEW(output->arena, uint32_t, count),
                         .is_copied = ARENA_NEW(output->arena, bool, count)};
    VEC_EACH (patch, &output->patches) {
        bitmap_add(&namer.patched, patch_offset(patch));
        bitmap_add(&namer.patched, patch_offset(patch) + patch_size(patch) - 1);
    }
    find_exports(&namer);
    NewPieceVec pieces = find_pieces(&namer);
    if (program->isa->code_symbol && code->bytes.size)
        VEC_PUSH(output->arena, &output->symbols,
                 (NewSymbol){.name = program->isa->code_symbol,
                             .address = code->address,
                             .type = STT_NOTYPE});
    for (uint32_t i = 0; i < count; i++)
        name_entry_first(&namer, i);
    VEC_EACH (piece, &pieces)
        name_piece(&namer, piece);
    name_old_bodies(&namer);
    move_symbols(&namer, program->symbols, false);
    move_symbols(&namer, &image->dynsym, true);
    bitmap_release(output->arena, &namer.patched);
}
