/* Reads the layout that BOLT writes, not all of YAML: a key to a line, and lists in brackets. That
 * streams, where a tree of a large profile would take gigabytes. */
#include "formats/yaml.h"
#include "support/text.h"

typedef enum { IN_OTHER, IN_HEADER, IN_FUNCTIONS } YamlPart;

/* An element of `calls` or `succ`. */
typedef struct {
    uint64_t from; /* an offset in the function */
    uint64_t target, target_offset, entry;
    uint64_t count, mispredicted;
    uint32_t function;
} YamlLink;

typedef struct {
    NamedProfile *profile;
    YamlPart part;
    bool is_depth_first, has_samples;
    bool lacks_offsets;

    uint32_t function; /* the current one, or NO_INDEX */
    bool is_in_block;
    uint64_t block, offset;
    bool has_offset;
    IntMap offsets; /* by function and block */

    IntMap by_id; /* functions, by `fid` */
    VEC(YamlLink) successors, calls, entries;
} YamlParser;

bool yaml_recognize(Bytes contents)
{
    Bytes line;
    return text_next_line(&contents, &line)
           && (text_starts(line, "---") || text_is(line, "header:"));
}

static bool parse_number(Bytes word, uint64_t *value)
{
    if (word.size > 2 && (word.data[0] == '"' || word.data[0] == '\'')
        && word.data[word.size - 1] == word.data[0])
        word = (Bytes){word.data + 1, word.size - 2};
    return text_starts(word, "0x") ? text_hex(word, value) : text_decimal(word, value);
}

static bool split_pair(Bytes text, Bytes *key, Bytes *value)
{
    const uint8_t *colon = text.size ? memchr(text.data, ':', text.size) : NULL;
    if (!colon)
        return false;
    *key = text_trim((Bytes){text.data, (size_t)(colon - text.data)});
    *value = text_trim(text_after(text, (size_t)(colon - text.data) + 1));
    return true;
}

static Bytes unquote(Bytes text, Arena *arena)
{
    uint8_t quote = text.size >= 2 ? text.data[0] : 0;
    if ((quote != '\'' && quote != '"') || text.data[text.size - 1] != quote)
        return text;
    uint8_t *plain = ARENA_NEW(arena, uint8_t, text.size);
    size_t size = 0;
    for (size_t at = 1; at < text.size - 1; at++) {
        uint64_t code;
        bool is_escape = text.data[at] == (quote == '"' ? '\\' : '\'');
        at += is_escape;
        plain[size++] = text.data[at];
        if (is_escape && text.data[at] == 'x' && at + 3 < text.size
            && text_hex((Bytes){text.data + at + 1, 2}, &code)) {
            plain[size - 1] = (uint8_t)code;
            at += 2;
        }
    }
    return (Bytes){plain, size};
}

/* BOLT adds "(*2)" to the name of a function that has two. */
static bool start_function(YamlParser *parse, Bytes value)
{
    Bytes name = unquote(value, parse->profile->arena);
    const uint8_t *mark = name.size ? memmem(name.data, name.size, "(*", 2) : NULL;
    name.size = mark ? (size_t)(mark - name.data) : name.size;
    if (!name.size || !name.data[0])
        return false;
    parse->function = named_function(parse->profile, name, NULL);
    parse->is_in_block = false;
    parse->offset = 0;
    return true;
}

static uint64_t block_key(uint32_t function, uint64_t block)
{
    return (uint64_t)function << 32 | (uint32_t)block;
}

static void place_block(YamlParser *parse, uint64_t offset)
{
    parse->offset = offset;
    parse->has_offset = true;
    *int_map_slot(parse->profile->arena, &parse->offsets,
                  block_key(parse->function, parse->block)) = (uint32_t)offset;
}

/* Blocks come in the order of their addresses, which shows where the 16 bits have wrapped. */
static uint64_t unwrap(const YamlParser *parse, uint64_t hash)
{
    uint64_t offset = hash % YAML_OFFSET_LIMIT;
    if (parse->is_depth_first)
        return offset;
    offset += parse->offset / YAML_OFFSET_LIMIT * YAML_OFFSET_LIMIT;
    return offset + YAML_OFFSET_LIMIT / 2 < parse->offset ? offset + YAML_OFFSET_LIMIT : offset;
}

