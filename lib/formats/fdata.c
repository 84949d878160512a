#include "formats/fdata.h"

#include "profile/gather.h"
#include "support/parallel.h"
#include "support/text.h"

enum { CHUNK_SIZE = 1 << 20, KIND_MEMORY = 3, KIND_LAST = 5 };

typedef struct {
    bool has_samples, is_translated;
} FdataHeader;

typedef struct {
    Bytes name; /* still escaped; empty for outside the binary */
    uint64_t offset;
    bool is_memory;
} Location;

typedef struct {
    Location from, to;
    uint64_t count, mispredicted;
    RecordKind kind; /* RECORD_KIND_COUNT for a line that means nothing here */
} Line;

static bool parse_header_line(Bytes line, FdataHeader *header)
{
    Bytes word = text_next_word(&line);
    header->has_samples |= text_is(word, "no_lbr");
    header->is_translated |= text_is(word, "boltedcollection");
    return text_is(word, "no_lbr") || text_is(word, "boltedcollection");
}

static FdataHeader take_header(Bytes *text)
{
    FdataHeader header = {0};
    Bytes line;
    for (Bytes rest = *text; text_next_line(&rest, &line) && parse_header_line(line, &header);)
        *text = rest;
    return header;
}

bool fdata_recognize(Bytes contents)
{
    FdataHeader header = take_header(&contents);
    Bytes line;
    uint64_t kind;
    return header.has_samples || header.is_translated
           || (text_next_line(&contents, &line) && text_decimal(text_next_word(&line), &kind));
}

/* The parsers return what is wrong, or NULL. */
static const char *parse_location(Bytes *text, Location *location)
{
    Bytes kind = text_next_word(text);
    location->name = text_next_word(text);
    Bytes offset = text_next_word(text);
    if (!offset.size)
        return "too few fields";
    if (memchr(location->name.data, 0, location->name.size))
        return "a name holds a zero byte";
    unsigned number = kind.data[0] - (unsigned)'0';
    if (kind.size != 1 || number > KIND_LAST)
        return "the kind of a symbol is not 0 to 5";
    if (!text_hex(offset, &location->offset))
        return "an offset is not a 64-bit hexadecimal number";
    location->is_memory = number >= KIND_MEMORY;
    if (number % KIND_MEMORY == 0)
        location->name.size = location->offset = 0;
    return NULL;
}

static const char *parse_count(Bytes *text, uint64_t *count)
{
    Bytes word = text_next_word(text);
    if (!word.size)
        return "too few fields";
    return text_decimal(word, count) ? NULL : "a count is not a whole number below 2^64";
}

static const char *parse_line(Bytes text, FdataHeader header, Line *line)
{
    *line = (Line){.kind = header.has_samples ? RECORD_SAMPLE : RECORD_TRANSFER};
    FdataHeader again = {0};
    /* Profiles that were joined with cat repeat their header. */
    if (text.data[0] > '9' && parse_header_line(text, &again)) {
        line->kind = RECORD_KIND_COUNT;
        return again.has_samples && !header.has_samples ? "samples follow branches" : NULL;
    }
    const char *fault = parse_location(&text, &line->from);
    if (!fault && (line->from.is_memory || !header.has_samples))
        fault = parse_location(&text, &line->to);
    if (!fault && !line->from.is_memory && !header.has_samples)
        fault = parse_count(&text, &line->mispredicted);
    if (!fault)
        fault = parse_count(&text, &line->count);
    if (!fault && text.size)
        fault = "too many fields";
    /* Calls from call chains are stored as loads of the callee's first byte. */
    if (line->from.is_memory) {
        bool is_call = line->from.name.size && line->to.name.size && !line->to.offset;
        line->kind = is_call && header.has_samples ? RECORD_CHAIN_CALL : RECORD_KIND_COUNT;
    }
    return fault;
}

static bool fail_line(const Source *source, Bytes text, FdataHeader header, Job *job)
{
    Line line;
    return text_fail(job, source->path, source->bytes, text, parse_line(text, header, &line),
                     header.has_samples
                         ? "after no_lbr a line is KIND NAME OFFSET COUNT; mend or remove this one"
                         : "a line is KIND NAME OFFSET KIND NAME OFFSET MISPREDICTED COUNT; mend "
                           "or remove this one");
}

/* Takes whole lines of about CHUNK_SIZE bytes off `rest`. */
static Bytes take_chunk(Bytes *rest)
{
    Bytes chunk = *rest;
    if (rest->size > CHUNK_SIZE) {
        const uint8_t *end = memchr(rest->data + CHUNK_SIZE, '\n', rest->size - CHUNK_SIZE);
        chunk.size = end ? (size_t)(end - rest->data) + 1 : rest->size;
    }
    *rest = text_after(*rest, chunk.size);
    return chunk;
}

static Place place_of(const Location *location, NamedProfile *profile)
{
    if (!location->name.size)
        return PLACE_OUTSIDE;
    Bytes name = text_unescape(location->name, profile->arena);
    return (Place){location->offset, named_function(profile, name, NULL)};
}

static bool read_chunk(const Source *source, Bytes chunk, FdataHeader header, NamedProfile *profile,
                       Job *job)
{
    for (Bytes text; text_next_line(&chunk, &text);) {
        Line line;
        if (parse_line(text, header, &line))
            return fail_line(source, text, header, job);
        if (line.kind == RECORD_KIND_COUNT)
            continue;
        Record record = {.count = line.count, .mispredicted = line.mispredicted, .kind = line.kind};
        record.from = place_of(&line.from, profile);
        record.to = place_of(&line.to, profile);
        named_add(profile, record);
        profile->is_sampled |= line.mispredicted != 0;
    }
    return true;
}

