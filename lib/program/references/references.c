#include "program/functions/refusals.h"
#include "program/references/collector.h"
#include "support/sort.h"

ReferenceVec references_within(const ReferenceVec *all, Range sites)
{
    size_t first = LOWER_BOUND(all->items, all->count, site, sites.start);
    if (first == all->count)
        return (ReferenceVec){0};
    Reference *items = all->items + first;
    /* Most ranges hold few references, or none. */
    size_t limit = 1;
    while (limit < all->count - first && items[limit - 1].site < sites.end)
        limit *= 2;
    return (ReferenceVec){.items = items,
                          .count =
                              LOWER_BOUND(items, MIN(limit, all->count - first), site, sites.end)};
}

static void pin(Function *function, Pin reason)
{
    if (!function->pin)
        function->pin = reason;
}

static void attach_frames(Program *program)
{
    const Fde *fde = program->frames.fdes;
    size_t left = program->frames.fde_count;
    for (size_t i = 0; i < program->function_count; i++) {
        Function *function = &program->functions[i];
        Range range = function_range(function);
        for (; left && fde->end <= range.start; left--)
            fde++;
        if (!left || fde->start >= range.end)
            continue;
        bool size_is_a_guess =
            function->symbol != NO_INDEX && !program->symbols->items[function->symbol].st_size;
        if (size_is_a_guess && fde->start == range.start && fde->end < range.end)
            function->size = (uint32_t)(fde->end - range.start);
        if (fde->start <= range.start && fde->end >= function_range(function).end)
            function->fde = fde;
        else
            pin(function, PIN_UNWIND_TABLE);
    }
}

/* A program that names the start of a code section tests whether addresses are in it. */
static void pin_bracketed_section(Program *program, const char *symbol_name)
{
    static const char PREFIX[] = "__start_";
    if (strncmp(symbol_name, PREFIX, strlen(PREFIX)) != 0)
        return;
    const Section *section = image_section_named(program->image, symbol_name + strlen(PREFIX));
    if (!section || !section_is_code(section))
        return;
    Range range = section_range(section);
    for (size_t i = program_function_after(program, range.start);
         i < program->function_count && program->functions[i].address < range.end; i++)
        pin(&program->functions[i], PIN_OWN_ADDRESS);
}

static void note_symbols(Program *program, const SymbolTable *table, const References *references)
{
    bool are_exported = table == &program->image->dynsym;
    for (const Elf64_Sym *symbol = table->items; symbol < table->items + table->count; symbol++) {
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if (symbol->st_shndx == SHN_UNDEF || type == STT_SECTION || type == STT_TLS
            || !range_contains(program->code, symbol->st_value))
            continue;
        if (type == STT_NOTYPE)
            pin_bracketed_section(program, symbol_name(table, symbol));
        uint32_t index = program_function_starting_at(program, symbol->st_value);
        if (index == NO_INDEX) {
            bitmap_add(&references->entered, symbol->st_value);
        } else if (are_exported) {
            program->functions[index].is_pointed_at = true;
            program->functions[index].keeps_address |= type != STT_FUNC && type != STT_GNU_IFUNC;
        }
    }
}

static void find_probes(const Image *image, References *references, Arena *arena)
{
    enum { NT_STAPSDT = 3 };
    const Section *section = image_section_named(image, ".note.stapsdt");
    Note note;
    for (size_t position = 0; section && section_next_note(section, &position, &note);) {
        if (note.type != NT_STAPSDT || note.contents.size < 8)
            continue;
        VEC_PUSH(arena, &references->probes, load_le(note.contents.data, 8));
        bitmap_add(&references->entered, *VEC_LAST(&references->probes));
    }
    sort_by_key(arena, references->probes.items, references->probes.count, sizeof(uint64_t), 0);
}

bool program_find_references(Program *program, Job *job)
{
    const Image *image = program->image;
    if (!program_may_be_rewritten(program, job) || !frames_read(image, &program->frames, job))
        return false;
    attach_frames(program);
    program_index_functions(program, job->arena);

    References *references = ARENA_NEW(job->arena, References, 1);
    references->entered = bitmap_create(job->arena, program->code);
    references->pointed_at = bitmap_create(job->arena, program->code);
    references->named_data = bitmap_create(job->arena, image->loaded);
    note_symbols(program, &image->symtab, references);
    note_symbols(program, &image->dynsym, references);
    find_probes(image, references, job->arena);

    CollectorVec collectors = {0};
    if (!collect_static_relocations(program, references, &collectors, job))
        return false;
    collect_loader_references(program, references, &collectors, job);
    collectors_merge(&collectors, program, references, job);
    collect_unrelocated(program, references, &collectors, job);
    collect_distance_targets(program, references, &collectors, job);
    collectors_merge(&collectors, program, references, job);

    if (!program->has_relocations || references->tally.has_misplaced)
        program_keep_addresses(program);
    program->references = references;
    input_forget(image->file, image->file->bytes);
    return true;
}

bool program_names_code(const Program *program, Range sites)
{
    ReferenceVec pointers = references_within(&program->references->pointers, sites);
    VEC_EACH (pointer, &pointers)
        if (range_contains(program->code, reference_target(pointer)))
            return true;
    return false;
}

void program_keep_addresses(Program *program)
{
    for (size_t i = 0; i < program->function_count; i++)
        program->functions[i].keeps_address = true;
}
