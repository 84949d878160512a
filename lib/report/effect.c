#include "report/effect.h"

#include "report/names.h"

#include <inttypes.h>
#include <stdio.h>

/* Keeps the summary on one screen. */
enum { MAX_LEFT_IN_SUMMARY = 10 };

typedef struct {
    const Function *function;
    const char *reason, *phrase;
    double share;
} LeftShare;

/* Of the file's time, if that is known, and otherwise of the instructions that the profile has. */
typedef struct {
    const char *why_not_of_time; /* NULL if they are */
    double moved, undescribed;
    VEC(LeftShare) left;
} Shares;

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static const char *why_not_of_time(const Ticks *ticks)
{
    if (ticks->why_unusable)
        return ticks->why_unusable;
    return ticks->own < FEWEST_TICKS ? "too few samples of time fell in this file" : NULL;
}

static Shares shares_of(const LayoutEffect *effect, Arena *arena)
{
    const Ticks *ticks = &effect->time.ticks;
    Shares shares = {.why_not_of_time = why_not_of_time(ticks)};
    if (shares.why_not_of_time) {
        shares.moved = ratio(effect->moved_instructions, effect->instructions);
        VEC_EACH (left, &effect->left)
            VEC_PUSH(arena, &shares.left,
                     (LeftShare){left->function, pin_name(left->pin), pin_reason(left->pin),
                                 ratio(left->instructions, effect->instructions)});
        return shares;
    }
    shares.moved = ratio(effect->time.moved, ticks->own);
    shares.undescribed = ratio(ticks->undescribed, ticks->own);
    VEC_EACH (staying, &effect->time.staying)
        VEC_PUSH(arena, &shares.left,
                 (LeftShare){staying->function, staying->reason, staying->phrase,
                             ratio(staying->ticks, ticks->own)});
    return shares;
}

