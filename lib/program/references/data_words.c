/* Words of data that may name code, and that do not say so themselves.
 *
 * A 32-bit distance counts from itself or from the start of its table, and not even its relocation
 * says which. Without relocations, it is not known to be a distance at all. So only one reading is
 * ever ruled in: a function takes the address of a table whose entries lead back into it.
 *
 *     lea .Ltable(%rip), %rdx        .Ltable: .long .Lcase1 - .Ltable, .Lcase2 - .Ltable
 *
 * The lifter then looks for the jump that goes through it. Every other word is read in every way
 * that it could be meant, and each reading restricts the function that it leads to. Nothing is ever
 * patched on the strength of what is found here. */
#include "program/references/collector.h"
#include "support/parallel.h"
#include "support/sort.h"

enum { BATCH_BYTES = 1 << 19, USES_PER_BATCH = 1 << 10, MAX_TABLE_BYTES = 1 << 20 };

typedef struct {
    Range sites;
    const uint8_t *bytes;
    Holder holder;
    Evidence evidence;
} WordBatch;

typedef struct {
    VEC(WordBatch) batches;
    Collector *collectors;
    void (*scan)(Collector *collector, const WordBatch *batch);
} WordScan;

static uint64_t distance_at(const uint8_t *bytes)
{
    return (uint64_t)sign_extend(load_le(bytes, 4), 32);
}

static bool is_near_code(const Program *program, uint64_t address)
{
    return address - program->code.start <= program->code.end - program->code.start;
}

/* A case that cannot happen may have its label at the very end of the function. */
static bool belongs_to(const Program *program, uint64_t owner, uint64_t address)
{
    return program_owner_at(program, address) == owner
           || program_owner_at(program, address - 1) == owner;
}

static uint32_t count_own_entries(const Program *program, const References *references,
                                  const TableUse *use, uint64_t limit)
{
    Bytes entries = image_bytes_from(program->image, use->address);
    uint64_t size = MIN(MIN(entries.size, limit - use->address), MAX_TABLE_BYTES);
    uint64_t at = 0;
    while (at + 4 <= size && use->function != NO_INDEX
           && !bitmap_has(&references->holds_code, use->address + at)
           && (!program->has_relocations || bitmap_has(&references->holds_label, use->address + at))
           && belongs_to(program, use->function, use->address + distance_at(entries.data + at)))
        at += 4;
    return (uint32_t)(at / 4);
}

typedef struct {
    const Program *program;
    const References *references;
} TableSurvey;

static void measure_batch(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const TableSurvey *survey = context;
    const TableUseVec *uses = &survey->references->table_uses;
    for (size_t i = index * USES_PER_BATCH; i < MIN((index + 1) * USES_PER_BATCH, uses->count);
         i++) {
        size_t next = LOWER_BOUND(uses->items, uses->count, address, uses->items[i].address + 1);
        uses->items[i].own_count =
            count_own_entries(survey->program, survey->references, &uses->items[i],
                              next < uses->count ? uses->items[next].address : UINT64_MAX);
    }
}

void measure_tables(const Program *program, References *references, Job *job)
{
    TableUseVec *uses = &references->table_uses;
    SORT_BY(job->arena, uses->items, uses->count, function);
    SORT_BY(job->arena, uses->items, uses->count, address);
    size_t kept = 0;
    VEC_EACH (use, uses)
        if (!kept || use->address != uses->items[kept - 1].address
            || use->function != uses->items[kept - 1].function)
            uses->items[kept++] = *use;
    uses->count = kept;
    parallel_for(job, (kept + USES_PER_BATCH - 1) / USES_PER_BATCH, measure_batch,
                 &(TableSurvey){program, references});
    VEC_APPEND(job->arena, &references->tables_used, uses->items, kept);
    SORT_BY(job->arena, references->tables_used.items, kept, function);
}

static bool names_entry(Collector *collector, Holder holder, uint64_t target)
{
    uint32_t function = program_function_starting_at(collector->program, target);
    if (function == NO_INDEX)
        return false;
    bitmap_add(&collector->shared->named, target);
    bitmap_add(&collector->shared->reached, function);
    collect_restriction(collector, target, holder == HOLDER_LOOKUP ? PIN_SIDE_TABLE : PIN_NONE);
    return true;
}

