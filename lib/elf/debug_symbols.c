#include "elf/debug_symbols.h"

#include "support/reader.h"
#include "support/text.h"

#include <limits.h>
#include <lzma.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

/* .gnu_debugdata holds only symbols, so one that unpacks to over a gigabyte is damaged. */
enum { CHECKSUM_SIZE = 4, MAX_DEBUG_DATA = 1 << 30 };

uint32_t debug_link_checksum(const InputFile *file)
{
    /* The file is read in chunks, so that not all of it is resident at once. */
    enum { CHUNK_SIZE = 4 << 20 };
    uLong sum = 0;
    for (Reader reader = reader_of(file->bytes); reader_left(&reader);) {
        Bytes chunk = read_bytes(&reader, MIN(reader_left(&reader), CHUNK_SIZE));
        sum = crc32_z(sum, chunk.data, chunk.size);
        input_forget(file, chunk);
    }
    return (uint32_t)sum;
}

static bool is_debug_file_of(const Image *program, const Image *file)
{
    if (program->build_id.size || file->build_id.size)
        return text_equal(program->build_id, file->build_id);
    const Section *link = image_section_named(program, DEBUG_LINK_SECTION);
    if (link && link->bytes.size > CHECKSUM_SIZE)
        return load_le(link->bytes.data + link->bytes.size - CHECKSUM_SIZE, CHECKSUM_SIZE)
               == debug_link_checksum(file->file);
    const Section *code = image_section_named(program, ".text");
    const Section *its_code = image_section_named(file, ".text");
    return code && its_code && code->header->sh_addr == its_code->header->sh_addr
           && code->header->sh_size == its_code->header->sh_size;
}

bool debug_file_open(const Image *program, const char *path, Image *file, Job *job)
{
    return image_open_debug_file(path, file, job)
           && (is_debug_file_of(program, file)
               || job_fail(job,
                           "%s is not the debug file of %s\n"
                           "give the one that `objcopy --only-keep-debug` made from this build",
                           path, program->path));
}

typedef struct {
    const Image *program;
    const char *path;
} DebugCandidate;

static bool is_usable(Job *job, const void *argument)
{
    const DebugCandidate *candidate = argument;
    Image file;
    return debug_file_open(candidate->program, candidate->path, &file, job);
}

const char *debug_link_name(const Image *program)
{
    const Section *link = image_section_named(program, DEBUG_LINK_SECTION);
    Reader reader = reader_of(link ? link->bytes : (Bytes){0});
    const char *name = base_name(read_string(&reader));
    return *name ? name : NULL;
}

typedef VEC(const char *) DebugPathVec;

/* The places where gdb looks, in its order. `own` is the program's path in the root, or empty. */
static DebugPathVec list_candidates(const Image *program, const char *root, const char *own,
                                    Arena *arena)
{
    const char *chosen = *root ? NULL : secure_getenv("RIVET_DEBUG_FOLDER");
    const char *tree = chosen ? chosen : arena_format(arena, "%s" DEBUG_FOLDER, root);
    DebugPathVec paths = {0};
    const char *id = text_of_id(program->build_id, arena);
    if (program->build_id.size > 1)
        VEC_PUSH(arena, &paths,
                 arena_format(arena, "%s/.build-id/%.2s/%s.debug", tree, id, id + 2));
    const char *name = debug_link_name(program);
    if (!name || !*own)
        return paths;
    const char *folder = arena_string(arena, own, (size_t)(base_name(own) - own));
    /* A link may have the program's own name, and then means one of the other two. */
    if (strcmp(name, base_name(own)) != 0)
        VEC_PUSH(arena, &paths, arena_format(arena, "%s%s%s", root, folder, name));
    VEC_PUSH(arena, &paths, arena_format(arena, "%s%s.debug/%s", root, folder, name));
    VEC_PUSH(arena, &paths, arena_format(arena, "%s%s%s", tree, folder, name));
    return paths;
}

