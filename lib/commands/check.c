#include "rivet/check.h"

#include "commands/steps.h"
#include "program/functions/runtimes.h"
#include "program/references.h"
#include "support/parallel.h"

#include <inttypes.h>

/* Keeps the summary of a large file readable. */
enum { MOST_LINES_OF_A_KIND = 20 };

typedef struct {
    const Program *program;
    uint8_t *pins; /* by function */
} CheckSurvey;

static void survey_function(void *context, size_t index, Worker *worker)
{
    const CheckSurvey *survey = context;
    const Function *function = &survey->program->functions[index];
    if (function->parent == NO_INDEX && function->pin != PIN_STUB)
        survey->pins[index] =
            (uint8_t)body_lift(survey->program, (uint32_t)index, &worker->scratch, worker)->pin;
}

static void list_classes(const RelocationTally *tally, Job *job)
{
    uint64_t total = 0;
    for (RelocationClass class = 0; class < CLASS_COUNT; class ++)
        total += tally->by_class[class];
    buffer_printf(&job->summary, "relocations: %" PRIu64 "\n", total);
    json_begin_object(&job->json, "relocations");
    json_count(&job->json, "total", total);
    for (RelocationClass class = 0; class < CLASS_COUNT; class ++) {
        json_count(&job->json, relocation_class_name(class), tally->by_class[class]);
        if (tally->by_class[class] || class == CLASS_UNEXPLAINED)
            buffer_printf(&job->summary, "%12" PRIu64 "  %-16s %s\n", tally->by_class[class],
                          relocation_class_name(class), relocation_class_description(class));
    }
    json_end_object(&job->json);
}

static void list_unexplained(const Program *program, const RelocationTally *tally, Job *job)
{
    json_begin_array(&job->json, "unexplained_relocations");
    VEC_EACH (item, &tally->unexplained) {
        buffer_printf(&job->summary, "unexplained: %s\n",
                      unexplained_describe(program, item, job->arena));
        json_begin_object(&job->json, NULL);
        json_string(&job->json, "section", item->section->name);
        json_address(&job->json, "offset", item->rela->r_offset - item->section->header->sh_addr);
        json_address(&job->json, "address", item->rela->r_offset);
        json_string(&job->json, "type", unexplained_type(program, item, job->arena));
        json_string(&job->json, "symbol", unexplained_symbol(program, item));
        json_address(&job->json, "expected", item->expected);
        json_address(&job->json, "found", item->found);
        json_end_object(&job->json);
    }
    json_end_array(&job->json);
}

static void list_pinned(const Program *program, const uint8_t *pins, size_t counts[PIN_COUNT],
                        Job *job)
{
    size_t functions = 0;
    for (size_t i = 0; i < program->function_count; i++) {
        functions +=
            program->functions[i].parent == NO_INDEX && program->functions[i].pin != PIN_STUB;
        counts[pins[i]]++;
    }
    buffer_printf(&job->summary, "functions: %zu, of which %zu must stay in place\n", functions,
                  program->function_count - counts[PIN_NONE]);
    json_count(&job->json, "functions", functions);
    json_begin_array(&job->json, "pinned");
    for (Pin pin = PIN_NONE + 1; pin < PIN_COUNT; pin++) {
        size_t listed = 0;
        for (size_t i = 0; counts[pin] && i < program->function_count; i++) {
            const Function *function = &program->functions[i];
            if (pins[i] != pin)
                continue;
            if (listed++ < MOST_LINES_OF_A_KIND)
                buffer_printf(&job->summary, "  %s: %s\n", printable(job->arena, function->name),
                              pin_reason(pin));
            json_begin_object(&job->json, NULL);
            json_string(&job->json, "name", function->name);
            json_address(&job->json, "address", function->address);
            json_string(&job->json, "reason", pin_name(pin));
            json_end_object(&job->json);
        }
        if (listed > MOST_LINES_OF_A_KIND)
            buffer_printf(&job->summary, "  and %zu more for that reason, which --json lists\n",
                          listed - MOST_LINES_OF_A_KIND);
    }
    json_end_array(&job->json);
}

static void list_advice(const Program *program, const size_t counts[PIN_COUNT], Job *job)
{
    const struct {
        bool applies;
        const char *text;
    } advice[] = {
        {program->has_foreign_relocations,
         "keep the static relocations as RELA, since rivet cannot read the form that they have"},
        {!program->has_relocations && !program->has_foreign_relocations,
         "link with -Wl,--emit-relocs, so that more vtables and switch tables "
         "can lead straight to new code"},
        {program->symbols == &program->image->dynsym,
         "give --debug-file, or strip after optimising, for the names of functions that are not "
         "exported"},
        {!program->image->build_id.size,
         "link with -Wl,--build-id, so that recordings are matched to this build and no other"},
        {counts[PIN_UNEXPLAINED_RELOCATION] && linker_misplaces_relocations(program->image),
         "link with ld or lld: gold writes some relocations of AArch64 code at the wrong offsets"},
        {counts[PIN_TEXT_RELOCATION],
         "compile with -fPIC, so that the loader has no code to patch"},
        {counts[PIN_OVERLAP], "correct the .size directives of the functions that overlap"},
        {counts[PIN_UNDECODABLE], "move data that is inside functions to .rodata"},
        {counts[PIN_SIDE_TABLE],
         "if hot functions are named by a side table, see whether the build needs it: tracing "
         "sleds can often go, a garbage collector's frame tables cannot"},
    };
    size_t given = 0;
    json_begin_array(&job->json, "advice");
    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        if (advice[i].applies) {
            buffer_printf(&job->summary, "%s  %s\n", given++ ? "" : "to change in the build:\n",
                          advice[i].text);
            json_string(&job->json, NULL, advice[i].text);
        }
    }
    json_end_array(&job->json);
    if (!given)
        buffer_puts(&job->summary, "nothing to change in the build\n");
}

static bool check(Job *job, const void *given)
{
    RivetCheckOptions options;
    if (!job_read_options(job, given, &options, sizeof options))
        return false;
    const Program *program = rewrite_read(options.input, options.debug_file, job);
    RelocationTally tally = {0};
    Output output;
    if (!program)
        return false;
    rewrite_begin_output(program, (OutputRequest){0}, &output, job);
    relocation_tally_add(&tally, &program->references->tally, job->arena);
    if (!references_check_unloaded(program, &tally, job))
        return false;

    job_step(job, "decode");
    CheckSurvey survey = {program, ARENA_NEW(job->arena, uint8_t, program->function_count)};
    parallel_for(job, program->function_count, survey_function, &survey);

    size_t counts[PIN_COUNT] = {0};
    json_string(&job->json, "input", options.input);
    json_string(&job->json, "architecture", program->isa->name);
    json_bool(&job->json, "has_relocations", program->has_relocations);
    list_classes(&tally, job);
    list_unexplained(program, &tally, job);
    list_pinned(program, survey.pins, counts, job);
    list_advice(program, counts, job);
    return !tally.unexplained.count || linker_misplaces_relocations(program->image)
           || job_fail(job,
                       "%s has %" PRIu64 " unexplained relocations, the first at %s\n"
                       "link it again if it was changed after linking; `rivet optimize` leaves the "
                       "code that they touch in place",
                       options.input, tally.by_class[CLASS_UNEXPLAINED],
                       unexplained_describe(program, tally.unexplained.items, job->arena));
}

RivetResult *rivet_check(const RivetCheckOptions *options, const RivetSettings *settings)
{
    return job_run(settings, check, options);
}
