/* Each copied instruction has the file, line and column of its original. */
#include "elf/debug_symbols.h"
#include "support/sort.h"
#include "verify/proof.h"
#include "llvm/dwarf_lines.h"

typedef struct {
    Arena *arena;
    Range code; /* linkers leave the lines of dropped code at other addresses */
    VEC(DwarfLine) lines;
} LineList;

static void take_line(void *context, const DwarfLine *line)
{
    LineList *list = context;
    if (range_contains(list->code, line->start))
        VEC_PUSH(list->arena, &list->lines, *line);
}

static bool read_lines(const Image *image, LineList *list, Job *job)
{
    Image holder = *image;
    if (!image_section_named(image, ".debug_line") && !image_find_debug_symbols(&holder, NULL, job))
        return false;
    const Image *source = holder.debug_file ? holder.debug_file : image;
    if (!image_section_named(source, ".debug_line"))
        return job_fail(job,
                        "%s has no line tables, and no debug file with some was found\n"
                        "build it with -g, or leave out --debug-info",
                        image->path);
    if (!dwarf_read_lines(source->file->bytes.data, source->file->bytes.size, take_line, list))
        return image_damaged(source, job, "its line tables cannot be read");
    SORT_BY(job->arena, list->lines.items, list->lines.count, start);
    return true;
}

static size_t first_after(const LineList *list, uint64_t address)
{
    return LOWER_BOUND(list->lines.items, list->lines.count, start, address + 1);
}

/* The next address at which the line may be another. */
static uint64_t next_change(const LineList *list, uint64_t address)
{
    size_t after = first_after(list, address);
    uint64_t next = after < list->lines.count ? list->lines.items[after].start : UINT64_MAX;
    return after && list->lines.items[after - 1].end > address
               ? MIN(next, list->lines.items[after - 1].end)
               : next;
}

/* Several units may describe code that the linker has folded, and any of them will do. */
static bool has_line(const LineList *list, uint64_t address, const DwarfLine *wanted)
{
    /* Bounds the search where very many units describe the same code. */
    enum { MOST_OVERLAPPING = 256 };
    size_t after = first_after(list, address);
    for (size_t i = after; i && after - i < MOST_OVERLAPPING; i--) {
        const DwarfLine *line = &list->lines.items[i - 1];
        if (line->end > address
            && (!wanted
                || (line->file == wanted->file && line->line == wanted->line
                    && line->column == wanted->column)))
            return true;
    }
    return false;
}

static bool line_holds(const LineList *before, const LineList *after, uint64_t address,
                       uint64_t origin)
{
    size_t next = first_after(after, address);
    const DwarfLine *line = next ? &after->lines.items[next - 1] : NULL;
    if (!line || line->end <= address)
        return !has_line(before, origin, NULL);
    return has_line(before, origin, line) || (!line->line && !has_line(before, origin, NULL));
}

/* An inlined copy has the line of its call if the callee's unit or the caller's has no lines. Its
 * file is not compared: a relative path is spelt from the folder of the caller's unit. */
static bool inlined_line_holds(const LineList *before, const LineList *after, uint64_t address,
                               uint64_t origin, const Span *site)
{
    if (line_holds(before, after, address, site->old_address + site->old_size - 1))
        return true;
    size_t next = first_after(after, address), old = first_after(before, origin);
    if (!next || !old || after->lines.items[next - 1].end <= address)
        return false;
    DwarfLine wanted = after->lines.items[next - 1];
    wanted.file = before->lines.items[old - 1].file;
    return has_line(before, origin, &wanted);
}

static void check_span_lines(Checker *checker, const LineList *before, const LineList *after,
                             const Span *span)
{
    uint64_t size = span->kind == SPAN_COPY ? span->new_size : span->kind == SPAN_RECODED;
    for (uint64_t done = 0; done < size;) {
        uint64_t address = span->new_address.value + done;
        uint64_t origin = span->old_address + done;
        if (!line_holds(before, after, address, origin)
            && !(span->is_inlined
                 && inlined_line_holds(before, after, address, origin,
                                       address_map_return_site(&checker->proof->map, span)))) {
            differs(checker, address, "this has another source line than " HEX, origin);
            return;
        }
        done += MIN(
            size, MIN(next_change(after, address) - address, next_change(before, origin) - origin));
    }
}

bool verify_lines(const Proof *proof, Job *job)
{
    LineList before = {job->arena, proof->old_code, {0}};
    LineList after = {job->arena, {proof->input->loaded.end, proof->output->loaded.end}, {0}};
    if (!read_lines(proof->input, &before, job) || !read_lines(proof->output, &after, job))
        return false;
    for (size_t i = 0; i < proof->map.span_count; i++)
        check_span_lines(proof_own_checker(proof), &before, &after, &proof->map.spans[i]);
    return true;
}
