/* Fills in page.html. Names reach it only as JSON, which its script shows as text. */
#include "report/heat.h"

extern const unsigned char REPORT_PAGE[];

/* Copies the page up to a mark, and returns what follows the mark. */
static const char *copy_until(Buffer *out, const char *page, const char *mark)
{
    const char *end = strstr(page, mark);
    buffer_append(out, page, (size_t)(end - page));
    return end + strlen(mark);
}

static void write_figures(const Figure *figures, size_t count, Json *json)
{
    json_begin_array(json, "figures");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "label", figures[i].label);
        json_count(json, "before", figures[i].before);
        json_count(json, "after", figures[i].after);
        json_end_object(json);
    }
    json_end_array(json);
}

bool report_write_html(const Report *report, const Figure *figures, size_t figure_count,
                       const char *path, Job *job)
{
    Buffer page = {.arena = job->arena};
    Json data = {.text.arena = job->arena};
    json_begin_object(&data, NULL);
    json_string(&data, "binary", basename(report->program->image->path));
    json_bool(&data, "inferred", report->is_inferred);
    write_figures(figures, figure_count, &data);
    report_list_json(report, report->functions.count, &data);

    const char *rest = copy_until(&page, (const char *)REPORT_PAGE, "@HEAT@\n");
    heat_draw(report, &page, &data);
    json_end_object(&data);
    rest = copy_until(&page, rest, "@DATA@");
    buffer_append(&page, data.text.data, data.text.size);
    buffer_puts(&page, rest);
    return write_whole_file(path, buffer_bytes(&page), job);
}
