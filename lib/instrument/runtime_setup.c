/* The sections that an instrumented binary has besides its new code. */
#include "formats/counter_file.h"
#include "instrument/instrumentation.h"
#include "runtime/sandbox_signs.h"
#include "support/hash.h"
#include "support/sort.h"

#define COUNTERS_SECTION ".bss.rivet"

/* Probes reach their data with a signed 32-bit distance. */
#define MAX_SPAN (UINT64_C(1) << 31)

static uint64_t take(uint64_t *used, uint64_t size, uint64_t alignment)
{
    uint64_t offset = align_up(*used, alignment);
    *used = offset + size;
    return offset;
}

static bool fail_too_large(const Program *program, Job *job)
{
    return job_fail(job,
                    "%s would span 2 GiB or more with its counters\n"
                    "count fewer functions with --only, or profile it with perf",
                    program->image->path);
}

/* Returns the counters' offset in the shard. */
static uint64_t lay_out_shard(const Program *program, const Instrumentation *instrumentation,
                              RuntimeConfig *config, uint64_t *size)
{
    /* The runtime cannot grow a shard, so there is room to spare: for several targets of each
     * indirect call, and for the extra copies of a record that threads make when they race. */
    enum { PAIRS_FOR_A_SITE = 8, SPARE_PAIRS = 1 << 16, SPARE_COPIES = 16, MOST_SPARE = 1 << 22 };
    uint64_t functions = program->function_count;
    uint64_t pairs =
        MIN(instrumentation->possible_pairs,
            PAIRS_FOR_A_SITE * instrumentation->site_count + 2 * functions + SPARE_PAIRS);
    uint64_t room = instrumentation->record_bytes
                    + MIN(SPARE_COPIES * instrumentation->record_bytes, MOST_SPARE);
    CounterShard *shard = &config->shard;
    *size = sizeof *shard;
    shard->is_working = true;
    shard->place_count = (uint32_t)functions;
    shard->places = (uint32_t)take(size, functions * sizeof(uint32_t), sizeof(uint32_t));
    uint64_t counters =
        take(size, instrumentation->counter_count * sizeof(uint64_t), sizeof(uint64_t));
    shard->pair_capacity = (uint32_t)pairs;
    shard->pairs = (uint32_t)take(size, pairs * sizeof(CounterPair), sizeof(CounterPair));
    config->record_capacity = (uint32_t)room;
    config->record_room = (uint32_t)take(size, room, sizeof(uint64_t));
    for (config->index_mask = 63; config->index_mask < pairs + pairs / 2 && *size < MAX_SPAN;)
        config->index_mask = 2 * config->index_mask + 1;
    config->index = (int64_t)take(size, (config->index_mask + UINT64_C(1)) * 4, 4);
    shard->size = (uint32_t)take(size, 0, config->page_size);
    return counters;
}

/* Sets the members of `config` that say where its memory is, as offsets. Returns its size. */
static uint64_t lay_out_memory(uint64_t functions, uint64_t shard_size, RuntimeConfig *config)
{
    uint64_t size = 0, page = config->page_size;
    config->state = (int64_t)take(&size, RUNTIME_STATE_SIZE, page);
    config->ever_entered = (int64_t)take(&size, align_up(functions, 64) / 8, sizeof(uint64_t));
    config->process = (int64_t)take(&size, RUNTIME_PROCESS_SIZE, page);
    config->entered = (int64_t)take(&size, functions, 1);
    config->working_shard = (int64_t)take(&size, shard_size, page);
    config->index += config->working_shard;
    config->wiped_size = (uint64_t)(config->working_shard - config->process);
    return size;
}

