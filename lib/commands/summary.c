#include "commands/summary.h"

#include "program/addresses.h"
#include "report/effect.h"
#include "support/task.h"

static void count_shortcuts(const Bodies *bodies, const Plan *plan, Job *job)
{
    static const char *const names[] = {[SHORTCUT_SLOT] = "skipped_stubs",
                                        [SHORTCUT_BIND] = "bound_calls",
                                        [SHORTCUT_INLINE] = "inlined_calls",
                                        [SHORTCUT_OWN_TABLE] = "own_table_loads"};
    size_t counts[COUNT_OF(names)] = {0};
    for (size_t i = 0; plan->shortcuts && i < bodies->all.count; i++)
        VEC_EACH (shortcut, &plan->shortcuts[bodies->all.items[i]->function])
            counts[shortcut->kind]++;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_count(&job->json, names[i], counts[i]);
    json_number(&job->json, "added_instruction_share", plan->added_share);
    json_count(&job->json, "folded_functions", plan->folds.count);
}

/* Counts, by reason, the copied functions that keep an address which is taken or exported. */
static void count_kept_addresses(const Program *program, const Bodies *bodies, const Code *code,
                                 Job *job)
{
    size_t counts[KEEP_COUNT] = {0};
    for (size_t i = 0; i < program->function_count; i++) {
        const Function *function = &program->functions[i];
        if (!code->new_entries[i].value)
            continue; /* it has no copy */
        if (code->address_moves[i])
            continue;
        if (!function->is_address_taken && !function->is_exported)
            continue;
        Keep keep = address_kept(program, bodies->of_function[i], function);
        counts[keep ? keep : KEEP_FIXED_POINTER]++;
    }
    json_begin_object(&job->json, "kept_addresses");
    for (Keep keep = 0; keep < KEEP_COUNT; keep++)
        if (counts[keep])
            json_count(&job->json, keep_name(keep), counts[keep]);
    json_end_object(&job->json);
}

struct Summary {
    const Program *program;
    Choice choice;
    AddressMap map;
    LayoutEffect effect;
    Task *task; /* NULL without a profile */
};

static void measure(void *context, Arena *arena)
{
    Summary *own = context;
    effect_measure(own->program, &own->choice.bodies, &own->choice.counts, &own->choice.plan,
                   &own->map, &own->effect, arena);
}

Summary *summary_start(const Program *program, const Choice *choice, const Code *code, Job *job)
{
    Summary *summary = ARENA_NEW(job->arena, Summary, 1);
    *summary = (Summary){program, *choice, .map = code->map};
    if (choice->counts.of_body)
        summary->task = task_start(job, measure, summary);
    return summary;
}

OptimizeFigures summary_finish(Summary *summary, const RivetOptimizeOptions *options,
                               const Code *code, Job *job)
{
    const Program *program = summary->program;
    size_t moved = 0;
    size_t addresses = 0;
    for (size_t i = 0; i < program->function_count; i++) {
        moved += code->new_entries[i].value != 0;
        addresses += code->address_moves[i];
    }
    if (summary->task) {
        task_finish(summary->task, job);
        time_effect_measure(program, &summary->choice.bodies, &summary->choice.plan,
                            &summary->effect.time, job);
        effect_report(&summary->effect, job);
    }
    buffer_printf(&job->summary, "wrote %s: %zu bytes of new code for %zu of %zu functions\n",
                  printable(job->arena, options->output), code->bytes.size, moved,
                  program->function_count);
    json_string(&job->json, "input", options->input);
    json_string(&job->json, "output", options->output);
    json_count(&job->json, "new_code_bytes", code->bytes.size);
    json_count(&job->json, "functions", program->function_count);
    json_count(&job->json, "copied_functions", moved);
    json_count(&job->json, "moved_addresses", addresses);
    count_kept_addresses(program, &summary->choice.bodies, code, job);
    count_shortcuts(&summary->choice.bodies, &summary->choice.plan, job);
    const LayoutEffect *effect = &summary->effect;
    return (OptimizeFigures){effect_moved_figures(effect, job->arena),
                             (double)effect->after.hot_pages
                                 / (double)MAX(effect->before.hot_pages, 1),
                             moved, code->bytes.size, summary->choice.profile_match};
}
