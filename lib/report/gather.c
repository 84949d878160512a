#include "report/names.h"
#include "report/report.h"
#include "support/parallel.h"
#include "support/sort.h"

void hot_function_describe(const Program *program, HotFunction *function, Arena *arena)
{
    const Body *body = function->body;
    const Function *functions = program->functions;
    function->name = readable_name(arena, functions[body->function].name);
    function->places = ARENA_NEW(arena, uint64_t, body->block_count);
    for (uint32_t part = body->function; part != NO_INDEX; part = functions[part].next_part)
        function->size += functions[part].size;
    for (uint32_t i = 0; i < body->block_count; i++)
        function->hot_size += function->counts->blocks[i] ? body->blocks[i].size : 0;
}

static void describe(void *context, size_t index, Worker *worker)
{
    const Report *report = context;
    hot_function_describe(report->program, &report->functions.items[index], &worker->arena);
}

static void place_blocks(Report *report, const Plan *plan, Arena *arena)
{
    uint64_t **places = ARENA_NEW(arena, uint64_t *, report->program->function_count);
    VEC_EACH (function, &report->functions)
        places[function->body->function] = function->places;
    VEC_EACH (placed, &plan->blocks) {
        uint64_t *of_body = places[placed->body->function];
        if (of_body && !(placed->flags & PLACE_DUPLICATE))
            of_body[placed->block] = report->new_size + 1;
        report->new_size += placed->body->blocks[placed->block].size;
    }
}

void report_gather(const Program *program, const Bodies *bodies, const Counts *counts,
                   const Plan *plan, Report *report, Job *job)
{
    *report = (Report){.program = program, .is_inferred = counts->is_inferred};
    for (size_t i = 0; i < bodies->all.count; i++) {
        const BodyCounts *ran = &counts->of_body[i];
        if (ran->instructions || ran->entries)
            VEC_PUSH(job->arena, &report->functions,
                     (HotFunction){~ran->instructions, bodies->all.items[i], .counts = ran});
        report->instructions += (double)ran->instructions;
    }
    SORT_BY(job->arena, report->functions.items, report->functions.count, coldness);
    parallel_for(job, report->functions.count, describe, report);
    place_blocks(report, plan, job->arena);
}
