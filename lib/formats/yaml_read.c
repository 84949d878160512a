#include "formats/yaml.h"
#include "formats/yaml_cursor.h"
#include "support/text.h"

static const char ADVICE[] =
    "make fdata instead: `rivet convert BINARY -p perf.data -o OUTPUT`, or perf2bolt without "
    "--profile-format=yaml";

/* An element of `calls` or `succ`. */
typedef struct {
    uint64_t from; /* an offset in the function */
    uint64_t target, target_offset, entry;
    uint64_t count, mispredicted;
    uint32_t function;
} YamlLink;

typedef VEC(YamlLink) YamlLinkVec;

typedef struct {
    uint64_t id, offset, events, insn_count;
} YamlBlock;

/* One document. */
typedef struct {
    NamedProfile *profile;
    YamlCursor *cursor;
    bool is_depth_first, has_samples, is_rivets, has_xxh3;
    bool lacks_offsets;

    VEC(YamlBlock) blocks; /* of the current function, whose name may come after them */
    IntMap offsets;        /* by function and block */
    IntMap by_id;          /* functions, by `fid` */
    YamlLinkVec successors, calls, entries;
} YamlParser;

bool yaml_recognize(Bytes contents)
{
    for (Bytes line; text_next_line(&contents, &line);)
        if (line.data[0] != '#')
            return text_starts(line, "---") || text_starts(line, "header:")
                   || text_starts(line, "%YAML");
    return false;
}

static uint64_t block_key(uint32_t function, uint64_t block)
{
    return (uint64_t)function << 32 | (uint32_t)block;
}

static void read_links(YamlParser *parse, YamlLinkVec *links)
{
    YamlCursor *cursor = parse->cursor;
    for (yaml_enter_sequence(cursor); yaml_next_item(cursor);) {
        YamlLink link = {0};
        const struct {
            const char *key;
            uint64_t *value;
        } fields[] = {{"bid", &link.target},       {"fid", &link.target}, {"cnt", &link.count},
                      {"mis", &link.mispredicted}, {"off", &link.from},   {"disc", &link.entry},
                      {"to", &link.target_offset}};
        for (yaml_enter_mapping(cursor); yaml_next_key(cursor);) {
            size_t i = 0;
            while (i < COUNT_OF(fields) && !yaml_key_is(cursor, fields[i].key))
                i++;
            if (i < COUNT_OF(fields))
                *fields[i].value = yaml_number(cursor);
            else
                yaml_skip(cursor);
        }
        VEC_PUSH(parse->profile->arena, links, link);
    }
}

/* Blocks come in the order of their addresses, which shows where the 16 bits have wrapped. */
static uint64_t unwrap(const YamlParser *parse, uint64_t hash)
{
    uint64_t offset = hash % YAML_OFFSET_LIMIT;
    if (parse->is_depth_first || !parse->blocks.count)
        return offset;
    uint64_t previous = VEC_LAST(&parse->blocks)->offset;
    offset += previous / YAML_OFFSET_LIMIT * YAML_OFFSET_LIMIT;
    return offset + YAML_OFFSET_LIMIT / 2 < previous ? offset + YAML_OFFSET_LIMIT : offset;
}

static void read_block(YamlParser *parse)
{
    const uint64_t unknown = UINT64_MAX;
    YamlCursor *cursor = parse->cursor;
    size_t successor = parse->successors.count, call = parse->calls.count;
    YamlBlock block = {.id = unknown, .offset = unknown};
    uint64_t hashed_offset = unknown;
    for (yaml_enter_mapping(cursor); yaml_next_key(cursor);) {
        if (yaml_key_is(cursor, "bid"))
            block.id = yaml_number(cursor);
        else if (yaml_key_is(cursor, "hash"))
            hashed_offset = unwrap(parse, yaml_number(cursor));
        else if (yaml_key_is(cursor, "offset"))
            block.offset = (uint32_t)yaml_number(cursor);
        else if (yaml_key_is(cursor, "insns"))
            block.insn_count = yaml_number(cursor);
        else if (yaml_key_is(cursor, "events"))
            block.events = yaml_number(cursor);
        else if (yaml_key_is(cursor, "succ"))
            read_links(parse, &parse->successors);
        else if (yaml_key_is(cursor, "calls"))
            read_links(parse, &parse->calls);
        else
            yaml_skip(cursor);
    }
    if (block.id == unknown)
        yaml_reject(cursor, "the block that ends here has no bid");
    if (block.offset == unknown)
        block.offset = hashed_offset == unknown && !block.id ? 0 : hashed_offset;
    if (block.offset == unknown) {
        parse->lacks_offsets |=
            block.events || successor < parse->successors.count || call < parse->calls.count;
        return;
    }
    for (; successor < parse->successors.count; successor++)
        parse->successors.items[successor].from += block.offset;
    for (; call < parse->calls.count; call++)
        parse->calls.items[call].from += block.offset;
    VEC_PUSH(parse->profile->arena, &parse->blocks, block);
}

