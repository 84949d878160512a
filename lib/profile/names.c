#include "profile/names.h"

#include "support/hash.h"
#include "support/map.h"
#include "support/parallel.h"
#include "support/sort.h"
#include "support/text.h"

#include <ctype.h>

enum { SYMBOLS_PER_TASK = 4096, LOOKAHEAD = 16, AMBIGUOUS = NO_INDEX - 1 };

typedef struct {
    uint32_t hash;
    uint32_t number;     /* N for a local, else 0 */
    uint32_t namesakes;  /* in the first local of a name: how many there are */
    uint32_t file;       /* the STT_FILE symbol before a local, or 0 */
    uint32_t next_alias; /* the next symbol of the same function, or 0 */
    bool is_named, has_suffix;
} SymbolName;

struct Names {
    const Program *program;
    const SymbolTable *symbols;
    SymbolName *of_symbol;
    uint32_t *slots; /* symbols, hashed by name and number; 0 is free */
    size_t slot_mask;
    uint32_t *first_alias; /* by function */
    const char *build;
    StringMap without_symbol; /* to functions */
    StringMap stems;          /* to symbols, or AMBIGUOUS; only for names with a suffix */
};

static const char *text_of(const Names *names, uint32_t symbol)
{
    return symbol_name(names->symbols, &names->symbols->items[symbol]);
}

static bool is_called(const Names *names, uint32_t symbol, Bytes name)
{
    const char *text = text_of(names, symbol);
    return strnlen(text, name.size + 1) == name.size && memcmp(text, name.data, name.size) == 0;
}

static uint32_t hash_name(Bytes name)
{
    return (uint32_t)hash_bytes(name.data, name.size, 0);
}

static uint32_t *probe(const Names *names, Bytes name, uint32_t hash, uint32_t number)
{
    for (size_t at = hash + mix64(number);; at++) {
        uint32_t *slot = &names->slots[at & names->slot_mask];
        const SymbolName *held = &names->of_symbol[*slot];
        if (!*slot
            || (held->hash == hash && held->number == number && is_called(names, *slot, name)))
            return slot;
    }
}

/* The length of "17h<16 hex digits>E", which ends a name that rustc mangled, or 0. */
static size_t rust_hash_length(Bytes name)
{
    enum { LENGTH = 20, DIGITS = 16 };
    uint64_t hash;
    if (name.size < LENGTH || name.data[LENGTH - 1] != 'E' || !text_starts(name, "17h"))
        return 0;
    return text_hex((Bytes){name.data + 3, DIGITS}, &hash) ? LENGTH : 0;
}

/* The length of a numbered suffix at the start of `rest`, or 0; `kept` is what a stem has of it. */
static size_t suffix_length(Bytes rest, size_t *kept)
{
    static const struct {
        const char *text;
        bool changes_code;
    } SUFFIXES[] = {{".llvm.", false},     {".lto_priv.", false}, {".__uniq.", false},
                    {".constprop.", true}, {".isra.", true},      {".part.", true}};
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        if (!text_starts(rest, SUFFIXES[i].text))
            continue;
        size_t length = strlen(SUFFIXES[i].text);
        *kept = SUFFIXES[i].changes_code ? length : 0;
        while (length < rest.size && isxdigit(rest.data[length]))
            length++;
        return length;
    }
    return 0;
}

static Bytes before_slash(Bytes name)
{
    const uint8_t *slash = name.size ? memchr(name.data, '/', name.size) : NULL;
    return slash ? (Bytes){name.data, (size_t)(slash - name.data)} : name;
}

const char *name_stem(Bytes name, Arena *arena)
{
    name = before_slash(name);
    char *stem = ARENA_NEW(arena, char, name.size + 1);
    for (size_t length = 0; name.size;) {
        size_t kept = 0;
        size_t skipped = name.data[0] == '.' ? suffix_length(name, &kept) : rust_hash_length(name);
        if (!skipped)
            kept = skipped = 1;
        memcpy(stem + length, name.data, kept);
        length += kept;
        name = text_after(name, skipped);
    }
    return stem;
}

static bool may_have_suffix(Bytes name)
{
    return memchr(name.data, '.', name.size)
           || (name.size > 20 && rust_hash_length(text_after(name, name.size - 20)));
}

