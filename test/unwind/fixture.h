/* Binaries and hand-made address maps for the tests of unwind tables. */
#ifndef RIVET_TEST_UNWIND_FIXTURE_H
#define RIVET_TEST_UNWIND_FIXTURE_H

#include "harness/harness.h"
#include "unwind/lsda.h"
#include "unwind/write.h"

enum { FIXTURE_PAGE_SIZE = 1 << 16 };

typedef struct {
    Job *job;
    Image image;
    Frames frames;
    Output output;
    uint64_t start, end; /* of the new code so far */
    VEC(Span) spans;
    VEC(Fragment) fragments;
    VEC(Forwarding) forwardings;
    VEC(StackShift) shifts;
    AddressMap map;
} Fixture;

/* NULL if the records are damaged. The personality routine counts as a known one. */
static inline Fixture *fixture_read(Job *job, const char *path)
{
    Fixture *fixture = ARENA_NEW(job->arena, Fixture, 1);
    fixture->job = job;
    assert_true(image_open(path, &fixture->image, job));
    if (!frames_read(&fixture->image, &fixture->frames, job))
        return NULL;
    for (size_t i = 0; i < fixture->frames.cie_count; i++)
        fixture->frames.cies[i].reads_any_encoding = true;
    return fixture;
}

static inline Fixture *fixture_open(Job *job, const char *path)
{
    Fixture *fixture = fixture_read(job, path);
    assert_non_null(fixture);
    return fixture;
}

static inline Range fixture_symbol(const Fixture *fixture, const char *name)
{
    const SymbolTable *table = &fixture->image.symtab;
    for (const Elf64_Sym *symbol = table->items; symbol < table->items + table->count; symbol++)
        if (!strcmp(symbol_name(table, symbol), name))
            return (Range){symbol->st_value, symbol->st_value + symbol->st_size};
    fail_msg("there is no symbol %s", name);
    return (Range){0};
}

static inline const Fde *fixture_fde(const Fixture *fixture, const char *name)
{
    const Fde *fde = frames_find(&fixture->frames, fixture_symbol(fixture, name).start);
    assert_non_null(fde);
    return fde;
}

static inline void fixture_begin_fragment(Fixture *fixture, Range old)
{
    Job *job = fixture->job;
    if (!fixture->start) {
        output_begin(
            &(OutputRequest){&fixture->image, FIXTURE_PAGE_SIZE,
                             .is_known = ARENA_NEW(job->arena, bool, fixture->image.section_count)},
            &fixture->output, job);
        fixture->start = fixture->end = output_next_address(&fixture->output, AREA_CODE, 16);
    }
    VEC_PUSH(job->arena, &fixture->fragments,
             (Fragment){{fixture->end, fixture->end}, old, (uint32_t)fixture->spans.count, 0});
}

/* Returns the span's new address. */
static inline uint64_t fixture_add_span(Fixture *fixture, SpanKind kind, uint64_t old,
                                        uint32_t size)
{
    VEC_PUSH(fixture->job->arena, &fixture->spans,
             (Span){{fixture->end}, old, size, kind == SPAN_COPY ? size : 0, kind, false});
    VEC_LAST(&fixture->fragments)->range.end = fixture->end += size;
    VEC_LAST(&fixture->fragments)->span_count++;
    return fixture->end - size;
}

static inline NewCode fixture_code(Fixture *fixture)
{
    fixture->map =
        (AddressMap){fixture->spans.items, fixture->spans.count, fixture->fragments.items,
                     .fragment_count = fixture->fragments.count};
    return (NewCode){&fixture->map, fixture->forwardings.items, fixture->forwardings.count,
                     fixture->shifts.items, .shift_count = fixture->shifts.count};
}

/* Writes a file whose new code is all zeros, and whose tables are real. */
static inline void fixture_write(Fixture *fixture, const char *path)
{
    Job *job = fixture->job;
    size_t size = fixture->end - fixture->start;
    output_add_section(&fixture->output,
                       (NewSection){".text.rivet", AREA_CODE, SHT_PROGBITS, .alignment = 16,
                                    .bytes = {arena_alloc(job->arena, size, 1), size}});
    NewCode code = fixture_code(fixture);
    assert_true(output_open(&fixture->output, path, job)
                && unwind_write(&fixture->frames, &code, &fixture->output, job)
                && output_finish(&fixture->output, job)
                && output_commit(fixture->output.file, job));
}

#endif
