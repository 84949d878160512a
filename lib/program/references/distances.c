/* A relative word in data counts from itself or from the start of its table, and its relocation
 * does not say which. */
#include "program/references/collector.h"
#include "support/parallel.h"

enum { BATCH_SIZE = 1 << 16 };

static bool is_inside_a_function(const Program *program, uint64_t address)
{
    uint32_t index = program_function_at(program, address);
    return index != NO_INDEX
           && (program->functions[index].address != address
               || program->functions[index].parent != NO_INDEX);
}

/* In a switch, a case that cannot happen may lead just past the function, to the next one. */
static bool is_switch(const Program *program, const Reference *run, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t target = reference_target(&run[i]) - (run[i].site - run->site);
        if (is_inside_a_function(program, target))
            return program_function_at(program, target - 1) != NO_INDEX
                   && (!i || is_inside_a_function(program, reference_target(run) - 1));
    }
    return false;
}

static bool counts_from_itself(const Program *program, const Reference *run, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (program_function_starting_at(program, reference_target(&run[i])) == NO_INDEX)
            return false;
    return true;
}

static void collect_run(Collector *collector, const Reference *run, size_t count)
{
    const Program *program = collector->program;
    bool is_named = bitmap_has(&collector->shared->named_data, run->site);
    bool from_start = is_named && !counts_from_itself(program, run, count);
    bool of_switch = from_start && is_switch(program, run, count);
    uint64_t last = 0;
    for (const Reference *word = run; word < run + count; word++) {
        uint64_t target = reference_target(word) - (from_start ? word->site - run->site : 0);
        if (target != last && (!of_switch || is_inside_a_function(program, target)))
            collect_reference(collector, HOLDER_DATA, FORM_FIXED, word->site, target);
        last = target;
    }
}

static bool continues_run(const References *references, size_t index)
{
    const Reference *word = &references->distances.items[index];
    return index && word->site == word[-1].site + 4
           && !bitmap_has(&references->named_data, word->site);
}

static void collect_batch(void *context, size_t index, Worker *worker)
{
    Collector *collector = (Collector *)context + index;
    const References *references = collector->shared;
    size_t count = references->distances.count;
    collector->worker = worker;
    for (size_t first = index * BATCH_SIZE; first < MIN((index + 1) * BATCH_SIZE, count); first++) {
        if (continues_run(references, first))
            continue;
        size_t end = first + 1;
        while (end < count && continues_run(references, end))
            end++;
        collect_run(collector, &references->distances.items[first], end - first);
        first = end - 1;
    }
}

void collect_distance_targets(const Program *program, const References *references,
                              CollectorVec *collectors, Job *job)
{
    size_t count = (references->distances.count + BATCH_SIZE - 1) / BATCH_SIZE;
    parallel_for(job, count, collect_batch,
                 collectors_add(collectors, count, program, references, job));
}