static void hash_symbols(void *context, size_t task, Worker *worker)
{
    (void)worker;
    const Names *names = context;
    size_t end = MIN((task + 1) * SYMBOLS_PER_TASK, names->symbols->count);
    for (size_t i = MAX(task * SYMBOLS_PER_TASK, 1); i < end; i++) {
        const Elf64_Sym *symbol = &names->symbols->items[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
        /* Local data takes part in the numbering. */
        bool is_counted = type == STT_OBJECT && ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
        if (symbol->st_shndx == SHN_UNDEF || !(is_code || is_counted))
            continue;
        Bytes name = text_bytes(text_of(names, (uint32_t)i));
        names->of_symbol[i] = (SymbolName){.hash = hash_name(name),
                                           .is_named = name.size > 0,
                                           .has_suffix = is_code && may_have_suffix(name)};
    }
}

/* Most names are new, so the text is not read until a hash is met again. */
static uint32_t *slot_for(const Names *names, uint32_t symbol)
{
    const SymbolName *entry = &names->of_symbol[symbol];
    for (size_t at = entry->hash + mix64(entry->number);; at++) {
        uint32_t *slot = &names->slots[at & names->slot_mask];
        const SymbolName *held = &names->of_symbol[*slot];
        if (!*slot
            || (held->hash == entry->hash && held->number == entry->number
                && strcmp(text_of(names, *slot), text_of(names, symbol)) == 0))
            return slot;
    }
}

static void prefetch_slot(const Names *names, size_t symbol, uint32_t number)
{
    __builtin_prefetch(
        &names->slots[(names->of_symbol[symbol].hash + mix64(number)) & names->slot_mask]);
}

static void insert_local(Names *names, uint32_t symbol)
{
    SymbolName *entry = &names->of_symbol[symbol];
    entry->number = 1;
    uint32_t first = *slot_for(names, symbol);
    entry->number = ++names->of_symbol[first ? first : symbol].namesakes;
    *slot_for(names, symbol) = symbol;
}

static void insert_symbols(Names *names, Arena *arena)
{
    typedef struct {
        uint64_t address, symbol;
    } Local;
    VEC(Local) locals = {0};
    uint32_t file = 0;
    for (uint32_t i = 1; i < names->symbols->count; i++) {
        const Elf64_Sym *symbol = &names->symbols->items[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FILE)
            file = text_of(names, i)[0] ? i : 0;
        prefetch_slot(names, MIN(i + LOOKAHEAD, names->symbols->count - 1), 0);
        if (!names->of_symbol[i].is_named)
            continue;
        if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL) {
            names->of_symbol[i].file = file;
            VEC_PUSH(arena, &locals, (Local){symbol->st_value, i});
        } else {
            uint32_t *slot = slot_for(names, i);
            *slot = *slot ? *slot : i;
        }
    }
    SORT_BY(arena, locals.items, locals.count, address);
    for (size_t i = 0; i < locals.count; i++) {
        prefetch_slot(names, locals.items[MIN(i + LOOKAHEAD, locals.count - 1)].symbol, 1);
        insert_local(names, (uint32_t)locals.items[i].symbol);
    }
    VEC_RELEASE(arena, &locals);
}

static void insert_stem(Names *names, uint32_t symbol, Arena *arena)
{
    const char *stem = name_stem(text_bytes(text_of(names, symbol)), arena);
    if (strcmp(stem, text_of(names, symbol)) == 0)
        return;
    const Elf64_Sym *symbols = names->symbols->items;
    uint32_t *held = string_map_slot(arena, &names->stems, stem, strlen(stem));
    if (*held == NO_INDEX)
        *held = symbol;
    else if (*held != AMBIGUOUS && symbols[*held].st_value != symbols[symbol].st_value)
        *held = AMBIGUOUS;
}

static void link_functions(Names *names, Arena *arena)
{
    const Program *program = names->program;
    names->first_alias = ARENA_NEW(arena, uint32_t, program->function_count);
    for (uint32_t i = (uint32_t)names->symbols->count; i-- > 1;) {
        uint64_t address = names->symbols->items[i].st_value;
        uint32_t function =
            names->of_symbol[i].is_named ? program_function_at(program, address) : NO_INDEX;
        if (function == NO_INDEX || program->functions[function].address != address)
            continue;
        names->of_symbol[i].next_alias = names->first_alias[function];
        names->first_alias[function] = i;
        if (names->of_symbol[i].has_suffix)
            insert_stem(names, i, arena);
    }
    /* Of two stubs for one name, calls go to the later: .plt.sec follows .plt. */
    for (uint32_t i = 0; i < program->function_count; i++) {
        const char *name = program->functions[i].name;
        if (program->functions[i].symbol == NO_INDEX)
            *string_map_slot(arena, &names->without_symbol, name, strlen(name)) = i;
    }
}

const char *name_of_build(Bytes build_id, Arena *arena)
{
    return arena_format(arena, "[build-id:%s]", text_of_id(build_id, arena));
}

const Names *names_create(const Program *program, Job *job)
{
    Names *names = ARENA_NEW(job->arena, Names, 1);
    size_t count = program->symbols->count;
    size_t slot_count = 2;
    while (slot_count < count * 2)
        slot_count *= 2;
    *names = (Names){.program = program,
                     .symbols = program->symbols,
                     .of_symbol = ARENA_NEW(job->arena, SymbolName, count + 1),
                     .slots = ARENA_NEW(job->arena, uint32_t, slot_count),
                     .slot_mask = slot_count - 1};
    names->build = name_of_build(program->image->build_id, job->arena);
    parallel_for(job, count / SYMBOLS_PER_TASK + 1, hash_symbols, names);
    insert_symbols(names, job->arena);
    link_functions(names, job->arena);
    return names;
}

void names_release(const Names *names, Job *job)
{
    arena_release(job->arena, names->of_symbol, (names->symbols->count + 1) * sizeof(SymbolName));
    arena_release(job->arena, names->slots, (names->slot_mask + 1) * sizeof *names->slots);
}

