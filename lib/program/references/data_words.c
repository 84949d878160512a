/* Words of data that may name code, and that do not say so themselves.
 *
 * A 32-bit distance counts from itself or from the start of its table, and not even its relocation
 * says which. Without relocations, it is not known to be a distance at all. So only one reading is
 * ever ruled in: a function takes the address of a table whose entries lead back into it.
 *
 *     lea .Ltable(%rip), %rdx        .Ltable: .long .Lcase1 - .Ltable, .Lcase2 - .Ltable
 *
 * The lifter then looks for the jump that goes through it. All other bytes are read at every
 * alignment and in every way that they could be meant, and each reading restricts the function that
 * it leads to. Nothing is ever patched on the strength of what is found here. */
#include "program/references/collector.h"
#include "program/references/known_sections.h"
#include "program/references/packed_tables.h"
#include "program/references/program_bounds.h"
#include "support/parallel.h"
#include "support/sort.h"

/* The sizes of batches only share the work among threads. MAX_TABLE_BYTES is far more than the
 * table of any switch, and bounds how far a word may be from the base that it counts from. */
enum { BATCH_BYTES = 1 << 19, USES_PER_BATCH = 1 << 10, MAX_TABLE_BYTES = 1 << 20 };

typedef struct {
    Range sites;
    const uint8_t *bytes;
    Holder holder;
    Evidence evidence;
    uint64_t section_start, section_end;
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
    VEC_PUSH(&collector->worker->arena, &collector->names, target);
    bitmap_add(&collector->shared->reached, function);
    if (holder == HOLDER_LOOKUP)
        collect_pin(collector, target, PIN_SIDE_TABLE);
    else
        collect_keep(collector, target, KEEP_POSSIBLE_POINTER);
    return true;
}

/* What a walk through a batch knows at the current word. */
typedef struct {
    Collector *collector;
    const WordBatch *batch;
    uint64_t base;          /* the last address, at or before the word, that anything names */
    uint64_t table;         /* the last such address that holds a distance to code from itself */
    uint64_t next_name;     /* the first name after `base`, or the end of the batch */
    uint64_t claimed_until; /* the end of the last table whose entries lead back to its user */
    size_t next_use;
} WordWalk;

static uint64_t word_at(const WordBatch *batch, uint64_t site)
{
    return load_le(batch->bytes + (site - batch->sites.start), 4);
}

static void pass_name(WordWalk *walk, uint64_t name)
{
    const Program *program = walk->collector->program;
    Bytes first = image_bytes_from(program->image, name);
    walk->base = name;
    if (first.size >= 4 && is_near_code(program, name + distance_at(first.data)))
        walk->table = name;
}

static void walk_to(WordWalk *walk, uint64_t site)
{
    const References *references = walk->collector->shared;
    const TableUseVec *uses = &references->table_uses;
    while (walk->next_name <= site) {
        pass_name(walk, walk->next_name);
        walk->next_name =
            bitmap_next(&references->named, walk->next_name + 1, walk->batch->sites.end);
    }
    for (; walk->next_use < uses->count && uses->items[walk->next_use].address <= site;
         walk->next_use++)
        walk->claimed_until =
            MAX(walk->claimed_until, uses->items[walk->next_use].address
                                         + uses->items[walk->next_use].own_count * UINT64_C(4));
}

static uint64_t from_base(uint64_t base, uint64_t site, uint64_t distance)
{
    return base && base != site && site - base < MAX_TABLE_BYTES ? base + distance : 0;
}

/* Small numbers, read at the wrong alignment, seem to be large and round ones. A real address or
 * distance ends in two bytes of zeros or of ones once in 32,768 times. */
static bool is_shifted_number(uint64_t site, uint64_t word)
{
    return site % 4 && (uint16_t)(word + 1) <= 1;
}