/* Names need not be UTF-8, so rivet writes each byte as the character with its number. */
static Bytes bytes_of_characters(Bytes text, Arena *arena)
{
    Buffer bytes = {.arena = arena};
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if (byte == 0xc2 || byte == 0xc3)
            byte = (uint8_t)(byte << 6 | (text.data[++at] & 0x3f));
        buffer_le(&bytes, 1, byte);
    }
    return buffer_bytes(&bytes);
}

static uint32_t read_name(const YamlParser *parse)
{
    Bytes name = yaml_text(parse->cursor);
    if (parse->is_rivets)
        name = bytes_of_characters(name, parse->profile->arena);
    /* BOLT adds "(*2)" to the name of a function that has two. */
    const uint8_t *mark = name.size ? memmem(name.data, name.size, "(*", 2) : NULL;
    name.size = mark ? (size_t)(mark - name.data) : name.size;
    return name.size && name.data[0] ? named_function(parse->profile, name, NULL) : NO_INDEX;
}

/* Keeps BOLT's own division of a function into blocks, so that BOLT accepts a sum of such files. */
static void keep_outline(const YamlParser *parse, Outline outline, uint32_t function)
{
    Arena *arena = parse->profile->arena;
    if (!outline.hash || !parse->has_xxh3 || parse->is_depth_first)
        return;
    VEC_EACH (block, &parse->blocks)
        VEC_PUSH(arena, &outline.blocks,
                 (OutlineBlock){block->offset, (uint32_t)block->id, (uint32_t)block->insn_count});
    outline_add(&parse->profile->functions.items[function].outline, &outline, arena);
}

static void place_blocks(YamlParser *parse, uint32_t function)
{
    VEC_EACH (block, &parse->blocks) {
        *int_map_slot(parse->profile->arena, &parse->offsets, block_key(function, block->id)) =
            (uint32_t)block->offset;
        if (block->events)
            named_add(
                parse->profile,
                (Record){
                    {block->offset, function}, PLACE_OUTSIDE, block->events, 0, RECORD_SAMPLE});
    }
    parse->blocks.count = 0;
}

static void read_function(YamlParser *parse)
{
    YamlCursor *cursor = parse->cursor;
    size_t successor = parse->successors.count, call = parse->calls.count;
    uint32_t function = NO_INDEX;
    uint64_t id = 0, entries = 0;
    Outline outline = {0};
    for (yaml_enter_mapping(cursor); yaml_next_key(cursor);) {
        if (yaml_key_is(cursor, "name"))
            function = read_name(parse);
        else if (yaml_key_is(cursor, "fid"))
            id = yaml_number(cursor);
        else if (yaml_key_is(cursor, "exec"))
            entries = yaml_number(cursor);
        else if (yaml_key_is(cursor, "hash"))
            outline.hash = yaml_number(cursor);
        else if (yaml_key_is(cursor, "nblocks"))
            outline.block_count = (uint32_t)yaml_number(cursor);
        else if (!yaml_key_is(cursor, "blocks"))
            yaml_skip(cursor);
        else
            for (yaml_enter_sequence(cursor); yaml_next_item(cursor);)
                read_block(parse);
    }
    if (function == NO_INDEX) {
        yaml_reject(cursor, "the function that ends here has no name");
        return;
    }
    for (; successor < parse->successors.count; successor++)
        parse->successors.items[successor].function = function;
    for (; call < parse->calls.count; call++)
        parse->calls.items[call].function = function;
    keep_outline(parse, outline, function);
    place_blocks(parse, function);
    /* A call to 0 leaves the binary. */
    if (id)
        *int_map_slot(parse->profile->arena, &parse->by_id, id) = function;
    VEC_PUSH(parse->profile->arena, &parse->entries,
             (YamlLink){.count = entries, .function = function});
}