/* Visits the locals of one name and file in address order, up to the `number`th or to `last`. */
static uint32_t walk_file(const Names *names, Bytes name, Bytes file, uint64_t *number,
                          uint32_t last)
{
    uint32_t hash = hash_name(name);
    uint64_t seen = 0;
    for (uint32_t n = 1;; n++) {
        uint32_t symbol = *probe(names, name, hash, n);
        if (!symbol)
            return 0;
        uint32_t own_file = names->of_symbol[symbol].file;
        if (own_file && is_called(names, own_file, file) && (++seen == *number || symbol == last)) {
            *number = seen;
            return symbol;
        }
    }
}

static uint32_t find_symbol(const Names *names, Bytes name)
{
    const uint8_t *slash = memrchr(name.data, '/', name.size);
    uint64_t number = 0;
    if (!slash || !text_decimal(text_after(name, (size_t)(slash - name.data) + 1), &number)
        || !number || number >= NO_INDEX)
        return *probe(names, name, hash_name(name), 0);
    Bytes local = {name.data, (size_t)(slash - name.data)};
    uint32_t symbol = *probe(names, local, hash_name(local), (uint32_t)number);
    Bytes bare = before_slash(local);
    if (symbol || bare.size == local.size)
        return symbol;
    return walk_file(names, bare, text_after(local, bare.size + 1), &number, 0);
}

static uint32_t find_by_stem(const Names *names, Bytes name, Arena *scratch)
{
    Bytes stem = text_bytes(name_stem(name, scratch));
    uint32_t symbol = string_map_get(&names->stems, (const char *)stem.data, stem.size);
    if (symbol != NO_INDEX)
        return symbol == AMBIGUOUS ? 0 : symbol;
    if (stem.size == before_slash(name).size)
        return 0;
    /* This build gave it no suffix. */
    uint32_t local = *probe(names, stem, hash_name(stem), 1);
    uint32_t global = *probe(names, stem, hash_name(stem), 0);
    if (local)
        return !global && names->of_symbol[local].namesakes == 1 ? local : 0;
    return global;
}

/* Stubs, unnamed functions, the whole binary, and BOLT's name for a section of stubs that it cannot
 * tell apart. */
static bool find_without_symbol(const Names *names, Bytes name, uint64_t *address, Arena *scratch)
{
    static const char SECTION_PREFIX[] = "__BOLT_PSEUDO_";
    uint32_t function = string_map_get(&names->without_symbol, (const char *)name.data, name.size);
    const Section *section = NULL;
    if (text_starts(name, SECTION_PREFIX)) {
        Bytes rest = text_after(name, strlen(SECTION_PREFIX));
        section = image_section_named(names->program->image,
                                      arena_string(scratch, (const char *)rest.data, rest.size));
    }
    /* The profile may have been made where this function had no name. */
    if (function == NO_INDEX && text_starts(name, UNNAMED_PREFIX)
        && text_hex(text_after(name, strlen(UNNAMED_PREFIX)), address))
        function = program_function_starting_at(names->program, *address);
    if (function != NO_INDEX)
        *address = names->program->functions[function].address;
    else
        *address = section ? section->header->sh_addr : 0;
    return function != NO_INDEX || section || text_is(name, names->build);
}

bool names_find(const Names *names, Bytes name, uint64_t *address, Arena *scratch)
{
    if (!name.size || name.size >= UINT32_MAX)
        return false;
    uint32_t symbol = find_symbol(names, name);
    if (!symbol && find_without_symbol(names, name, address, scratch))
        return true;
    symbol = symbol ? symbol : find_by_stem(names, name, scratch);
    if (symbol)
        *address = names->symbols->items[symbol].st_value;
    return symbol != 0;
}

static const char *numbered_name(const Names *names, uint32_t symbol, Arena *arena)
{
    uint32_t number = names->of_symbol[symbol].number;
    return number ? arena_format(arena, "%s/%u", text_of(names, symbol), number)
                  : text_of(names, symbol);
}

const char *names_of_function(const Names *names, uint32_t function, Arena *arena)
{
    const Function *named = &names->program->functions[function];
    return named->symbol == NO_INDEX ? named->name : numbered_name(names, named->symbol, arena);
}

NameVec names_all_of_function(const Names *names, uint32_t function, Arena *arena)
{
    NameVec all = {0};
    for (uint32_t symbol = names->first_alias[function]; symbol;
         symbol = names->of_symbol[symbol].next_alias) {
        const char *name = numbered_name(names, symbol, arena);
        VEC_PUSH(arena, &all, name);
        if (!names->of_symbol[symbol].file)
            continue;
        const char *file = text_of(names, names->of_symbol[symbol].file);
        uint64_t number = 0;
        walk_file(names, text_bytes(text_of(names, symbol)), text_bytes(file), &number, symbol);
        name = arena_format(arena, "%s/%s/%u", text_of(names, symbol), file, (unsigned)number);
        VEC_PUSH(arena, &all, name);
    }
    if (!all.count)
        VEC_PUSH(arena, &all, names->program->functions[function].name);
    return all;
}