static void read_every_way(const WordWalk *walk, uint64_t site, uint64_t word)
{
    Collector *collector = walk->collector;
    const Program *program = collector->program;
    const WordBatch *batch = walk->batch;
    bool is_relocated = batch->evidence == EVIDENCE_RELOCATED;
    uint64_t distance = (uint64_t)sign_extend(word, 32);
    uint64_t absolute = is_relocated ? 0 : word;
    bool is_fixed = program_is_fixed(program);
    /* The usual readings come first. The others are too often seen by chance to keep code in place:
     * from the end of the word, from a table that a biased name has cut in two, and from the start
     * of the file. They only keep a door from covering their target. */
    enum { USUAL_COUNT = 3 };
    const uint64_t readings[] = {site + distance,
                                 from_base(walk->base, site, distance),
                                 is_fixed ? absolute : 0,
                                 site + 4 + distance,
                                 from_base(walk->table, site, distance),
                                 program->image->loaded.start + absolute};
    bool leads_to_code = false;
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        if (is_near_code(program, readings[i])) {
            collect_possible_entry(collector, readings[i]);
            leads_to_code |= i < USUAL_COUNT;
        }
    }
    if (!leads_to_code)
        return;
    if (bitmap_has(&collector->shared->holds_code, site))
        return; /* it is known to be a pointer */
    if (!is_relocated && is_shifted_number(site, word))
        return;
    /* An unaligned reading that overlaps a known table or pointer is just a piece of that. */
    if (!is_relocated && site % 4
        && (site < walk->claimed_until
            || bitmap_next(&collector->shared->holds_code, site - 7, site + 4) < site + 4))
        return;
    bool is_entry = false;
    for (size_t i = 0; i < USUAL_COUNT; i++)
        is_entry |= program_function_starting_at(program, readings[i]) != NO_INDEX
                    && (is_relocated || site % 4 == 0
                        || fits_table_pattern(program, collector->shared,
                                              program->decoders[collector->worker->index], site,
                                              readings[i]))
                    && names_entry(collector, batch->holder, readings[i]);
    /* A run of equal numbers would seem to lead to a run of places. */
    bool is_repeated =
        !is_relocated && site >= batch->sites.start + 4 && word == word_at(batch, site - 4);
    if (is_entry || is_repeated || site < walk->claimed_until)
        return;
    /* In a section that is full of distances, only those in step with its start are sure. */
    Evidence evidence =
        is_relocated || (site - batch->section_start) % 4 == 0 ? batch->evidence : EVIDENCE_WEAK;
    for (size_t i = 0; i < USUAL_COUNT; i++)
        if (is_near_code(program, readings[i]))
            collect_label(collector, (LabelWord){readings[i], site, evidence, false});
}

static void scan_short_words(Collector *collector, const WordBatch *batch)
{
    const References *references = collector->shared;
    const TableUseVec *uses = &references->table_uses;
    uint64_t run_up = batch->sites.start - MIN(batch->sites.start, MAX_TABLE_BYTES);
    WordWalk walk = {collector, batch,
                     .next_name = bitmap_next(&references->named, MAX(run_up, batch->section_start),
                                              batch->sites.end),
                     .next_use = LOWER_BOUND(uses->items, uses->count, address, run_up)};
    if (batch->evidence == EVIDENCE_RELOCATED) {
        ReferenceVec relocated = references_within(&references->distances, batch->sites);
        VEC_EACH (distance, &relocated) {
            walk_to(&walk, distance->site);
            read_every_way(&walk, distance->site, word_at(batch, distance->site));
        }
        return;
    }
    for (uint64_t site = batch->sites.start;
         site < batch->sites.end && site + 4 <= batch->section_end; site++) {
        uint64_t word = word_at(batch, site);
        /* No reading of a larger word stays within the file, and most of text is such words. */
        uint64_t span = collector->program->image->loaded.end;
        if (word && (word <= span || (uint32_t)-word <= span)) {
            walk_to(&walk, site);
            read_every_way(&walk, site, word);
        }
    }
}

