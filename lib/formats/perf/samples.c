/* Counting one sample: its address, its call chain and its branch stack. */
#include "formats/perf/recording.h"
#include "support/reader.h"

#include <linux/perf_event.h>

enum { WORD = 8 };

/* Neighbouring addresses are mostly in one region. */
typedef struct {
    Recording *recording;
    Region region;
    Module *module;
} Locator;

static bool is_in_kernel(uint64_t address)
{
    return address >> 63;
}

void recording_see_module(Recording *recording, uint32_t index)
{
    Module *module = &recording->modules.items[index];
    const Selection *selection = &recording->selection;
    if (module->is_seen)
        return;
    module->is_seen = true;
    if (module->kind != MODULE_FILE)
        return;
    /* What perf lists for the path is of the file that replaced it. */
    if (!module->build_id.size && !module->is_deleted)
        module->build_id = recording_build_id(recording, module->path);
    module->is_wanted = selection->wants && selection->wants(selection->context, module, index);
}

/* Code that moved itself to huge pages before the recording began is anonymous memory, right after
 * the file that it came from. */
static void credit_copy(Recording *recording, Region *region)
{
    /* The file is mapped as only a few regions, so the search downwards is kept short. */
    enum { MOST_REGIONS = 16 };
    Region below = *region;
    for (unsigned i = 0; i < MOST_REGIONS && below.range.start; i++) {
        below = spaces_find(&recording->spaces, below.range.start - 1);
        Module *module = below.module == NO_INDEX ? NULL : &recording->modules.items[below.module];
        if (!module || module->kind != MODULE_FILE)
            continue;
        recording_see_module(recording, below.module);
        uint64_t offset = region->range.start + below.bias;
        if (module->is_wanted
            && recording->selection.finds_copy(recording->selection.context, below.module, &offset))
            *region = (Region){region->range, offset - region->range.start, below.module, false};
        return;
    }
}

static void find_region(Locator *locator, uint64_t address)
{
    const Range kernel = {UINT64_C(1) << 63, UINT64_MAX};
    Recording *recording = locator->recording;
    Region *region = &locator->region;
    if (is_in_kernel(address)) {
        *region = (Region){kernel, 0, MODULE_KERNEL, false};
    } else {
        *region = spaces_find(&recording->spaces, address);
        if (region->may_be_copy)
            credit_copy(recording, region);
        region->range.end = MIN(region->range.end, kernel.start);
        region->module = region->module == NO_INDEX ? MODULE_UNMAPPED : region->module;
    }
    locator->module = &recording->modules.items[region->module];
    recording_see_module(recording, region->module);
}

/* Also sets the locator's module. */
static inline uint64_t locate(Locator *locator, uint64_t address)
{
    if (!locator->module || !range_contains(locator->region.range, address))
        find_region(locator, address);
    uint64_t offset = address + locator->region.bias;
    if (!locator->module->is_wanted || offset >> OFFSET_BITS)
        return OUTSIDE;
    return (uint64_t)locator->region.module << OFFSET_BITS | offset;
}

static void count_pair(Recording *recording, Tally *tally, uint64_t from, uint64_t to)
{
    tally_add(tally, recording->arena, &(BranchTrace){.from = from, .to = to, .count = 1});
}

static void count_address(Locator *locator, uint16_t misc, uint64_t address)
{
    Recording *recording = locator->recording;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN) {
        bool is_guest_user = mode == PERF_RECORD_MISC_GUEST_USER;
        recording->modules.items[is_guest_user ? MODULE_UNMAPPED : MODULE_KERNEL].samples++;
        return;
    }
    uint64_t location = locate(locator, address);
    locator->module->samples++;
    if (location != OUTSIDE)
        count_pair(recording, &recording->hits, location, 0);
    else if (locator->module->kind == MODULE_ANONYMOUS)
        count_pair(recording, &recording->jit_hits, address, locator->region.module);
}

