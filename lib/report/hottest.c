/* The table of the hottest functions. */
#include "report/report.h"

#include <inttypes.h>

/* The names of C++ templates would otherwise fill many lines each. */
enum { SCREENFUL = 20, MAX_NAME_WIDTH = 120 };

void report_function_json(const Report *report, const HotFunction *function, Json *json)
{
    const Function *symbol = &report->program->functions[function->body->function];
    json_string(json, "name", function->name);
    json_string(json, "symbol", symbol->name);
    json_address(json, "address", symbol->address);
    json_number(json, "share", report_share(report, function));
    json_count(json, "instructions", function->counts->instructions);
    json_count(json, "calls", function->counts->entries);
    json_count(json, "size", function->size);
    json_count(json, "hot_size", function->hot_size);
    if (function->body->pin) {
        json_string(json, "pin", pin_name(function->body->pin));
        json_string(json, "reason", pin_reason(function->body->pin));
    }
}

static void print_name(const HotFunction *function, Job *job)
{
    const char *name = printable(job->arena, function->name);
    int width = (int)strnlen(name, MAX_NAME_WIDTH);
    while (width && (name[width] & 0xc0) == 0x80)
        width--;
    buffer_printf(&job->summary, "%.*s%s%s\n", width, name, name[width] ? "..." : "",
                  function->body->pin ? " (left in place)" : "");
}

static void print_table(const Report *report, size_t count, Job *job)
{
    buffer_printf(
        &job->summary, "\nThe hottest %zu of %zu functions that ran:\n%7s %7s %13s %9s %9s  %s\n",
        count, report->functions.count, "share", "total", "calls", "bytes", "that ran", "function");
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        const HotFunction *function = &report->functions.items[i];
        double share = 100 * report_share(report, function);
        total += share;
        buffer_printf(&job->summary, "%6.2f%% %6.2f%% %13" PRIu64 " %9" PRIu64 " %9" PRIu64 "  ",
                      share, total, function->counts->entries, function->size, function->hot_size);
        print_name(function, job);
    }
    if (report->is_inferred)
        buffer_puts(&job->summary,
                    "Calls are inferred from samples, and are only in proportion.\n");
}

void report_list_json(const Report *report, size_t count, Json *json)
{
    json_begin_array(json, "functions");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
        report_function_json(report, &report->functions.items[i], json);
        json_end_object(json);
    }
    json_end_array(json);
}

void report_hottest(const Report *report, size_t limit, Job *job)
{
    size_t count = report->functions.count;
    print_table(report, MIN(count, limit ? limit : SCREENFUL), job);
    json_count(&job->json, "functions_that_ran", count);
    report_list_json(report, limit ? MIN(count, limit) : count, &job->json);
}