/* A word that equals an address of code is a pointer if it is a GOT slot, and may be elsewhere. */
static void scan_pointers(Collector *collector, const WordBatch *batch)
{
    const Program *program = collector->program;
    const References *shared = collector->shared;
    /* In a packed struct, a pointer to a function may lie anywhere. A relocation would show it. */
    uint64_t step = program->has_relocations ? 4 : 1;
    for (uint64_t site = align_up(batch->sites.start, step);
         site < batch->sites.end && site + 8 <= batch->section_end; site += step) {
        uint64_t word = load_le(batch->bytes + (site - batch->sites.start), 8);
        if (!program->has_relocations)
            collect_disguises(collector, word);
        if (site % 4) {
            names_entry(collector, HOLDER_DATA, word);
            continue;
        }
        if (!program->has_relocations && word >= program->image->loaded.start
            && word <= program->image->loaded.end)
            note_bound(collector, FORM_ABSOLUTE_64, site, word);
        if (!range_contains(program->image->loaded, word) || bitmap_has(&shared->holds_code, site)
            || linkage_relocation_at(&program->linkage, site))
            continue;
        if (linkage_is_slot(&program->linkage, site)) {
            collect_reference(collector, HOLDER_DATA, FORM_ABSOLUTE_64, site, word);
        } else if (names_entry(collector, batch->holder, word)) {
            bitmap_add(&shared->holds_code, site);
            bitmap_add(&shared->pointed_at, program_function_at(program, word));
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
                             whole.evidence,
                             whole.sites.start,
                             whole.sites.end});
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
    if (!section_is_loaded(section) || !section->bytes.size)
        return false;
    if (type == SHT_NOTE)
        return !is_toolchains_note(section);
    if (type != SHT_PROGBITS && type != SHT_INIT_ARRAY && type != SHT_FINI_ARRAY
        && type != SHT_PREINIT_ARRAY)
        return false; /* symbols, relocations and the like */
    return holder == HOLDER_DATA || holder == HOLDER_CUSTOM || holder == HOLDER_LOOKUP;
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
                                    .evidence = EVIDENCE_STRONG},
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

/* Assembly may keep a table between its functions, with no symbol to say that it is data. */
static void add_tables_in_code(WordScan *work, const Program *program, const References *references,
                               Arena *arena)
{
    uint64_t done_until = 0;
    VEC_EACH (use, &references->table_uses) {
        if (use->address < done_until || !range_contains(program->code, use->address)
            || program_marks_as_data(program, use->address))
            continue;
        Bytes words = image_bytes_from(program->image, use->address);
        const Section *section = image_section_at(program->image, use->address);
        uint64_t size = 0;
        while (size + 4 <= MIN(words.size, MAX_TABLE_BYTES) && load_le(words.data + size, 4)
               && is_near_code(program, use->address + distance_at(words.data + size)))
            size += 4;
        done_until = use->address + size;
        if (section && section_is_code(section))
            add_batches(
                work,
                (WordBatch){
                    {use->address, done_until}, words.data, HOLDER_DATA, .evidence = EVIDENCE_WEAK},
                arena);
    }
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
        add_batches(
            &work,
            (WordBatch){section_range(section), section->bytes.data, holder, .evidence = evidence},
            job->arena);
    }
    add_tables_in_code(&work, program, references, job->arena);
    /* Distances within one section have no relocations in any file. */
    VEC_EACH (data, &program->data_in_code)
        if (bitmap_next(&references->named, data->start, data->end) < data->end
            && image_bytes_from(image, data->start).size >= data->end - data->start)
            add_batches(&work,
                        (WordBatch){*data, image_bytes_from(image, data->start).data, HOLDER_DATA,
                                    .evidence = EVIDENCE_WEAK},
                        job->arena);
    run_batches(&work, program, references, collectors, job);
}
