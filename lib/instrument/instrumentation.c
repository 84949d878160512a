#include "instrument/instrumentation.h"
#include "emit/entry_doors.h"
#include "instrument/counter_record.h"
#include "profile/names.h"
#include "support/parallel.h"

typedef struct {
    const Program *program;
    const Bodies *bodies;
    const Names *names;
    FlagPassing *passing;
    EntryDoors entry_doors;
    Instrumentation *instrumentation;
    uint32_t *cluster_of; /* by function index, or NO_INDEX */
} CounterPlanner;

static void plan_function(void *context, size_t index, Worker *worker)
{
    const CounterPlanner *planner = context;
    uint32_t function = (uint32_t)index, cluster = planner->cluster_of[index];
    Instrumentation *instrumentation = planner->instrumentation;
    CountedFunction *counted = &instrumentation->functions[index];
    CounterGraph graph = {.program = planner->program,
                          .bodies = planner->bodies,
                          .body = planner->bodies->of_function[index],
                          .passing = planner->passing};
    counted->is_counted = body_is_counted(graph.body);
    if (cluster != NO_INDEX) {
        graph.has_entry_door =
            entry_door_cover(&planner->entry_doors, graph.body, NULL, worker).end;
        counted->has_entry_door = graph.has_entry_door;
        counter_graph_build(&graph, &worker->scratch);
        counter_graph_place(&graph, &worker->scratch);
        instrumentation->assembly.clusters[cluster] =
            counter_code_make(&graph, &instrumentation->probes, worker);
        VEC_EACH (node, &graph.nodes)
            if (node->is_redirected)
                VEC_PUSH(&worker->arena, &counted->redirected, node->first->address);
    }
    const char *name = names_of_function(planner->names, function, &worker->scratch);
    counted->record = counter_record_make(planner->program, function, name,
                                          cluster == NO_INDEX ? NULL : &graph, worker);
}

static void renumber_function(void *context, size_t index, Worker *worker)
{
    (void)worker;
    const CounterPlanner *planner = context;
    const FunctionRecord *record = planner->instrumentation->functions[index].record;
    if (planner->cluster_of[index] != NO_INDEX)
        counter_code_renumber(
            &planner->instrumentation->assembly.clusters[planner->cluster_of[index]],
            record->counters, record->first_site);
}

void instrumentation_plan(const Program *program, const Bodies *bodies, bool is_atomic,
                          Instrumentation *instrumentation, Job *job)
{
    job_step(job, "place counters");
    size_t count = program->function_count;
    *instrumentation =
        (Instrumentation){.functions = ARENA_NEW(job->arena, CountedFunction, count)};
    probes_init(&instrumentation->probes, program->isa, is_atomic);
    CounterPlanner planner = {.program = program,
                              .bodies = bodies,
                              .names = names_create(program, job),
                              .passing = flag_passing_find(program, bodies, job),
                              .entry_doors = entry_doors_prepare(program, bodies, job),
                              .instrumentation = instrumentation,
                              .cluster_of = ARENA_NEW(job->arena, uint32_t, count)};
    Assembly *assembly = &instrumentation->assembly;
    assembly->copies_whole_bodies = true;
    assembly->call_slot_size = program->isa->door_size;
    for (size_t i = 0; i < count; i++) {
        const Body *body = bodies->of_function[i];
        bool has_cluster = body_is_counted(body) && body->function == i;
        planner.cluster_of[i] = has_cluster ? (uint32_t)assembly->cluster_count++ : NO_INDEX;
    }
    assembly->clusters = ARENA_NEW(job->arena, Cluster, assembly->cluster_count);
    parallel_for(job, count, plan_function, &planner);

    for (size_t i = 0; i < count; i++) {
        FunctionRecord *record = instrumentation->functions[i].record;
        /* An index, until the shard has been laid out. */
        record->counters = (uint32_t)instrumentation->counter_count;
        record->first_site = (uint32_t)instrumentation->site_count + 1;
        instrumentation->counter_count += record->counter_count;
        instrumentation->site_count += record->site_count;
        instrumentation->record_bytes += record->size;
        /* An address may be seen in its old form and its new. */
        instrumentation->possible_pairs +=
            2 * (uint64_t)record->site_count * (count + record->arrival_count);
    }
    parallel_for(job, count, renumber_function, &planner);
}