static bool parse_link(Bytes text, YamlLink *link)
{
    uint64_t into_block = 0;
    const struct {
        const char *key;
        uint64_t *value;
    } fields[] = {{"bid", &link->target},       {"fid", &link->target}, {"cnt", &link->count},
                  {"mis", &link->mispredicted}, {"off", &into_block},   {"disc", &link->entry},
                  {"to", &link->target_offset}};
    while (text.size) {
        const uint8_t *comma = memchr(text.data, ',', text.size);
        Bytes pair = {text.data, comma ? (size_t)(comma - text.data) : text.size};
        text = text_after(text, pair.size + (comma != NULL));
        Bytes key;
        Bytes value;
        while (pair.size && strchr(" \t\r\n", pair.data[0]))
            pair = text_after(pair, 1);
        if (!split_pair(pair, &key, &value))
            return false;
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (text_is(key, fields[i].key) && !parse_number(value, fields[i].value))
                return false;
    }
    link->from += into_block;
    return true;
}

static bool parse_links(YamlParser *parse, Bytes list, bool are_calls)
{
    if (!text_starts(list, "["))
        return false;
    parse->lacks_offsets |= !parse->has_offset;
    for (const uint8_t *open; (open = memchr(list.data, '{', list.size));) {
        list = text_after(list, (size_t)(open - list.data) + 1);
        const uint8_t *close = memchr(list.data, '}', list.size);
        YamlLink link = {.from = parse->offset, .function = parse->function};
        if (!close || !parse_link((Bytes){list.data, (size_t)(close - list.data)}, &link))
            return false;
        list = text_after(list, (size_t)(close - list.data));
        VEC_PUSH(parse->profile->arena, are_calls ? &parse->calls : &parse->successors, link);
    }
    return true;
}

static bool parse_block_key(YamlParser *parse, Bytes key, Bytes value)
{
    if (text_is(key, "calls") || text_is(key, "succ"))
        return parse_links(parse, value, text_is(key, "calls"));
    uint64_t number;
    bool is_number = parse_number(value, &number);
    if (text_is(key, "hash") && is_number)
        place_block(parse, unwrap(parse, number));
    else if (text_is(key, "offset") && is_number)
        place_block(parse, (uint32_t)number);
    else if (text_is(key, "events") && is_number && parse->has_offset)
        named_add(
            parse->profile,
            (Record){{parse->offset, parse->function}, PLACE_OUTSIDE, number, 0, RECORD_SAMPLE});
    else if (text_is(key, "events") && is_number)
        parse->lacks_offsets = true;
    else
        return !text_is(key, "hash") && !text_is(key, "offset") && !text_is(key, "events");
    return true;
}

static bool parse_function_key(YamlParser *parse, Bytes key, Bytes value)
{
    Arena *arena = parse->profile->arena;
    if (text_is(key, "name"))
        return start_function(parse, value);
    if (parse->function == NO_INDEX)
        return false;
    uint64_t number;
    bool is_number = parse_number(value, &number);
    if (text_is(key, "bid")) {
        parse->is_in_block = true;
        parse->block = number;
        parse->has_offset = false;
        if (!number)
            place_block(parse, 0);
    } else if (parse->is_in_block) {
        return parse_block_key(parse, key, value);
    } else if (text_is(key, "fid")) {
        *int_map_slot(arena, &parse->by_id, number) = parse->function;
    } else if (text_is(key, "exec")) {
        VEC_PUSH(arena, &parse->entries, (YamlLink){.count = number, .function = parse->function});
    } else {
        return true;
    }
    return is_number;
}

static bool parse_header_key(YamlParser *parse, Bytes key, Bytes value)
{
    if (text_is(key, "dfs-order"))
        parse->is_depth_first = text_is(value, "true");
    if (text_is(key, "profile-flags"))
        parse->has_samples = value.size && memmem(value.data, value.size, "sample", 6);
    if (text_is(key, "profile-origin") && value.size && memmem(value.data, value.size, "perf", 4))
        parse->profile->is_sampled = true;
    uint64_t version;
    return !text_is(key, "profile-version") || (parse_number(value, &version) && version == 1);
}

static Bytes without_comment(Bytes value)
{
    uint8_t quote = 0;
    for (size_t at = 0; at < value.size; at++) {
        uint8_t byte = value.data[at];
        if (!quote && byte == '#' && (!at || value.data[at - 1] == ' '))
            return text_trim((Bytes){value.data, at});
        if (byte == quote || (!quote && (byte == '"' || byte == '\'')))
            quote = quote ? 0 : byte;
    }
    return value;
}

