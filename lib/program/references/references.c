/* Collects every reference to code, in the order in which the collectors depend on each other. */
#include "program/functions/cold_parts.h"
#include "program/functions/refusals.h"
#include "program/functions/runtimes.h"
#include "program/references/collector.h"
#include "program/references/known_sections.h"
#include "program/references/program_bounds.h"
#include "support/parallel.h"
#include "support/sort.h"
#include "unwind/lsda.h"

enum { FDES_PER_BATCH = 1 << 10 };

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

static void note_symbols(Program *program, const SymbolTable *table, const References *references)
{
    bool are_exported = table == &program->image->dynsym;
    for (const Elf64_Sym *symbol = table->items; symbol < table->items + table->count; symbol++) {
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        uint64_t address = symbol->st_value;
        if (symbol->st_shndx == SHN_UNDEF || type == STT_SECTION || type == STT_TLS
            || type == STT_FILE)
            continue;
        if (are_exported)
            bitmap_add(&references->named_by_data, address);
        if (address < program->code.start || address > program->code.end)
            continue;
        uint32_t index = program_function_starting_at(program, address);
        bool is_inside = index == NO_INDEX && program_function_at(program, address) != NO_INDEX;
        if (type == STT_NOTYPE && !is_inside && symbol_name(table, symbol)[0] != '$')
            bitmap_add(&references->markers, address);
        if (index == NO_INDEX) {
            bitmap_add(&references->entered, address);
        } else if (are_exported) {
            bitmap_add(&references->reached, index);
            bitmap_add(&references->pointed_at, index);
            program->functions[index].is_exported = true;
            if (type != STT_FUNC && type != STT_GNU_IFUNC)
                function_keep_address(&program->functions[index], KEEP_LABELLED);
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

static References *references_create(const Program *program, Arena *arena)
{
    Range code = {program->code.start, program->code.end + 1};
    Range loaded = {program->image->loaded.start, program->image->loaded.end + 1};
    References *references = ARENA_NEW(arena, References, 1);
    references->entered = bitmap_create(arena, code);
    references->maybe_entered = bitmap_create(arena, code);
    references->read = bitmap_create(arena, code);
    references->markers = bitmap_create(arena, code);
    references->named = bitmap_create(arena, loaded);
    references->named_by_data = bitmap_create(arena, loaded);
    references->holds_code = bitmap_create(arena, loaded);
    references->holds_label = bitmap_create(arena, loaded);
    references->reached = bitmap_create(arena, (Range){0, program->function_count});
    references->pointed_at = bitmap_create(arena, (Range){0, program->function_count});
    references->return_facts = ARENA_NEW(arena, _Atomic uint8_t, program->function_count);
    return references;
}

static void note_personalities(Program *program)
{
    /* A file has about one personality routine for each language, and each lookup searches its
     * tables. A routine that is not looked up counts as unknown, which is safe. */
    enum { MOST_LOOKED_UP = 16 };
    Frames *frames = &program->frames;
    size_t looked_up = 0;
    const Cie *last = NULL;
    for (Cie *cie = frames->cies; cie < frames->cies + frames->cie_count; cie++) {
        if (!cie->personality.address)
            continue;
        if (last && last->personality.address == cie->personality.address)
            cie->reads_any_encoding = last->reads_any_encoding;
        else if (looked_up++ < MOST_LOOKED_UP)
            cie->reads_any_encoding =
                personality_reads_any_encoding(program->image, cie->personality);
        last = cie;
    }
}

static void note_loader_entries(const Program *program, const References *references)
{
    const Image *image = program->image;
    bitmap_add(&references->reached, program_function_at(program, image->header->e_entry));
    if (program_is_fixed(program) || image_segment_of_type(image, PT_INTERP))
        bitmap_add(&references->pointed_at,
                   program_function_starting_at(program, image->header->e_entry));
    for (size_t i = 0; i < image->dynamic_count; i++)
        if (image->dynamic[i].d_tag == DT_INIT || image->dynamic[i].d_tag == DT_FINI)
            bitmap_add(&references->reached,
                       program_function_at(program, image->dynamic[i].d_un.d_ptr));
}

typedef struct {
    const Program *program;
    const References *references;
} PadSurvey;

/* Where a compiler has split a function into several, one part's landing pads may be in another. */
static void note_foreign_pads(void *context, size_t index, Worker *worker)
{
    const PadSurvey *survey = context;
    const Frames *frames = &survey->program->frames;
    for (size_t i = index * FDES_PER_BATCH;
         i < MIN((index + 1) * FDES_PER_BATCH, frames->fde_count); i++) {
        const Fde *fde = &frames->fdes[i];
        Lsda lsda;
        if (!fde->lsda)
            continue;
        lsda_read(frames, fde, &worker->scratch, &lsda);
        for (const CallSite *site = lsda.sites; site && site < lsda.sites + lsda.site_count; site++)
            if (!range_contains((Range){fde->start, fde->end}, site->landing_pad))
                bitmap_add(&survey->references->entered, site->landing_pad);
    }
}

static bool collect_all(Program *program, References *references, Job *job)
{
    CollectorVec collectors = {0};
    if (!collect_relocations_of_data(program, references, &collectors, job))
        return false;
    collect_loader_references(program, references, &collectors, job);
    collectors_merge(&collectors, program, references, job);
    collect_fixed_pointers(program, references, &collectors, job);
    if (!collect_relocations_of_code(program, references, &collectors, job))
        return false;
    collectors_merge(&collectors, program, references, job);
    collect_unrelocated_code(program, references, &collectors, job);
    collectors_merge(&collectors, program, references, job);

    measure_tables(program, references, job);
    collect_short_words(program, references, &collectors, job);
    collect_marked_ranges(collectors_add(&collectors, 1, program, references, job));
    collect_address_uses(program, references, &collectors, job);
    collectors_merge(&collectors, program, references, job);
    SORT_BY(job->arena, references->labels.items, references->labels.count, target);
    return true;
}

/* Ranges may be many and nested, so each function is visited once for each pin at most. */
static void restrict_ranges(Program *program, References *references, Arena *arena)
{
    uint64_t done_until[PIN_COUNT] = {0};
    SORT_BY(arena, references->restricted.items, references->restricted.count, range.start);
    VEC_EACH (restriction, &references->restricted) {
        Range range = restriction->range;
        for (size_t i =
                 program_function_after(program, MAX(range.start, done_until[restriction->pin]));
             i < program->function_count && program->functions[i].address < range.end; i++) {
            Function *function = &program->functions[i];
            /* A runtime's name tells more than the signs that it leaves. */
            if (restriction->pin == PIN_V8 || restriction->pin == PIN_OCAML)
                function->pin = restriction->pin;
            function_pin(function, restriction->pin);
            function_keep_address(function, restriction->keep);
        }
        done_until[restriction->pin] = MAX(done_until[restriction->pin], range.end);
        Range *last = references->frozen.count ? VEC_LAST(&references->frozen) : NULL;
        if (restriction->pin && last && range.start <= last->end)
            last->end = MAX(last->end, range.end);
        else if (restriction->pin)
            VEC_PUSH(arena, &references->frozen, range);
    }
}

/* A reason why no function of the file may get a new address. */
static Keep keep_for_whole_file(const Program *program, const References *references)
{
    const Image *image = program->image;
    if (references->tally.has_misplaced || program->has_foreign_relocations)
        return KEEP_UNSEEN_POINTERS;
    /* At a fixed address, any number may be a pointer. Elsewhere the loader is told of each pointer
     * in data, and decoding finds those in code, unless they are made in two halves. */
    if (!program->has_relocations
        && (image->header->e_type != ET_DYN || program->isa->splits_addresses))
        return KEEP_UNSEEN_POINTERS;
    if (image->dynsym.section
        && references->is_known_section[image->dynsym.section - image->sections])
        return KEEP_OWN_SYMBOLS;
    return KEEP_NONE;
}

static void note_addresses(Program *program, const References *references)
{
    Keep keep = keep_for_whole_file(program, references);
    for (size_t i = 0; i < program->function_count; i++) {
        Function *function = &program->functions[i];
        function_keep_address(function, keep);
        function->is_pointed_at = bitmap_has(&references->pointed_at, i);
        function->is_address_taken |= bitmap_has(&references->named, function->address);
    }
    separate_address_taken_parts(program);
}

bool program_find_references(Program *program, Job *job)
{
    const Image *image = program->image;
    if (!program_may_be_rewritten(program, job))
        return false;
    References *references = references_create(program, job->arena);
    note_symbols(program, &image->symtab, references);
    note_symbols(program, &image->borrowed, references);
    note_symbols(program, &image->dynsym, references);
    note_personalities(program);
    note_loader_entries(program, references);
    watch_tables(program, references, job->arena);
    parallel_for(job, (program->frames.fde_count + FDES_PER_BATCH - 1) / FDES_PER_BATCH,
                 note_foreign_pads, &(PadSurvey){program, references});
    find_probes(image, references, job->arena);
    if (!collect_all(program, references, job))
        return false;
    restrict_ranges(program, references, job->arena);

    references->is_known_section = find_known_sections(program, references, job->arena);
    program->references = references;
    if (!check_program_bounds(program, references, job) || !check_unwind_index(program, job))
        return false;
    note_addresses(program, references);
    find_virtual_functions(program, references, job->arena);
    program->lookups = (uint8_t)runtime_lookups(image);
    input_forget(image->file, image->file->bytes);
    return true;
}

uint64_t program_pointer_at(const Program *program, const References *references, uint64_t site)
{
    return bitmap_has(&references->holds_code, site) ? program_word_at(program, site) : 0;
}

uint64_t program_word_at(const Program *program, uint64_t site)
{
    const DynamicRelocation *dynamic = linkage_relocation_at(&program->linkage, site);
    const Elf64_Sym *symbol = dynamic ? linkage_symbol(&program->linkage, dynamic->rela) : NULL;
    if (symbol
        && program->isa->dynamic_kind(ELF64_R_TYPE(dynamic->rela->r_info)) == DYNAMIC_JUMP_SLOT)
        return symbol->st_value;
    if (dynamic && dynamic->rela)
        return (symbol ? symbol->st_value : 0) + (uint64_t)dynamic->rela->r_addend;
    Bytes word = image_bytes_from(program->image, site);
    return word.size >= 8 ? load_le(word.data, 8) : 0;
}

bool program_is_frozen_at(const Program *program, uint64_t address)
{
    const Range *frozen = program->references->frozen.items;
    size_t count = program->references->frozen.count;
    size_t at = LOWER_BOUND(frozen, count, end, address + 1);
    return at < count && frozen[at].start <= address;
}

bool program_names_code(const Program *program, Range sites)
{
    ReferenceVec pointers = references_within(&program->references->pointers, sites);
    VEC_EACH (pointer, &pointers)
        if (range_contains(program->code, reference_target(pointer)))
            return true;
    return false;
}