static void read_header(YamlParser *parse)
{
    YamlCursor *cursor = parse->cursor;
    if (parse->entries.count)
        yaml_reject(cursor, "the header comes after the functions");
    for (yaml_enter_mapping(cursor); yaml_next_key(cursor);) {
        if (yaml_key_is(cursor, "profile-version")) {
            if (yaml_number(cursor) != 1)
                yaml_reject(cursor, "not version 1 of BOLT's YAML");
        } else if (yaml_key_is(cursor, "dfs-order")) {
            parse->is_depth_first = text_is(yaml_text(cursor), "true");
        } else if (yaml_key_is(cursor, "hash-func")) {
            parse->has_xxh3 = text_is(yaml_text(cursor), "xxh3");
        } else if (yaml_key_is(cursor, "profile-origin")) {
            Bytes origin = yaml_text(cursor);
            parse->is_rivets = text_starts(origin, "rivet");
            parse->profile->is_sampled |= memmem(origin.data, origin.size, "perf", 4) != NULL;
        } else if (yaml_key_is(cursor, "profile-flags")) {
            for (yaml_enter_sequence(cursor); yaml_next_item(cursor);)
                parse->has_samples |= text_is(yaml_text(cursor), "sample");
        } else {
            yaml_skip(cursor);
        }
    }
}

static void read_document(YamlParser *parse)
{
    YamlCursor *cursor = parse->cursor;
    for (yaml_enter_mapping(cursor); yaml_next_key(cursor);) {
        if (yaml_key_is(cursor, "header"))
            read_header(parse);
        else if (!yaml_key_is(cursor, "functions"))
            yaml_skip(cursor);
        else
            for (yaml_enter_sequence(cursor); yaml_next_item(cursor);)
                read_function(parse);
    }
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

static Bytes name_in_comment(Bytes digits, Arena *arena)
{
    Buffer name = {.arena = arena};
    for (uint64_t byte; digits.size >= 2 && text_hex((Bytes){digits.data, 2}, &byte);
         digits = text_after(digits, 2))
        buffer_le(&name, 1, byte);
    return buffer_bytes(&name);
}

static void read_watched(Bytes digits, NamedProfile *profile)
{
    Bytes name = name_in_comment(digits, profile->arena);
    if (name.size && name.data[0])
        named_add(
            profile,
            (Record){
                {0, named_function(profile, name, NULL)}, PLACE_OUTSIDE, 1, 0, RECORD_WATCHED});
}

static void read_time(Bytes words, NamedProfile *profile)
{
    TimeKind kind = time_kind_of(text_next_word(&words));
    uint64_t count;
    if (kind != TIME_KIND_COUNT && text_decimal(text_next_word(&words), &count))
        time_add(&profile->time, kind, name_in_comment(text_next_word(&words), profile->arena),
                 count, profile->arena);
}

static void read_comments(Bytes text, NamedProfile *profile)
{
    for (Bytes line; text_next_line(&text, &line);) {
        if (text_starts(line, YAML_WATCHED_COMMENT))
            read_watched(text_after(line, strlen(YAML_WATCHED_COMMENT)), profile);
        else if (text_starts(line, YAML_TIME_COMMENT))
            read_time(text_after(line, strlen(YAML_TIME_COMMENT)), profile);
    }
}

bool yaml_read(const Source *source, NamedProfile *profile, Job *job)
{
    YamlCursor *cursor = yaml_open(source, ADVICE, job);
    uint64_t unplaced = 0;
    bool lacks_offsets = false, has_blocks = false;
    /* Files that were joined with cat each number their own functions. */
    while (yaml_next_document(cursor)) {
        YamlParser parse = {.profile = profile, .cursor = cursor, .is_depth_first = true};
        read_document(&parse);
        if (job->error)
            break;
        unplaced = saturating_add(unplaced, add_successors(&parse));
        add_calls(&parse);
        lacks_offsets |= parse.lacks_offsets;
        has_blocks |= parse.offsets.count != 0;
    }
    if (!yaml_close(cursor))
        return false;
    read_comments(source->bytes, profile);
    if (lacks_offsets || !has_blocks)
        return job_fail(job, "%s has no %s, so it does not say where its counts belong\n%s",
                        source->path, lacks_offsets ? "hashes of blocks" : "blocks", ADVICE);
    if (unplaced > named_branches(profile) / 100)
        job_warn(job, "%s has edges to blocks that it does not list, which are left out\n%s",
                 source->path, ADVICE);
    return true;
}