/* A list in brackets may go on over further lines. */
static bool extend_list(Bytes *value, Bytes *rest)
{
    *value = without_comment(*value);
    for (Bytes line; text_starts(*value, "[") && value->data[value->size - 1] != ']';) {
        if (!text_next_line(rest, &line))
            return false;
        line = without_comment(line);
        value->size = (size_t)(line.data - value->data) + line.size;
    }
    return true;
}

static bool parse_line(YamlParser *parse, Bytes line, Bytes *rest)
{
    Bytes key;
    Bytes value;
    if (text_starts(line, "---") || text_is(line, "...") || line.data[0] == '#')
        return true;
    if (!split_pair(text_starts(line, "- ") ? text_after(line, 2) : line, &key, &value)
        || !extend_list(&value, rest))
        return false;
    if (text_is(key, "header"))
        parse->part = IN_HEADER;
    else if (text_is(key, "functions"))
        parse->part = IN_FUNCTIONS;
    else if (text_is(key, "pseudo_probe_desc"))
        parse->part = IN_OTHER;
    else if (parse->part == IN_HEADER)
        return parse_header_key(parse, key, value);
    else if (parse->part == IN_FUNCTIONS)
        return parse_function_key(parse, key, value);
    return true;
}

/* Returns the count of the edges to blocks that the file does not place. */
static uint64_t add_successors(const YamlParser *parse)
{
    uint64_t unplaced = 0;
    VEC_EACH (link, &parse->successors) {
        uint32_t to = link->target
                          ? int_map_get(&parse->offsets, block_key(link->function, link->target))
                          : 0;
        if (to == NO_INDEX)
            unplaced = saturating_add(unplaced, link->count);
        else
            named_add(parse->profile, (Record){{link->from, link->function},
                                               {to, link->function},
                                               link->count,
                                               link->mispredicted,
                                               RECORD_BLOCK_EDGE});
    }
    return unplaced;
}

/* What is left of a function's `exec` after the calls to it came from outside. */
static void add_calls(const YamlParser *parse)
{
    NamedProfile *profile = parse->profile;
    uint64_t *called = ARENA_NEW(profile->arena, uint64_t, profile->functions.count);
    VEC_EACH (link, &parse->calls) {
        /* Only the instruction says where a secondary entry is. */
        uint32_t callee = link->entry ? NO_INDEX : int_map_get(&parse->by_id, link->target);
        Place to = callee == NO_INDEX ? PLACE_OUTSIDE : (Place){link->target_offset, callee};
        named_add(profile, (Record){{link->from, link->function},
                                    to,
                                    link->count,
                                    link->mispredicted,
                                    callee == NO_INDEX ? RECORD_BLOCK_EDGE : RECORD_TRANSFER});
        if (callee != NO_INDEX && !to.offset)
            called[callee] = saturating_add(called[callee], link->count);
    }
    VEC_EACH (link, &parse->entries)
        if (link->count > called[link->function] && !parse->has_samples)
            named_add(profile, (Record){PLACE_OUTSIDE,
                                        {0, link->function},
                                        link->count - called[link->function],
                                        0,
                                        RECORD_TRANSFER});
}

bool yaml_read(const Source *source, NamedProfile *profile, Job *job)
{
    static const char ADVICE[] =
        "make fdata instead: `rivet convert BINARY -p perf.data -o OUTPUT`, or perf2bolt without "
        "--profile-format=yaml";
    YamlParser parse = {.profile = profile, .is_depth_first = true, .function = NO_INDEX};
    Bytes line;
    for (Bytes rest = source->bytes; text_next_line(&rest, &line);)
        if (!parse_line(&parse, line, &rest))
            return text_fail(job, source->path, source->bytes, line,
                             "not as in version 1 of BOLT's YAML", ADVICE);
    if (parse.lacks_offsets || !parse.offsets.count)
        return job_fail(job, "%s has no %s, so it does not say where its counts belong\n%s",
                        source->path, parse.lacks_offsets ? "hashes of blocks" : "blocks", ADVICE);
    uint64_t unplaced = add_successors(&parse);
    add_calls(&parse);
    if (unplaced > named_branches(profile) / 100)
        job_warn(job, "%s has edges to blocks that it does not list, which are left out\n%s",
                 source->path, ADVICE);
    return true;
}