/* Counted code reports its system calls. This looks at all the rest. */
static bool hides_system_calls(const Program *program, const Instrumentation *instrumentation)
{
    unsigned signs = 0;
    uint64_t start = program->code.start;
    for (size_t i = 0; i <= program->function_count; i++) {
        bool is_end = i == program->function_count;
        if (!is_end && !instrumentation->functions[i].is_counted)
            continue;
        Range counted = is_end ? (Range){program->code.end, program->code.end}
                               : function_range(&program->functions[i]);
        Bytes bytes = image_bytes_from(program->image, start);
        signs |= program->isa->counting->sandbox_signs(bytes.data,
                                                       MIN(bytes.size, counted.start - start));
        start = counted.end;
    }
    return signs == SIGNS_OF_SANDBOX;
}

bool instrumentation_add_runtime(Program *program, Instrumentation *instrumentation, Output *output,
                                 Job *job)
{
    RuntimeConfig config = {.page_size = program->isa->page_size,
                            .is_atomic = instrumentation->probes.is_atomic,
                            .is_program = image_is_program(program->image),
                            .trusted_filters = instrumentation->trusted_filters,
                            .ticket = instrumentation->ticket,
                            .hides_system_calls = hides_system_calls(program, instrumentation)};
    uint64_t shard_size, counters = lay_out_shard(program, instrumentation, &config, &shard_size);
    uint64_t size = lay_out_memory(program->function_count, shard_size, &config);
    if (size >= MAX_SPAN || program->function_count > MAX_COUNTED_FUNCTIONS)
        return fail_too_large(program, job);
    uint64_t memory = output_add_section(output, (NewSection){.name = COUNTERS_SECTION,
                                                              .area = AREA_ZEROED,
                                                              .type = SHT_NOBITS,
                                                              .alignment = config.page_size,
                                                              .zeroed_size = size});
    Runtime *runtime = &instrumentation->runtime;
    if (!runtime_add(program->isa, RUNTIME_COUNTING, output, runtime, job)
        || !runtime_add_frames(runtime, &program->frames, job))
        return false;

    Probes *probes = &instrumentation->probes;
    probes->counters = memory + (uint64_t)config.working_shard + counters;
    probes->entered = memory + (uint64_t)config.entered;
    probes->routines[PROBE_ENTER] = runtime_symbol(runtime, "rivet_enter");
    probes->routines[PROBE_TRANSFER] = runtime_symbol(runtime, "rivet_transfer");
    probes->routines[PROBE_DISPATCH] = runtime_symbol(runtime, "rivet_dispatch");
    for (size_t i = 0; i < program->function_count; i++) {
        FunctionRecord *record = instrumentation->functions[i].record;
        record->counters = (uint32_t)(counters + record->counters * sizeof(uint64_t));
    }
    int64_t *const places[] = {&config.state,   &config.ever_entered, &config.process,
                               &config.entered, &config.index,        &config.working_shard};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        *places[i] += (int64_t)(memory - runtime->address);
    *(RuntimeConfig *)runtime->config = config;
    return true;
}

static void put_entry(Buffer *out, uint64_t address, uint64_t value)
{
    AddressEntry entry = {(uint32_t)address, (uint32_t)value};
    buffer_append(out, &entry, sizeof entry);
}

static uint32_t put_redirects(const Program *program, const Instrumentation *instrumentation,
                              const Code *code, Buffer *out)
{
    uint64_t base = program->image->loaded.start;
    AddressVec all = {0};
    for (size_t i = 0; i < program->function_count; i++) {
        const AddressVec *own = &instrumentation->functions[i].redirected;
        VEC_APPEND(out->arena, &all, own->items, own->count);
    }
    sort_by_key(out->arena, all.items, all.count, sizeof *all.items, 0);
    VEC_EACH (address, &all)
        put_entry(out, *address - base,
                  code_forward(code, *address) - instrumentation->probes.snippets[PROBE_RESUME].size
                      - base);
    return (uint32_t)all.count;
}

