#include "formats/stored.h"

#include "support/text.h"

/* Version 2 adds "watched" records, and version 3 "time" lines. A profile is written in the
 * earliest version that can hold it. */
enum { FIRST_VERSION = 1, WATCHING_VERSION = 2, TIMED_VERSION = 3 };
static const char MAGIC[] = "rivet-profile";
static const char *const RECORD_WORDS[RECORD_KIND_COUNT] = {"branch", "edge", "sample", "call",
                                                            "watched"};

typedef struct {
    NamedProfile *profile;
    IndexVec functions; /* the profile's index for each in the file */
    /* The function whose blocks are being read, if it has a name. */
    Bytes name;
    uint32_t size;
    VEC(BlockShape) blocks;
} StoredParser;

bool stored_recognize(Bytes contents)
{
    Bytes line;
    return text_next_line(&contents, &line) && text_is(text_next_word(&line), MAGIC);
}

static bool parse_number(Bytes *line, uint32_t *number)
{
    uint64_t value;
    bool is_good = text_hex(text_next_word(line), &value) && value <= UINT32_MAX;
    *number = (uint32_t)value;
    return is_good;
}

static bool parse_index(Bytes *line, uint32_t *index)
{
    Bytes word = text_next_word(line);
    uint64_t value = NO_INDEX;
    bool is_good = text_is(word, "-") || (text_decimal(word, &value) && value < NO_INDEX);
    *index = (uint32_t)value;
    return is_good;
}

static bool end_function(StoredParser *parse)
{
    if (!parse->name.size)
        return true;
    Shape shape = {parse->blocks.items, (uint32_t)parse->blocks.count, parse->size};
    VEC_EACH (block, &parse->blocks)
        if ((block->taken != NO_INDEX && block->taken >= shape.block_count)
            || (block->next != NO_INDEX && block->next >= shape.block_count))
            return false;
    uint32_t index = named_function(parse->profile, parse->name, &shape);
    VEC_PUSH(parse->profile->arena, &parse->functions, index);
    parse->name.size = parse->blocks.count = 0;
    return true;
}

static bool parse_block(StoredParser *parse, Bytes *line)
{
    BlockShape block;
    if (!parse->name.size || !parse_number(line, &block.offset) || !parse_number(line, &block.last)
        || !parse_index(line, &block.insn_count) || !parse_number(line, &block.exact)
        || !parse_number(line, &block.loose) || !parse_number(line, &block.ending)
        || !parse_number(line, &block.calls) || !parse_index(line, &block.taken)
        || !parse_index(line, &block.next))
        return false;
    bool is_in_order =
        parse->blocks.count ? block.offset > VEC_LAST(&parse->blocks)->offset : !block.offset;
    VEC_PUSH(parse->profile->arena, &parse->blocks, block);
    return is_in_order && block.offset <= block.last && block.last < parse->size;
}

static bool parse_place(const StoredParser *parse, Bytes *line, Place *place)
{
    if (!parse_index(line, &place->function) || !text_hex(text_next_word(line), &place->offset))
        return false;
    if (place->function == NO_INDEX)
        return !place->offset;
    if (place->function >= parse->functions.count)
        return false;
    place->function = parse->functions.items[place->function];
    return true;
}

static bool parse_record(StoredParser *parse, RecordKind kind, Bytes *line)
{
    Record record = {.to = PLACE_OUTSIDE, .kind = kind};
    if (!parse_place(parse, line, &record.from)
        || (kind != RECORD_SAMPLE && !parse_place(parse, line, &record.to))
        || !text_decimal(text_next_word(line), &record.count)
        || (line->size && !text_decimal(text_next_word(line), &record.mispredicted)))
        return false;
    named_add(parse->profile, record);
    return true;
}

static bool parse_time(NamedProfile *profile, Bytes *line)
{
    TimeKind kind = time_kind_of(text_next_word(line));
    uint64_t count;
    if (kind == TIME_KIND_COUNT || !text_decimal(text_next_word(line), &count))
        return false;
    time_add(&profile->time, kind, text_unescape(text_next_word(line), profile->arena), count,
             profile->arena);
    return true;
}