/* `base` is the last address, at or before the word, that anything names. */
static void read_every_way(Collector *collector, const WordBatch *batch, uint64_t site,
                           uint64_t base, bool may_be_label)
{
    const Program *program = collector->program;
    const uint8_t *word = batch->bytes + (site - batch->sites.start);
    bool may_be_absolute =
        program->image->header->e_type == ET_EXEC && batch->evidence != EVIDENCE_RELOCATED;
    const uint64_t readings[] = {
        site + distance_at(word),
        base != site && site - base < MAX_TABLE_BYTES ? base + distance_at(word) : 0,
        may_be_absolute ? load_le(word, 4) : 0};
    bool is_entry = false;
    for (size_t i = 0; i < COUNT_OF(readings); i++)
        is_entry |= is_near_code(program, readings[i])
                    && names_entry(collector, batch->holder, readings[i]);
    for (size_t i = 0; may_be_label && !is_entry && i < COUNT_OF(readings); i++)
        if (is_near_code(program, readings[i]))
            collect_label(collector, (LabelWord){readings[i], site, batch->evidence, false});
}

static uint64_t last_named_before(const References *references, uint64_t address)
{
    uint64_t last = 0;
    for (uint64_t at = address - MIN(address, MAX_TABLE_BYTES);
         (at = bitmap_next(&references->named, at, address)) < address; at++)
        last = at;
    return last;
}

static void scan_short_words(Collector *collector, const WordBatch *batch)
{
    const References *references = collector->shared;
    const TableUseVec *uses = &references->table_uses;
    size_t next_use = LOWER_BOUND(uses->items, uses->count, address,
                                  batch->sites.start - MIN(batch->sites.start, MAX_TABLE_BYTES));
    uint64_t base = last_named_before(references, batch->sites.start), claimed_until = 0,
             previous = 0;
    bool is_relocated = batch->evidence == EVIDENCE_RELOCATED;
    ReferenceVec relocated = references_within(&references->distances, batch->sites);
    uint64_t site = align_up(batch->sites.start, 4), looked_until = batch->sites.start;
    for (size_t i = 0; is_relocated ? i < relocated.count : site + 4 <= batch->sites.end;
         i++, site += 4) {
        site = is_relocated ? relocated.items[i].site : site;
        for (uint64_t at; (at = bitmap_next(&references->named, looked_until, site + 1)) <= site;
             looked_until = at + 1)
            base = at;
        looked_until = site + 1;
        for (; next_use < uses->count && uses->items[next_use].address <= site; next_use++)
            claimed_until = MAX(claimed_until, uses->items[next_use].address
                                                   + uses->items[next_use].own_count * UINT64_C(4));
        /* A run of equal numbers would seem to lead to a run of places. */
        uint64_t word = load_le(batch->bytes + (site - batch->sites.start), 4);
        bool is_repeated = !is_relocated && word == previous;
        previous = word;
        /* What leads to the end of the function that names it may mean the start of the next. */
        if ((word || is_relocated) && !bitmap_has(&references->holds_code, site))
            read_every_way(collector, batch, site, base, !is_repeated && site >= claimed_until);
    }
}

/* A word that equals an address of code is a pointer if it is a GOT slot, and may be elsewhere. */
static void scan_pointers(Collector *collector, const WordBatch *batch)
{
    const Program *program = collector->program;
    const References *shared = collector->shared;
    for (uint64_t site = align_up(batch->sites.start, 4); site + 8 <= batch->sites.end; site += 4) {
        uint64_t word = load_le(batch->bytes + (site - batch->sites.start), 8);
        if (!range_contains(program->image->loaded, word) || bitmap_has(&shared->holds_code, site)
            || linkage_relocation_at(&program->linkage, site))
            continue;
        if (linkage_is_slot(&program->linkage, site)) {
            collect_reference(collector, HOLDER_DATA, FORM_ABSOLUTE_64, site, word);
        } else if (names_entry(collector, batch->holder, word)) {
            bitmap_add(&shared->holds_code, site);
        } else if (program->has_relocations) {
            continue;
        } else if (is_near_code(program, word)) {
            bitmap_add(&shared->holds_code, site);
            bitmap_add(&shared->holds_label, site);
            collect_label(collector, (LabelWord){word, site, EVIDENCE_STRONG, true});
        } else {
            bitmap_add(&shared->named, word);
            bitmap_add(&shared->named_by_data, word);
        }
    }
}

