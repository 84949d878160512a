#include "report/names.h"

#include "profile/names.h"
#include "support/parallel.h"
#include "support/text.h"
#include "llvm/demangle.h"

#include <stdlib.h>

/* A template's name can run to megabytes, and nobody reads that far. */
enum { MAX_READABLE_SIZE = 1000, RUST_HASH_DIGITS = 16 };

/* Rust's older scheme looks like C++ with a last part such as "::h0123456789abcdef". */
static char *find_rust_hash(char *text)
{
    for (char *at = strstr(text, "::h"); at; at = strstr(at + 1, "::h"))
        if (strspn(at + 3, "0123456789abcdef") == RUST_HASH_DIGITS)
            return at;
    return NULL;
}

/* The character for the escape at `text`, whose length goes to `length`; or the plain character. */
static char read_rust_escape(const char *text, size_t *length)
{
    static const struct {
        const char *escape;
        char character;
    } escapes[] = {{"$LT$", '<'}, {"_$LT$", '<'}, {"$GT$", '>'}, {"$RF$", '&'}, {"$BP$", '*'},
                   {"$LP$", '('}, {"$RP$", ')'},  {"$SP$", '@'}, {"$C$", ','}};
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        if (!strncmp(text, escapes[i].escape, *length = strlen(escapes[i].escape)))
            return escapes[i].character;
    const char *escape = text + (*text == '_');
    char *end = NULL;
    unsigned long code = strncmp(escape, "$u", 2) ? 0 : strtoul(escape + 2, &end, 16);
    bool is_escape = code >= ' ' && code <= '~' && *end == '$';
    *length = is_escape && (*text != '_' || code == '{') ? (size_t)(end + 1 - text) : 1;
    return (char)(*length > 1 ? (int)code : *text);
}

static void tidy_rust_name(char *text, char *hash)
{
    const char *suffix = hash + 3 + RUST_HASH_DIGITS;
    char *out = text;
    for (size_t length; text < hash; text += length) {
        length = 2;
        if (text[0] == '.' && text[1] == '.')
            out = mempcpy(out, "::", 2);
        else
            *out++ = read_rust_escape(text, &length);
    }
    memmove(out, suffix, strlen(suffix) + 1);
}

const char *readable_name(Arena *arena, const char *name)
{
    char text[MAX_READABLE_SIZE + 1];
    if (!demangle(name, text, sizeof text))
        return name;
    char *hash = find_rust_hash(text);
    if (hash)
        tidy_rust_name(text, hash);
    return arena_string(arena, text, strlen(text));
}

typedef struct {
    const Program *program;
    const char *wanted;
    bool *matches; /* by function */
} NameSearch;

/* A template's name has its return type in front, and its arguments behind. */
static bool is_name_in(const char *wanted, const char *readable)
{
    size_t length = strlen(wanted), depth = 0;
    for (const char *at = readable; *at && *at != '('; at++) {
        bool starts_word = !depth && (at == readable || at[-1] == ' ');
        if (starts_word && starts_with(at, wanted) && (!at[length] || strchr("(<[", at[length])))
            return true;
        depth += (*at == '<') - (depth && *at == '>');
    }
    return !strncmp(readable, wanted, length) && (!readable[length] || readable[length] == '(');
}

static void match_readably(void *context, size_t index, Worker *worker)
{
    const NameSearch *search = context;
    const char *name = search->program->functions[index].name;
    search->matches[index] = is_name_in(search->wanted, readable_name(&worker->scratch, name));
}

static bool match_address(const NameSearch *search, uint64_t address)
{
    uint32_t function = program_function_at(search->program, address);
    return function != NO_INDEX && (search->matches[function] = true);
}

static bool match_exactly(const NameSearch *search, Job *job)
{
    if (!strncmp(search->wanted, "0x", 2)) {
        char *end;
        uint64_t address = strtoull(search->wanted, &end, 16);
        return !*end && match_address(search, address);
    }
    if (strchr(search->wanted, '/')) {
        Bytes name = {(const uint8_t *)search->wanted, strlen(search->wanted)};
        uint64_t address;
        if (names_find(names_create(search->program, job), name, &address, job->arena))
            return match_address(search, address);
    }
    const SymbolTable *table = search->program->symbols;
    bool found = false;
    for (size_t i = 0; i < table->count; i++)
        if (ELF64_ST_TYPE(table->items[i].st_info) != STT_TLS && *search->wanted
            && !strcmp(symbol_name(table, &table->items[i]), search->wanted))
            found |= match_address(search, table->items[i].st_value);
    return found;
}

IndexVec functions_named(const Program *program, const char *wanted, Job *job)
{
    NameSearch search = {program, wanted, ARENA_NEW(job->arena, bool, program->function_count)};
    if (!match_exactly(&search, job))
        parallel_for(job, program->function_count, match_readably, &search);
    IndexVec found = {0};
    for (uint32_t i = 0; i < program->function_count; i++)
        if (search.matches[i])
            VEC_PUSH(job->arena, &found, i);
    return found;
}
