#include "report/names.h"
#include "report/report.h"

#include <inttypes.h>

enum { MAX_LEFT_IN_SUMMARY = 10 };

static double share_of(const LayoutEffect *effect, uint64_t instructions)
{
    return effect->instructions ? (double)instructions / (double)effect->instructions : 0;
}

static void print_change(Buffer *out, const char *label, uint64_t before, uint64_t after,
                         bool has_unit)
{
    buffer_printf(out, "%s: ", label);
    if (has_unit)
        buffer_printf(out, "%" PRIu64 " -> %" PRIu64 " ", before, after);
    buffer_printf(out, has_unit ? "(%+.1f%%)\n" : "%+.1f%%, estimated from samples\n",
                  before ? 100 * ((double)after / (double)before - 1) : 0);
}

static void print_summary(const LayoutEffect *effect, Buffer *out, Arena *arena)
{
    const Footprint *before = &effect->before, *after = &effect->after;
    buffer_printf(out, "moved: %.1f%% of the profiled execution, in %zu blocks of %zu functions\n",
                  100 * share_of(effect, effect->moved_instructions), effect->moved_blocks,
                  effect->moved_functions);
    print_change(out, "taken branches", before->taken_branches, after->taken_branches,
                 !effect->is_inferred);
    print_change(out, "hot cache lines", before->hot_lines, after->hot_lines, true);
    print_change(out, "hot pages", before->hot_pages, after->hot_pages, true);

    for (size_t i = 0; i < MIN(effect->left.count, MAX_LEFT_IN_SUMMARY); i++) {
        const LeftFunction *left = &effect->left.items[i];
        buffer_printf(out, "left in place: %s (%.2f%%): %s\n",
                      readable_name(arena, left->function->name),
                      100 * share_of(effect, left->instructions), pin_reason(left->pin));
    }
    if (effect->left.count > MAX_LEFT_IN_SUMMARY)
        buffer_printf(out, "left in place: %zu colder functions, which --json lists\n",
                      effect->left.count - MAX_LEFT_IN_SUMMARY);
}

static void write_footprint(Json *json, const char *key, const Footprint *footprint)
{
    json_begin_object(json, key);
    json_count(json, "taken_branches", footprint->taken_branches);
    json_count(json, "hot_cache_lines", footprint->hot_lines);
    json_count(json, "hot_pages", footprint->hot_pages);
    json_end_object(json);
}

static void write_json(const LayoutEffect *effect, Json *json)
{
    json_begin_object(json, "effect");
    json_bool(json, "inferred", effect->is_inferred);
    json_number(json, "moved_share", share_of(effect, effect->moved_instructions));
    json_count(json, "moved_functions", effect->moved_functions);
    json_count(json, "moved_blocks", effect->moved_blocks);
    write_footprint(json, "before", &effect->before);
    write_footprint(json, "after", &effect->after);
    json_begin_array(json, "left_in_place");
    VEC_EACH (left, &effect->left) {
        json_begin_object(json, NULL);
        json_string(json, "name", left->function->name);
        json_address(json, "address", left->function->address);
        json_number(json, "share", share_of(effect, left->instructions));
        json_string(json, "reason", pin_name(left->pin));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void effect_report(const LayoutEffect *effect, Job *job)
{
    print_summary(effect, &job->summary, job->arena);
    write_json(effect, &job->json);
}

double effect_moved_share(const LayoutEffect *effect)
{
    return share_of(effect, effect->moved_instructions);
}
