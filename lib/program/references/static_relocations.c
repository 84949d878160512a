/* Checks the relocations that --emit-relocs kept against the bytes, and collects what they name. */
#include "program/functions/runtimes.h"
#include "program/references/collector.h"
#include "program/references/known_sections.h"
#include "support/parallel.h"
#include "support/text.h"

#include <inttypes.h>

enum { BATCH_SIZE = 1 << 15 };

typedef struct {
    const Section *section; /* that the relocations apply to */
    RelocationTable table;
    size_t first, end;
    const Elf64_Rela *damaged;
} RelocationBatch;

typedef VEC(RelocationBatch) BatchVec;

typedef enum { OF_DATA, OF_CODE, OF_DESCRIPTIONS } RelocationGroup;

typedef struct {
    RelocationBatch *batches;
    Collector *collectors;
} RelocationChecks;

static void note_unexplained(Collector *collector, const RelocationSite *site,
                             const RelocationFinding *finding)
{
    uint64_t place = site->rela->r_offset;
    RelocationTally one = {.has_misplaced = finding->is_misplaced};
    VEC_PUSH(
        &collector->worker->scratch, &one.unexplained,
        (Unexplained){site->section, site->rela, site->symbol, finding->expected, finding->found});
    relocation_tally_add(&collector->tally, &one, &collector->worker->arena);
    if (!section_is_loaded(site->section))
        return;
    /* The field may be absolute or relative, and the bytes or the symbol may be right. */
    uint64_t reached = place + (uint64_t)sign_extend(finding->found, 32);
    uint64_t wanted = site->symbol->st_value + (uint64_t)site->rela->r_addend;
    uint64_t touched[] = {place,          wanted,  wanted + FIELD_SIZE,
                          finding->found, reached, reached + FIELD_SIZE};
    for (size_t i = 0; i < COUNT_OF(touched); i++)
        collect_pin(collector, touched[i], PIN_UNEXPLAINED_RELOCATION);
    /* The bytes are no evidence of anything, but the program does refer to the symbol. */
    uint64_t meant[] = {site->symbol->st_value, wanted};
    for (size_t i = 0; i < COUNT_OF(meant); i++)
        if (is_watched(collector->shared, meant[i]))
            bitmap_add(&collector->shared->named, meant[i]);
}

/* A label at the edge of a function marks a range of code that the program measures or copies. */
static void note_label(Collector *collector, const RelocationSite *site)
{
    const Program *program = collector->program;
    const Elf64_Sym *symbol = site->symbol;
    uint64_t address = symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_NOTYPE || address < program->code.start
        || address > program->code.end || symbol->st_shndx == SHN_UNDEF)
        return;
    uint32_t before = program_function_at(program, address - 1);
    uint32_t after = program_function_at(program, address);
    if (before == after)
        return;
    collect_keep(collector, address, KEEP_LABELLED);
    collect_pin(collector, address - 1, PIN_OWN_ADDRESS);
}

/* The end of data may be the start of a function, and must not move with it. */
static bool counts_from_data(const Image *image, const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < image->section_count
           && !section_is_code(&image->sections[symbol->st_shndx]);
}

/* In code, an addend may only make up for the length of the instruction. */
static bool has_bias(Holder holder, const RelocationSite *site, const RelocationFinding *finding)
{
    if (holder != HOLDER_CODE)
        return site->rela->r_addend;
    return finding->form > FORM_BRANCH && finding->class == CLASS_AGREES
           && finding->target != site->symbol->st_value;
}

static void note_finding(Collector *collector, Holder holder, const RelocationSite *site,
                         const RelocationFinding *finding)
{
    collector->tally.by_class[finding->class]++;
    if (finding->class == CLASS_UNEXPLAINED)
        note_unexplained(collector, site, finding);
    if (holder == HOLDER_DESCRIPTION || finding->class == CLASS_NO_FIELD)
        return;
    if (!section_is_loaded(site->section)) {
        uint64_t wanted = site->symbol->st_value + (uint64_t)site->rela->r_addend;
        collect_reference(collector, holder, FORM_FIXED, 0, wanted);
        return;
    }
    if (finding->form != FORM_BRANCH)
        note_label(collector, site);
    /* Whatever its addend, a pointer is to its symbol. */
    if (finding->form > FORM_BRANCH && ELF64_ST_TYPE(site->symbol->st_info) != STT_TLS
        && is_watched(collector->shared, site->symbol->st_value))
        bitmap_add(&collector->shared->named, site->symbol->st_value);
    if (ELF64_ST_TYPE(site->symbol->st_info) == STT_FUNC && has_bias(holder, site, finding))
        collect_disguised_address(collector, site->symbol->st_value);
    if (finding->form != FORM_NONE && range_contains(collector->program->code, finding->target)
        && counts_from_data(collector->program->image, site->symbol))
        collect_keep(collector, finding->target, KEEP_LABELLED);
    if (finding->form != FORM_NONE)
        collect_reference(collector, holder, finding->form, finding->site, finding->target);
}

