#include "formats/preaggregated.h"

#include "formats/findings.h"
#include "formats/perf/identity.h"
#include "support/text.h"

#include <strings.h>

typedef struct {
    const Running *running;
    const char *build_id;
    TraceVec traces;
    VEC(Sample) samples;
    Arena *arena;
} PreaggregatedParser;

bool preaggregated_recognize(Bytes contents)
{
    Bytes line;
    Bytes word = text_next_line(&contents, &line) ? text_next_word(&line) : (Bytes){0};
    return word.size == 1 && word.data[0] && strchr("BFfrTRSE", word.data[0]) && line.size;
}

static bool parse_address(const PreaggregatedParser *parse, Bytes *line, uint64_t *address)
{
    Bytes word = text_next_word(line);
    const uint8_t *colon = word.size ? memchr(word.data, ':', word.size) : NULL;
    size_t id_size = colon ? (size_t)(colon - word.data) : 0;
    bool is_own = !id_size
                  || (id_size == strlen(parse->build_id)
                      && strncasecmp((const char *)word.data, parse->build_id, id_size) == 0);
    word = text_after(word, colon ? id_size + 1 : 0);
    *address = OUTSIDE;
    if (!text_is(word, "-1") && !text_hex(word, address))
        return false;
    const Section *section = image_section_at(parse->running->image, *address);
    if (!is_own || !section || !section_is_code(section))
        *address = OUTSIDE;
    return true;
}

static bool parse_line(PreaggregatedParser *parse, Bytes line)
{
    Bytes word = text_next_word(&line);
    int kind = word.size == 1 ? word.data[0] : 0;
    BranchTrace trace = {kind == 'r' ? FROM_RETURN : FROM_ANYWHERE, OUTSIDE, OUTSIDE, 0, 0};
    if (!kind || !strchr("BFfrTRS", kind))
        return kind == 'E';
    bool is_good = (!strchr("BTR", kind) || parse_address(parse, &line, &trace.from))
                   && parse_address(parse, &line, &trace.to)
                   && (strchr("BS", kind) || parse_address(parse, &line, &trace.end))
                   && text_decimal(text_next_word(&line), &trace.count)
                   && (kind != 'B' || text_decimal(text_next_word(&line), &trace.mispredicted));
    if (kind == 'S' && trace.to != OUTSIDE && trace.count)
        VEC_PUSH(parse->arena, &parse->samples,
                 (Sample){running_origin(parse->running, trace.to), trace.count});
    else if (trace.count && (trace.to != OUTSIDE || trace.from < FROM_RETURN))
        VEC_PUSH(parse->arena, &parse->traces, trace);
    return is_good && !line.size;
}

bool preaggregated_load(const Source *source, Loader *loader, Job *job)
{
    const Identity *identity = identity_start(loader, job);
    if (!identity)
        return false;
    PreaggregatedParser parse = {.running =
                                     identity->named.image ? &identity->named : &identity->own,
                                 .arena = job_new_arena(job)};
    parse.build_id = text_of_id(parse.running->image->build_id, job->arena);
    Bytes line;
    for (Bytes rest = source->bytes; text_next_line(&rest, &line);)
        if (!parse_line(&parse, line))
            return text_fail(
                job, source->path, source->bytes, line, "not a pre-aggregated record",
                "a line is B FROM TO COUNT MISPREDICTED, F|f|r START END COUNT, T|R "
                "FROM TO END COUNT, S ADDRESS COUNT or E NAME; mend or remove this one");
    TraceCounts counts = {0};
    if (!loader->request->ignore_branches)
        traces_add(loader, parse.running, &parse.traces, &counts, job);
    if (!counts.branches && !counts.runs)
        VEC_APPEND(job->arena, &loader->profile->samples, parse.samples.items, parse.samples.count);
    loader->profile->is_sampled = true;
    arena_destroy(parse.arena);
    loader->findings->traces = counts;
    return true;
}