static bool parse_line(StoredParser *parse, Bytes word, Bytes *line)
{
    NamedProfile *profile = parse->profile;
    if (text_is(word, "block"))
        return parse_block(parse, line);
    if (!end_function(parse))
        return false;
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++)
        if (text_is(word, RECORD_WORDS[kind]))
            return parse_record(parse, kind, line);
    if (text_is(word, "time"))
        return parse_time(profile, line);
    if (text_is(word, "function")) {
        parse->name = text_unescape(text_next_word(line), profile->arena);
        return parse_number(line, &parse->size) && parse->name.data[0];
    }
    if (text_is(word, "build-id")) {
        Bytes id = text_next_word(line);
        const char *text = arena_string(profile->arena, (const char *)id.data, id.size);
        named_add_build_id(profile, text);
        return id.size && strspn(text, "0123456789abcdef") == id.size;
    }
    profile->is_sampled |= text_is(word, "sampled");
    return text_is(word, "sampled") || text_is(word, "end");
}

bool stored_read(const Source *source, NamedProfile *profile, Job *job)
{
    StoredParser parse = {.profile = profile};
    Bytes word = {0};
    Bytes line;
    for (Bytes rest = source->bytes; text_next_line(&rest, &line);) {
        Bytes fields = line;
        word = text_next_word(&fields);
        uint64_t version;
        bool is_good;
        if (text_is(word, MAGIC)) {
            is_good = end_function(&parse) && text_decimal(fields = text_trim(fields), &version);
            if (is_good && (version < FIRST_VERSION || version > TIMED_VERSION))
                return text_fail(job, source->path, source->bytes, line,
                                 "an unknown version of the format", "upgrade rivet");
            parse.functions.count = 0;
        } else {
            is_good = parse_line(&parse, word, &fields) && !fields.size;
        }
        if (!is_good)
            return text_fail(job, source->path, source->bytes, line,
                             "this line, or the function before it, is damaged",
                             "copy the file again, or convert the profile again");
    }
    return text_is(word, "end")
           || job_fail(job, "%s was cut short: its last line is not \"end\"\ncopy it again",
                       source->path);
}

static void put_index(Buffer *out, uint32_t index)
{
    if (index == NO_INDEX)
        buffer_puts(out, " -");
    else
        text_put_decimal(out, index);
}

static void put_function(const NamedFunction *function, Buffer *out)
{
    buffer_puts(out, "function ");
    text_put_escaped(out, function->name);
    text_put_hex(out, function->shape.size);
    for (uint32_t i = 0; i < function->shape.block_count; i++) {
        const BlockShape *block = &function->shape.blocks[i];
        buffer_puts(out, "\nblock");
        text_put_hex(out, block->offset);
        text_put_hex(out, block->last);
        put_index(out, block->insn_count);
        text_put_hex(out, block->exact);
        text_put_hex(out, block->loose);
        text_put_hex(out, block->ending);
        text_put_hex(out, block->calls);
        put_index(out, block->taken);
        put_index(out, block->next);
    }
    buffer_puts(out, "\n");
}

static void put_record(const Record *record, Buffer *out)
{
    buffer_puts(out, RECORD_WORDS[record->kind]);
    put_index(out, record->from.function);
    text_put_hex(out, record->from.offset);
    if (record->kind != RECORD_SAMPLE) {
        put_index(out, record->to.function);
        text_put_hex(out, record->to.offset);
    }
    text_put_decimal(out, record->count);
    if (record->mispredicted)
        text_put_decimal(out, record->mispredicted);
    buffer_puts(out, "\n");
}

static void put_time(const TimeEntry *entry, Buffer *out)
{
    buffer_printf(out, "time %s", time_kind_word(entry->kind));
    text_put_decimal(out, entry->count);
    buffer_puts(out, entry->name[0] ? " " : "");
    text_put_escaped(out, entry->name);
    buffer_puts(out, "\n");
}

static int version_for(const NamedProfile *profile)
{
    if (profile->time.count)
        return TIMED_VERSION;
    return named_total(profile, RECORD_WATCHED) ? WATCHING_VERSION : FIRST_VERSION;
}

void stored_write(const NamedProfile *profile, Buffer *out)
{
    buffer_printf(out, "%s %d\n", MAGIC, version_for(profile));
    VEC_EACH (build_id, &profile->build_ids)
        buffer_printf(out, "build-id %s\n", *build_id);
    if (profile->is_sampled)
        buffer_puts(out, "sampled\n");
    VEC_EACH (function, &profile->functions)
        put_function(function, out);
    VEC_EACH (record, &profile->records)
        put_record(record, out);
    VEC_EACH (entry, &profile->time)
        put_time(entry, out);
    buffer_puts(out, "end\n");
}