static void check_batch(void *context, size_t index, Worker *worker)
{
    const RelocationChecks *work = context;
    RelocationBatch *batch = &work->batches[index];
    Collector *collector = &work->collectors[index];
    const Program *program = collector->program;
    const SymbolTable *symbols = &program->image->symtab;
    const Elf64_Rela *relas = batch->table.items;
    Holder holder = holder_of(batch->section);
    collector->worker = worker;
    if (holder == HOLDER_UNWIND) {
        collector->tally.by_class[CLASS_UNWIND_TABLE] += batch->end - batch->first;
        return;
    }
    RelocationSite site = {program->isa, &program->linkage, batch->section, .table = batch->table};
    Range places = section_range(batch->section);
    const Elf64_Sym *sought = NULL, *substitute = NULL;
    for (site.rela = relas + batch->first; site.rela < relas + batch->end; site.rela++) {
        if (ELF64_R_SYM(site.rela->r_info) >= symbols->count) {
            batch->damaged = site.rela;
            return;
        }
        site.symbol = &symbols->items[ELF64_R_SYM(site.rela->r_info)];
        RelocationFinding finding = program->isa->classify(&site);
        if (finding.class == CLASS_UNEXPLAINED && site.symbol != sought) {
            sought = site.symbol;
            substitute = linker_substitute_for(symbols, sought);
        }
        if (finding.class == CLASS_UNEXPLAINED && substitute) {
            site.symbol = substitute;
            finding = program->isa->classify(&site);
        }
        if (finding.class != CLASS_NO_FIELD && !range_contains(places, site.rela->r_offset)) {
            batch->damaged = site.rela;
            return;
        }
        note_finding(collector, holder, &site, &finding);
    }
    input_forget(program->image->file, (Bytes){(const uint8_t *)(relas + batch->first),
                                               (batch->end - batch->first) * sizeof *relas});
}

static RelocationGroup group_of(const Section *section)
{
    Holder holder = holder_of(section);
    return holder == HOLDER_CODE          ? OF_CODE
           : holder == HOLDER_DESCRIPTION ? OF_DESCRIPTIONS
                                          : OF_DATA;
}

static BatchVec make_batches(const Image *image, RelocationGroup group, Arena *arena)
{
    BatchVec batches = {0};
    for (size_t i = 0; image->symtab.section && i < image->section_count; i++) {
        RelocationTable table = section_relocations(&image->sections[i]);
        if (!table.count || section_is_loaded(&image->sections[i]))
            continue;
        const Section *section = &image->sections[image->sections[i].header->sh_info];
        /* The offsets into a compressed section count its expanded bytes. */
        if (group_of(section) != group || section->header->sh_flags & SHF_COMPRESSED
            || starts_with(section->name, ".z"))
            continue;
        for (size_t first = 0; first < table.count; first += BATCH_SIZE)
            VEC_PUSH(arena, &batches,
                     (RelocationBatch){section, table, first, MIN(first + BATCH_SIZE, table.count),
                                       NULL});
    }
    return batches;
}

static bool check_relocations(const Program *program, const References *references,
                              RelocationGroup group, CollectorVec *collectors, Job *job)
{
    BatchVec batches = make_batches(program->image, group, job->arena);
    RelocationChecks work = {batches.items,
                             collectors_add(collectors, batches.count, program, references, job)};
    parallel_for(job, batches.count, check_batch, &work);
    VEC_EACH (batch, &batches)
        if (batch->damaged)
            return image_damaged(program->image, job,
                                 "relocation %td of %s has an invalid offset or symbol",
                                 batch->damaged - batch->table.items, batch->section->name);
    return true;
}

bool collect_relocations_of_data(const Program *program, const References *references,
                                 CollectorVec *collectors, Job *job)
{
    return check_relocations(program, references, OF_DATA, collectors, job);
}

bool collect_relocations_of_code(const Program *program, const References *references,
                                 CollectorVec *collectors, Job *job)
{
    return check_relocations(program, references, OF_CODE, collectors, job);
}

bool references_check_unloaded(const Program *program, RelocationTally *tally, Job *job)
{
    CollectorVec collectors = {0};
    if (!check_relocations(program, program->references, OF_DESCRIPTIONS, &collectors, job))
        return false;
    VEC_EACH (collector, &collectors)
        relocation_tally_add(tally, &collector->tally, job->arena);
    return true;
}

const char *unexplained_type(const Program *program, const Unexplained *item, Arena *arena)
{
    uint32_t type = ELF64_R_TYPE(item->rela->r_info);
    const char *name = program->isa->relocation_name(type);
    return name ? name : arena_format(arena, "type %u", type);
}

const char *unexplained_symbol(const Program *program, const Unexplained *item)
{
    const Image *image = program->image;
    bool is_section = ELF64_ST_TYPE(item->symbol->st_info) == STT_SECTION
                      && item->symbol->st_shndx < image->section_count;
    return is_section ? image->sections[item->symbol->st_shndx].name
                      : symbol_name(&image->symtab, item->symbol);
}

const char *unexplained_describe(const Program *program, const Unexplained *item, Arena *arena)
{
    uint64_t place = item->rela->r_offset;
    uint32_t function =
        section_is_loaded(item->section) ? program_function_at(program, place) : NO_INDEX;
    const char *line =
        arena_format(arena,
                     "%s+0x%" PRIx64 " (0x%" PRIx64 "%s%s): %s against %s: expected 0x%" PRIx64
                     ", found 0x%" PRIx64,
                     item->section->name, place - item->section->header->sh_addr, place,
                     function == NO_INDEX ? "" : " in ",
                     function == NO_INDEX ? "" : program->functions[function].name,
                     unexplained_type(program, item, arena), unexplained_symbol(program, item),
                     item->expected, item->found);
    return printable(arena, line);
}