static void put_records(const Program *program, const Instrumentation *instrumentation,
                        const Code *code, Buffer *out)
{
    uint64_t base = program->image->loaded.start;
    uint8_t *next = buffer_extend(out, instrumentation->record_bytes);
    for (size_t i = 0; i < program->function_count; i++) {
        FunctionRecord *record = instrumentation->functions[i].record;
        uint32_t *arrivals = (uint32_t *)record_arrivals(record);
        for (uint32_t j = 0; j < record->arrival_count; j++)
            arrivals[j] = (uint32_t)(code_forward(code, base + arrivals[j]) - base);
        memcpy(next, record, record->size);
        next += record->size;
    }
}

static void add_records(const Program *program, const Instrumentation *instrumentation,
                        const Code *code, const char *path, Output *output)
{
    RuntimeConfig *config = instrumentation->runtime.config;
    Buffer out = {.arena = output->arena};
    int64_t start = (int64_t)(output_next_address(output, AREA_READ_ONLY, sizeof(uint64_t))
                              - instrumentation->runtime.address);
    config->path = start;
    buffer_append(&out, path, strlen(path) + 1);
    buffer_align(&out, sizeof(uint64_t), 0);
    config->functions = start + (int64_t)out.size;
    for (size_t i = 0, offset = 0; i < program->function_count; i++) {
        put_entry(&out, instrumentation->functions[i].record->address, offset);
        offset += instrumentation->functions[i].record->size;
    }
    config->redirects = start + (int64_t)out.size;
    config->redirect_count = put_redirects(program, instrumentation, code, &out);
    config->records = start + (int64_t)out.size;
    put_records(program, instrumentation, code, &out);

    CountedBinary *binary = &config->shard.binary;
    *binary = counted_binary_of(program);
    binary->layout =
        hash_bytes(out.data + out.size - instrumentation->record_bytes,
                   instrumentation->record_bytes, hash_bytes(binary, sizeof *binary, 0));
    output_add_section(output, (NewSection){.name = RECORDS_SECTION,
                                            .area = AREA_READ_ONLY,
                                            .type = SHT_PROGBITS,
                                            .alignment = sizeof(uint64_t),
                                            .bytes = buffer_bytes(&out)});
}

/* Returns where the entry led, as RuntimeConfig has it. */
static int64_t hook(const Image *image, int64_t tag, const char *routine, const Runtime *runtime,
                    Output *output)
{
    const Elf64_Dyn *entry = image_dynamic_entry(image, tag);
    if (!entry)
        return 0;
    uint64_t old = output_replace_dynamic(output, entry, runtime_symbol(runtime, routine));
    return (int64_t)(old - runtime->address);
}

/* The function that finds the environment on the stack, as the kernel left it; or NO_INDEX. A
 * shared object's entry point may be any function, and without a door some instructions run first.
 */
static uint32_t entry_function(const Program *program, const Instrumentation *instrumentation)
{
    uint32_t entry = program_function_starting_at(program, program->image->header->e_entry);
    if (entry == NO_INDEX || !image_is_program(program->image))
        return NO_INDEX;
    return instrumentation->functions[entry].has_entry_door ? entry : NO_INDEX;
}

bool instrumentation_finish(const Program *program, Instrumentation *instrumentation,
                            const Code *code, const char *path, Output *output, Job *job)
{
    job_step(job, "describe counters");
    const Runtime *runtime = &instrumentation->runtime;
    uint64_t base = program->image->loaded.start, span = code->address + code->bytes.size - base;
    if (span >= MAX_SPAN)
        return fail_too_large(program, job);
    RuntimeConfig *config = runtime->config;
    config->image = (int64_t)(base - runtime->address);
    config->image_size = (uint32_t)span;
    config->entry_function = entry_function(program, instrumentation);
    add_records(program, instrumentation, code, path, output);
    /* The loader calls DT_INIT before the constructors, and DT_FINI last, at exit and at dlclose.
     */
    config->initializer = hook(program->image, DT_INIT, "on_initialize", runtime, output);
    config->finalizer = hook(program->image, DT_FINI, "on_finalize", runtime, output);
    return true;
}
