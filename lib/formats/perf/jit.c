#include "formats/perf/jit.h"

#include "support/reader.h"
#include "support/sort.h"
#include "support/text.h"

#include <stdlib.h>

enum { JITDUMP_MAGIC = 0x4A695444, JITDUMP_LOAD = 0, JITDUMP_RECORD_HEADER = 16 };

typedef struct {
    uint64_t address, count;
    Bytes name;
} Hit;

typedef VEC(Hit) HitVec;

static void name_hits(const HitVec *hits, uint64_t start, uint64_t size, Bytes name)
{
    for (size_t i = LOWER_BOUND(hits->items, hits->count, address, start);
         i < hits->count && hits->items[i].address - start < size; i++)
        hits->items[i].name = name;
}

static void read_perf_map(Bytes text, const HitVec *hits)
{
    for (Bytes line; text_next_line(&text, &line);) {
        uint64_t start;
        uint64_t size;
        if (text_hex(text_next_word(&line), &start) && text_hex(text_next_word(&line), &size))
            name_hits(hits, start, size, text_trim(line));
    }
}

static void read_jitdump(Bytes contents, const HitVec *hits)
{
    Reader reader = reader_of(contents);
    if ((uint32_t)read_le(&reader, 8) != JITDUMP_MAGIC)
        return;
    reader_seek(&reader, read_le(&reader, 4));
    while (reader_left(&reader)) {
        uint64_t kind = read_le(&reader, 4);
        uint64_t size = read_le(&reader, 4);
        read_le(&reader, 8);
        Reader body = reader_of(read_bytes(&reader, size - JITDUMP_RECORD_HEADER));
        read_bytes(&body, 16);
        uint64_t address = read_le(&body, 8);
        uint64_t code_size = read_le(&body, 8);
        read_le(&body, 8);
        const char *name = read_string(&body);
        if (kind == JITDUMP_LOAD && !body.failed)
            name_hits(hits, address, code_size, text_bytes(name));
    }
}

static InputFile *open_jitdump(const Recording *recording, uint32_t pid, Job *job)
{
    const char *wanted = arena_format(job->arena, "jit-%u.dump", pid);
    VEC_EACH (module, &recording->modules)
        if (strcmp(base_name(module->path), wanted) == 0)
            return source_try_file(module->path, job);
    return NULL;
}

static int compare_heat(const void *first, const void *second)
{
    const JitFunction *a = first;
    const JitFunction *b = second;
    if (a->samples != b->samples)
        return a->samples < b->samples ? 1 : -1;
    return strcmp(a->name, b->name);
}

static JitFunctionVec sum_by_name(const HitVec *hits, Arena *arena)
{
    JitFunctionVec functions = {0};
    StringMap index = {0};
    VEC_EACH (hit, hits) {
        if (!hit->name.size)
            continue;
        const char *name = (const char *)hit->name.data;
        uint32_t *slot = string_map_slot(arena, &index, name, hit->name.size);
        if (*slot == NO_INDEX) {
            *slot = (uint32_t)functions.count;
            VEC_PUSH(arena, &functions,
                     (JitFunction){arena_string(arena, name, hit->name.size), 0});
        }
        functions.items[*slot].samples += hit->count;
    }
    if (functions.count)
        qsort(functions.items, functions.count, sizeof *functions.items, compare_heat);
    return functions;
}

JitFunctionVec jit_functions(const Recording *recording, uint32_t module, Job *job)
{
    uint32_t pid = recording->modules.items[module].pid;
    InputFile *dump = open_jitdump(recording, pid, job);
    InputFile *file =
        dump ? dump : source_try_file(arena_format(job->arena, "/tmp/perf-%u.map", pid), job);
    if (!file)
        return (JitFunctionVec){0};
    HitVec hits = {0};
    VEC_EACH (hit, &recording->jit_hits.traces)
        if (hit->to == module)
            VEC_PUSH(job->arena, &hits, (Hit){.address = hit->from, .count = hit->count});
    SORT_BY(job->arena, hits.items, hits.count, address);
    if (dump)
        read_jitdump(file->bytes, &hits);
    else
        read_perf_map(file->bytes, &hits);
    JitFunctionVec functions = sum_by_name(&hits, job->arena);
    input_close(file);
    return functions;
}