static void count_chain(Locator *locator, Bytes chain)
{
    Recording *recording = locator->recording;
    uint64_t callee = OUTSIDE;
    bool is_innermost = true;
    for (size_t at = 0; at < chain.size; at += WORD) {
        uint64_t address = load_le(chain.data + at, WORD);
        if (address == CHAIN_IS_DEFERRED)
            return;
        /* This skips the markers too. */
        if (is_in_kernel(address))
            continue;
        uint64_t location = locate(locator, address);
        if (location != OUTSIDE && callee != OUTSIDE)
            count_pair(recording, &recording->chain_calls, location, callee);
        /* A return address may be past the end of its function. */
        callee = location == OUTSIDE || is_innermost ? location : location - 1;
        is_innermost = false;
    }
}

static bool is_unused(const uint8_t *entry)
{
    return !load_le(entry, WORD) && !load_le(entry + WORD, WORD);
}

static void count_branches(Locator *locator, const PerfSample *sample)
{
    Recording *recording = locator->recording;
    uint64_t end = OUTSIDE;
    for (size_t at = 0; at < sample->branches.size; at += BRANCH_ENTRY_SIZE) {
        const uint8_t *entry = sample->branches.data + at;
        uint64_t from = load_le(entry, WORD);
        uint64_t to = load_le(entry + WORD, WORD);
        uint64_t flags = load_le(entry + BRANCH_ENTRY_SIZE - WORD, WORD);
        if ((flags & BRANCH_SPECULATION) == BRANCH_WRONG_PATH || is_unused(entry))
            continue;
        BranchTrace trace = {.end = end, .count = 1, .mispredicted = flags & BRANCH_MISPREDICTED};
        trace.from = locate(locator, from);
        locator->module->branches++;
        /* The kernel comes back to where it interrupted a run. */
        if (is_in_kernel(from) || is_in_kernel(to) || !to || recording->selection.ignore_branches)
            continue;
        trace.to = locate(locator, to);
        end = trace.from;
        if (flags & BRANCH_ABORTED)
            end = OUTSIDE;
        else if (sample->has_every_branch && (trace.from != OUTSIDE || trace.to != OUTSIDE))
            tally_add(&recording->traces, recording->arena, &trace);
        else if (trace.from != OUTSIDE && trace.to != OUTSIDE)
            count_pair(recording, &recording->stack_calls, trace.from, trace.to);
    }
}

/* A cookie, a count and the addresses. */
static void add_deferred_chain(Recording *recording, Bytes body, uint64_t sequence)
{
    uint32_t pid = events_record_pid(&recording->events, body);
    Reader reader = reader_of(body);
    read_le(&reader, WORD);
    uint64_t count = read_le(&reader, WORD);
    Bytes chain = read_bytes(&reader, MIN(count, body.size) * WORD);
    if (reader.failed || (recording->selection.pid && recording->selection.pid != pid))
        return;
    spaces_enter(&recording->spaces, pid,
                 (Moment){events_record_time(&recording->events, body), sequence});
    count_chain(&(Locator){.recording = recording}, chain);
}

void recording_add_sample(Recording *recording, const PerfRecord *record, uint64_t sequence)
{
    PerfSample sample;
    if (record->type == RECORD_DEFERRED_CHAIN) {
        add_deferred_chain(recording, record->body, sequence);
        return;
    }
    recording->samples++;
    if (!events_parse_sample(&recording->events, record->body, &sample)) {
        recording->invalid_samples++;
        return;
    }
    for (size_t at = 0; at < sample.branches.size; at += BRANCH_ENTRY_SIZE)
        recording->branches += !is_unused(sample.branches.data + at);
    if (recording->selection.pid && recording->selection.pid != sample.pid) {
        recording->other_process_samples++;
        return;
    }
    spaces_enter(&recording->spaces, sample.pid, (Moment){sample.time, sequence});
    Locator locator = {.recording = recording};
    if (sample.has_ip)
        count_address(&locator, record->misc, sample.ip);
    else
        recording->modules.items[MODULE_UNMAPPED].samples++;
    count_chain(&locator, sample.chain);
    count_branches(&locator, &sample);
}