bool fdata_read(const Source *source, NamedProfile *profile, Job *job)
{
    Bytes rest = source->bytes;
    FdataHeader header = take_header(&rest);
    profile->is_translated |= header.is_translated;
    while (rest.size) {
        Bytes chunk = take_chunk(&rest);
        if (!read_chunk(source, chunk, header, profile, job))
            return false;
        if (source->file)
            input_forget_passed(source->file, chunk);
    }
    return true;
}

typedef struct {
    Bytes text;
    Bytes bad_line;
    Profile profile;
    uint64_t unknown;
    unsigned worker; /* whose arena holds `profile` */
} LineBatch;

typedef struct {
    const Source *source;
    const Loader *loader;
    FdataHeader header;
    VEC(LineBatch) chunks;
} FdataParser;

/* Neighbouring lines mostly name the same function. */
typedef struct {
    Bytes name;
    uint64_t address; /* UNKNOWN_CODE if the program lacks it */
} LastName;

static uint64_t address_of(const Location *location, LastName *last, const Names *names,
                           Arena *scratch)
{
    if (!location->name.size)
        return OUTSIDE;
    if (!text_equal(location->name, last->name)) {
        last->name = location->name;
        if (!names_find(names, text_unescape(last->name, scratch), &last->address, scratch))
            last->address = UNKNOWN_CODE;
    }
    return offset_address(last->address, location->offset);
}

static void load_chunk(void *context, size_t index, Worker *worker)
{
    const FdataParser *parse = context;
    const Names *names = parse->loader->names;
    LineBatch *chunk = &parse->chunks.items[index];
    chunk->worker = worker->index;
    LastName last = {0};
    Bytes text;
    for (Bytes rest = chunk->text; text_next_line(&rest, &text);) {
        Line line;
        if (parse_line(text, parse->header, &line)) {
            chunk->bad_line = text;
            return;
        }
        if (line.kind == RECORD_KIND_COUNT)
            continue;
        Transfer found = {.count = line.count, .mispredicted = line.mispredicted};
        found.from = address_of(&line.from, &last, names, &worker->scratch);
        LastName target = last;
        found.to = address_of(&line.to, &target, names, &worker->scratch);
        profile_add(&chunk->profile, &worker->arena, line.kind, found, &chunk->unknown);
    }
    if (parse->source->file)
        input_forget(parse->source->file, chunk->text);
}

bool fdata_load(const Source *source, Loader *loader, Job *job)
{
    Bytes rest = source->bytes;
    FdataParser parse = {.source = source, .loader = loader, .header = take_header(&rest)};
    while (rest.size) {
        LineBatch chunk = {.text = take_chunk(&rest)};
        VEC_PUSH(job->arena, &parse.chunks, chunk);
    }
    parallel_for(job, parse.chunks.count, load_chunk, &parse);
    loader->has_named = true;
    size_t transfer_count = 0;
    VEC_EACH (chunk, &parse.chunks)
        transfer_count += chunk->profile.transfers.count;
    VEC_RESERVE(job->arena, &loader->profile->transfers, transfer_count);
    VEC_EACH (chunk, &parse.chunks) {
        if (chunk->bad_line.size)
            return fail_line(source, chunk->bad_line, parse.header, job);
        profile_append(loader->profile, job->arena, &chunk->profile);
        profile_release(&chunk->profile, &job->workers[chunk->worker].arena);
        loader->unknown = saturating_add(loader->unknown, chunk->unknown);
    }
    return true;
}

static void put_place(const NamedProfile *profile, Place place, const char *kind, Buffer *out)
{
    if (place.function == NO_INDEX) {
        buffer_puts(out, "0 [unknown] 0");
        return;
    }
    buffer_puts(out, kind);
    text_put_escaped(out, profile->functions.items[place.function].name);
    text_put_hex(out, place.offset);
}

static void put_records(const NamedProfile *profile, RecordKind kind, Buffer *out)
{
    const char *symbol_kind = kind == RECORD_CHAIN_CALL ? "4 " : "1 ";
    VEC_EACH (record, &profile->records) {
        if (record->kind != kind)
            continue;
        put_place(profile, record->from, symbol_kind, out);
        if (kind != RECORD_SAMPLE) {
            buffer_puts(out, " ");
            put_place(profile, record->to, symbol_kind, out);
        }
        if (kind == RECORD_TRANSFER)
            text_put_decimal(out, record->mispredicted);
        text_put_decimal(out, record->count);
        buffer_puts(out, "\n");
    }
}

void fdata_write(const NamedProfile *profile, Buffer *out)
{
    bool has_samples = named_total(profile, RECORD_SAMPLE);
    if (has_samples && profile->event && !strchr(profile->event, ' '))
        buffer_printf(out, "no_lbr %s:\n", profile->event);
    else if (has_samples)
        buffer_puts(out, "no_lbr\n");
    if (profile->is_translated)
        buffer_puts(out, "boltedcollection\n");
    put_records(profile, has_samples ? RECORD_SAMPLE : RECORD_TRANSFER, out);
    if (has_samples)
        put_records(profile, RECORD_CHAIN_CALL, out);
}