/* Of all that the profiled command ran; 0 if that is not known. */
static uint64_t ticks_of_run(const Ticks *ticks)
{
    uint64_t elsewhere = saturating_add(ticks->in_other_files, ticks->generated);
    uint64_t all = saturating_add(saturating_add(ticks->own, ticks->in_stubs), elsewhere);
    return !ticks->why_unusable && elsewhere && all >= FEWEST_TICKS ? all : 0;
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

static void print_moved(const LayoutEffect *effect, const Shares *shares, Buffer *out)
{
    const Ticks *ticks = &effect->time.ticks;
    uint64_t run = ticks_of_run(ticks);
    buffer_printf(out, "moved: %.1f%% of %s, in %zu blocks of %zu functions\n", 100 * shares->moved,
                  shares->why_not_of_time ? "the profiled instructions" : "the time in this file",
                  effect->moved_blocks, effect->moved_functions);
    if (shares->why_not_of_time)
        buffer_printf(out, "  this leaves out code that the profile could not see: %s\n",
                      shares->why_not_of_time);
    if (run)
        buffer_printf(out,
                      "  of the whole run's time, %.1f%% moved; %.1f%% is in other files, and "
                      "%.1f%% in generated code\n",
                      100 * ratio(effect->time.moved, run), 100 * ratio(ticks->in_other_files, run),
                      100 * ratio(ticks->generated, run));
}

static void print_left(const Shares *shares, Buffer *out, Arena *arena)
{
    if (shares->undescribed > 0)
        buffer_printf(out,
                      "left in place: code that no symbol or unwind record describes (%.2f%%)\n",
                      100 * shares->undescribed);
    for (size_t i = 0; i < MIN(shares->left.count, MAX_LEFT_IN_SUMMARY); i++) {
        const LeftShare *left = &shares->left.items[i];
        buffer_printf(out, "left in place: %s (%.2f%%): %s\n",
                      readable_name(arena, left->function->name), 100 * left->share, left->phrase);
    }
    if (shares->left.count > MAX_LEFT_IN_SUMMARY)
        buffer_printf(out, "left in place: %zu colder functions, which --json lists\n",
                      shares->left.count - MAX_LEFT_IN_SUMMARY);
}

static void print_summary(const LayoutEffect *effect, const Shares *shares, Buffer *out,
                          Arena *arena)
{
    const Footprint *before = &effect->before, *after = &effect->after;
    print_moved(effect, shares, out);
    print_change(out, "taken branches", before->taken_branches, after->taken_branches,
                 !effect->is_inferred);
    print_change(out, "hot cache lines", before->hot_lines, after->hot_lines, true);
    print_change(out, "hot pages", before->hot_pages, after->hot_pages, true);
    print_left(shares, out, arena);
    if (effect->time.lacks_own_table)
        buffer_printf(out, "own-tables could not be used for %s: " WHY_NO_OWN_TABLE "\n",
                      readable_name(arena, effect->time.lacks_own_table->name));
}

static void write_footprint(Json *json, const char *key, const Footprint *footprint)
{
    json_begin_object(json, key);
    json_count(json, "taken_branches", footprint->taken_branches);
    json_count(json, "hot_cache_lines", footprint->hot_lines);
    json_count(json, "hot_pages", footprint->hot_pages);
    json_end_object(json);
}

static void write_shares(const LayoutEffect *effect, const Shares *shares, Json *json)
{
    const Ticks *ticks = &effect->time.ticks;
    uint64_t run = ticks_of_run(ticks);
    json_number(json, "moved_share", shares->moved);
    json_string(json, "shares_of", moved_basis(!shares->why_not_of_time));
    if (shares->why_not_of_time)
        json_string(json, "time_unknown_because", shares->why_not_of_time);
    else
        json_number(json, "undescribed_share", shares->undescribed);
    if (!run)
        return;
    json_begin_object(json, "whole_run");
    json_number(json, "moved", ratio(effect->time.moved, run));
    json_number(json, "other_files", ratio(ticks->in_other_files, run));
    json_number(json, "generated_code", ratio(ticks->generated, run));
    json_end_object(json);
}

static void write_unused_passes(const TimeEffect *time, Json *json)
{
    json_begin_array(json, "unused_passes");
    if (time->lacks_own_table) {
        json_begin_object(json, NULL);
        json_string(json, "pass", "own-tables");
        json_string(json, "function", time->lacks_own_table->name);
        json_string(json, "because", WHY_NO_OWN_TABLE);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_json(const LayoutEffect *effect, const Shares *shares, Json *json)
{
    json_begin_object(json, "effect");
    json_bool(json, "inferred", effect->is_inferred);
    write_shares(effect, shares, json);
    json_count(json, "moved_functions", effect->moved_functions);
    json_count(json, "moved_blocks", effect->moved_blocks);
    write_footprint(json, "before", &effect->before);
    write_footprint(json, "after", &effect->after);
    json_begin_array(json, "left_in_place");
    VEC_EACH (left, &shares->left) {
        json_begin_object(json, NULL);
        json_string(json, "name", left->function->name);
        json_address(json, "address", left->function->address);
        json_number(json, "share", left->share);
        json_string(json, "reason", left->reason);
        json_end_object(json);
    }
    json_end_array(json);
    write_unused_passes(&effect->time, json);
    json_end_object(json);
}

void effect_report(const LayoutEffect *effect, Job *job)
{
    Shares shares = shares_of(effect, job->arena);
    print_summary(effect, &shares, &job->summary, job->arena);
    write_json(effect, &shares, &job->json);
}

static void copy_name(char name[NAME_SIZE_IN_FIGURES], const Function *function, Arena *arena)
{
    snprintf(name, NAME_SIZE_IN_FIGURES, "%s", readable_name(arena, function->name));
}

MovedFigures effect_moved_figures(const LayoutEffect *effect, Arena *arena)
{
    Shares shares = shares_of(effect, arena);
    MovedFigures figures = {.share = shares.moved,
                            .is_of_time = !shares.why_not_of_time,
                            .has_ticks = !effect->time.ticks.why_unusable,
                            .moved_ticks = effect->time.moved,
                            .undescribed_share = shares.undescribed,
                            .left_count = MIN(shares.left.count, FUNCTIONS_IN_FIGURES)};
    for (size_t i = 0; i < figures.left_count; i++) {
        const LeftShare *left = &shares.left.items[i];
        figures.left[i] =
            (HotLeft){.reason = left->reason, .phrase = left->phrase, .share = left->share};
        copy_name(figures.left[i].name, left->function, arena);
    }
    if (effect->time.lacks_own_table)
        copy_name(figures.lacks_own_table, effect->time.lacks_own_table, arena);
    return figures;
}
