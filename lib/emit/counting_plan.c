#include "emit/counter_record.h"
#include "emit/counting.h"
#include "profile/names.h"
#include "support/parallel.h"

typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Names *names;
    FlagPassing *passing;
    Counting *counting;
    uint32_t *chunk_of; /* by function index, or NO_INDEX */
} Planner;

static void plan_function(void *context, size_t index, Worker *worker)
{
    const Planner *planner = context;
    uint32_t function = (uint32_t)index, chunk = planner->chunk_of[index];
    Counting *counting = planner->counting;
    CountedFunction *counted = &counting->functions[index];
    CounterGraph graph = {.program = planner->program,
                          .bodies = planner->bodies,
                          .body = planner->bodies->of_function[index],
                          .passing = planner->passing};
    if (chunk != NO_INDEX) {
        counter_graph_build(&graph, &worker->scratch);
        counter_graph_place(&graph, &worker->scratch);
        counting->assembly.chunks[chunk] = counter_code_make(&graph, &counting->probes, worker);
        VEC_EACH (node, &graph.nodes)
            if (node->is_redirected)
                VEC_PUSH(&worker->arena, &counted->redirected, node->first->address);
    }
    const char *name = names_of_function(planner->names, function, &worker->scratch);
    counted->record = counter_record_make(planner->program, function, name,
                                          chunk == NO_INDEX ? NULL : &graph, worker);
}

static void renumber_function(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const Planner *planner = context;
    const FunctionRecord *record = planner->counting->functions[index].record;
    if (planner->chunk_of[index] != NO_INDEX)
        counter_code_renumber(&planner->counting->assembly.chunks[planner->chunk_of[index]],
                              record->counters, record->first_site);
}

void counting_plan(const Program *program, const Bodies *bodies, bool is_atomic, Counting *counting,
                   Job *job)
{
    job_step(job, "place counters");
    size_t count = program->function_count;
    *counting = (Counting){.functions = ARENA_NEW(job->arena, CountedFunction, count)};
    probes_init(&counting->probes, program->isa, is_atomic);
    Planner planner = {.program = program,
                       .bodies = bodies,
                       .names = names_create(program, job),
                       .passing = flag_passing_find(program, bodies, job),
                       .counting = counting,
                       .chunk_of = ARENA_NEW(job->arena, uint32_t, count)};
    Assembly *assembly = &counting->assembly;
    for (size_t i = 0; i < count; i++) {
        const Body *body = bodies->of_function[i];
        bool has_chunk = body_is_counted(body) && body->function == i;
        planner.chunk_of[i] = has_chunk ? (uint32_t)assembly->chunk_count++ : NO_INDEX;
    }
    assembly->chunks = ARENA_NEW(job->arena, Chunk, assembly->chunk_count);
    parallel_for(job, count, plan_function, &planner);

    for (size_t i = 0; i < count; i++) {
        FunctionRecord *record = counting->functions[i].record;
        /* An index, until the part has been laid out. */
        record->counters = (uint32_t)counting->counter_count;
        record->first_site = (uint32_t)counting->site_count + 1;
        counting->counter_count += record->counter_count;
        counting->site_count += record->site_count;
        counting->record_bytes += record->size;
        /* An address may be seen in its old form and its new. */
        counting->possible_pairs += 2 * (uint64_t)record->site_count * (count + record->home_count);
    }
    parallel_for(job, count, renumber_function, &planner);
}