/* A stale or damaged file is passed over. */
const char *debug_file_find(const Image *program, const char *root, const char *path_in_root,
                            Job *job)
{
    char real[PATH_MAX];
    if (!path_in_root)
        path_in_root = realpath(program->path, real) ? real : "";
    DebugPathVec paths = list_candidates(program, root ? root : "", path_in_root, job->arena);
    VEC_EACH (path, &paths) {
        if (access(*path, R_OK))
            continue;
        RivetResult *result = job_run(NULL, is_usable, &(DebugCandidate){program, *path});
        bool is_found = !rivet_result_error(result);
        rivet_result_free(result);
        if (is_found)
            return *path;
    }
    return NULL;
}

bool image_open_debug_data(const Image *program, Image *file, Job *job)
{
    const Section *packed = image_section_named(program, DEBUG_DATA_SECTION);
    for (size_t size = packed->bytes.size * 16 + 1; size <= MAX_DEBUG_DATA; size *= 4) {
        uint8_t *bytes = arena_grow(job->arena, NULL, 0, size);
        uint64_t memory_limit = MAX_DEBUG_DATA;
        size_t read = 0, written = 0;
        lzma_ret status =
            lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->bytes.data, &read,
                                      packed->bytes.size, bytes, &written, size);
        if (status == LZMA_OK)
            return image_open_bytes(
                (Bytes){bytes, written},
                arena_format(job->arena, "the .gnu_debugdata of %s", program->path), file, job);
        if (status == LZMA_MEM_ERROR)
            give_up();
        if (status != LZMA_BUF_ERROR)
            break;
        arena_release(job->arena, bytes, size);
    }
    return image_damaged(program, job, "its .gnu_debugdata is not an xz stream of under 1 GiB");
}

static SymbolTable in_sections_of(const Image *program, const Image *file, size_t spare,
                                  Arena *arena)
{
    uint16_t *indices = ARENA_NEW(arena, uint16_t, file->section_count);
    for (size_t i = 0; i < file->section_count; i++) {
        const Section *section = section_takes_addresses(&file->sections[i])
                                     ? image_section_at(program, file->sections[i].header->sh_addr)
                                     : NULL;
        indices[i] = section ? (uint16_t)(section - program->sections) : SHN_ABS;
    }
    SymbolTable table = file->symtab;
    Elf64_Sym *symbols = ARENA_NEW(arena, Elf64_Sym, table.count + spare);
    for (size_t i = 0; i < table.count; i++) {
        symbols[i] = table.items[i];
        if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_shndx < file->section_count)
            symbols[i].st_shndx = indices[symbols[i].st_shndx];
    }
    table.items = symbols;
    return table;
}

/* .gnu_debugdata leaves out what .dynsym has. */
static SymbolTable joined_with_exports(const Image *program, const Image *file, Arena *arena)
{
    SymbolTable table = in_sections_of(program, file, program->dynsym.count, arena);
    VEC_EACH (symbol, &program->dynsym) {
        Elf64_Sym *copy = (Elf64_Sym *)&table.items[table.count++];
        *copy = *symbol;
        copy->st_name += (uint32_t)table.names.size;
    }
    Buffer names = {.arena = arena};
    buffer_append(&names, table.names.data, table.names.size);
    buffer_append(&names, program->dynsym.names.data, program->dynsym.names.size);
    table.names = buffer_bytes(&names);
    return table;
}

bool image_find_debug_symbols(Image *program, const char *path, Job *job)
{
    path = path ? path : debug_file_find(program, NULL, NULL, job);
    Image *debug_file = path && *path ? ARENA_NEW(job->arena, Image, 1) : NULL;
    if (debug_file && !debug_file_open(program, path, debug_file, job))
        return false;
    program->debug_file = debug_file;
    const Section *packed = image_section_named(program, DEBUG_DATA_SECTION);
    Image unpacked = {0};
    if (program->symtab.section)
        return true;
    if (debug_file && debug_file->symtab.section)
        program->borrowed = in_sections_of(program, debug_file, 0, job->arena);
    else if (packed && !image_open_debug_data(program, &unpacked, job))
        return false;
    if (unpacked.symtab.section)
        program->borrowed = joined_with_exports(program, &unpacked, job->arena);
    return true;
}