static void scan_batch(void *context, size_t index, Worker *worker)
{
    const WordScan *work = context;
    work->collectors[index].worker = worker;
    work->scan(&work->collectors[index], &work->batches.items[index]);
}

static void add_batches(WordScan *work, WordBatch whole, Arena *arena)
{
    for (uint64_t start = whole.sites.start; start < whole.sites.end;) {
        uint64_t end = MIN(align_up(start + 1, BATCH_BYTES), whole.sites.end);
        VEC_PUSH(arena, &work->batches,
                 (WordBatch){{start, end},
                             whole.bytes + (start - whole.sites.start),
                             whole.holder,
                             whole.evidence});
        start = end;
    }
}

static void run_batches(WordScan *work, const Program *program, const References *references,
                        CollectorVec *collectors, Job *job)
{
    work->collectors = collectors_add(collectors, work->batches.count, program, references, job);
    parallel_for(job, work->batches.count, scan_batch, work);
}

/* The loader's own tables are not the program's data. */
static bool holds_program_data(const Section *section)
{
    Holder holder = holder_of(section);
    uint32_t type = section->header->sh_type;
    return section_is_loaded(section) && section->bytes.size
           && (type == SHT_PROGBITS || type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY
               || type == SHT_PREINIT_ARRAY)
           && (holder == HOLDER_DATA || holder == HOLDER_CUSTOM || holder == HOLDER_LOOKUP);
}

void collect_fixed_pointers(const Program *program, const References *references,
                            CollectorVec *collectors, Job *job)
{
    const Image *image = program->image;
    WordScan work = {.scan = scan_pointers};
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (image->header->e_type == ET_EXEC && holds_program_data(section))
            add_batches(&work,
                        (WordBatch){section_range(section), section->bytes.data, holder_of(section),
                                    EVIDENCE_STRONG},
                        job->arena);
    run_batches(&work, program, references, collectors, job);
}

/* Random bytes seem to name code in a few words of a hundred at most. */
static bool is_full_of_distances(const Program *program, const Section *section)
{
    enum { SAMPLE_BYTES = 1 << 16, ONE_IN = 10 };
    size_t size = MIN(section->bytes.size, SAMPLE_BYTES), hits = 0;
    for (size_t at = 0; at + 4 <= size; at += 4)
        hits += is_near_code(program,
                             section->header->sh_addr + at + distance_at(section->bytes.data + at));
    return hits * ONE_IN >= size / 4;
}

void collect_short_words(const Program *program, const References *references,
                         CollectorVec *collectors, Job *job)
{
    const Image *image = program->image;
    WordScan work = {.scan = scan_short_words};
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++) {
        if (!holds_program_data(section))
            continue;
        Holder holder = holder_of(section);
        Evidence evidence =
            program->has_relocations ? EVIDENCE_RELOCATED
            : holder == HOLDER_LOOKUP
                    || (holder == HOLDER_CUSTOM && is_full_of_distances(program, section))
                ? EVIDENCE_STRONG
                : EVIDENCE_WEAK;
        add_batches(&work,
                    (WordBatch){section_range(section), section->bytes.data, holder, evidence},
                    job->arena);
    }
    /* Distances within one section have no relocations in any file. */
    VEC_EACH (data, &program->data_in_code)
        if (bitmap_next(&references->named, data->start, data->end) < data->end
            && image_bytes_from(image, data->start).size >= data->end - data->start)
            add_batches(&work,
                        (WordBatch){*data, image_bytes_from(image, data->start).data, HOLDER_DATA,
                                    EVIDENCE_WEAK},
                        job->arena);
    run_batches(&work, program, references, collectors, job);
}
