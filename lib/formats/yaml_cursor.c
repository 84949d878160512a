#include "formats/yaml_cursor.h"

#include "support/text.h"

#include <yaml.h>

/* libyaml's time grows with the square of the depth. */
enum { MAX_DEPTH = 64 };

struct YamlCursor {
    const Source *source;
    const char *advice;
    Job *job;
    yaml_parser_t parser;
    yaml_event_t next, current;
    Bytes unread;
    unsigned depth;
    bool has_failed;
    bool is_absent; /* the mapping or sequence that was just entered */
};

static void release(void *argument)
{
    YamlCursor *cursor = argument;
    yaml_event_delete(&cursor->next);
    yaml_event_delete(&cursor->current);
    yaml_parser_delete(&cursor->parser);
}

static int feed(void *argument, unsigned char *buffer, size_t room, size_t *size)
{
    YamlCursor *cursor = argument;
    Bytes chunk = {cursor->unread.data, MIN(room, cursor->unread.size)};
    memcpy(buffer, chunk.data, chunk.size);
    *size = chunk.size;
    cursor->unread = text_after(cursor->unread, chunk.size);
    if (cursor->source->file)
        input_forget(cursor->source->file, chunk);
    return 1;
}

static void fail_at(YamlCursor *cursor, size_t line_index, const char *cause)
{
    if (cursor->has_failed)
        return;
    cursor->has_failed = true;
    Bytes rest = cursor->source->bytes;
    Bytes line = text_take_line(&rest);
    for (; line_index && rest.size; line_index--)
        line = text_take_line(&rest);
    text_fail(cursor->job, cursor->source->path, cursor->source->bytes, text_trim(line), cause,
              cursor->advice);
}

void yaml_reject(YamlCursor *cursor, const char *cause)
{
    fail_at(cursor, cursor->current.start_mark.line, cause);
}

static void fail_syntax(YamlCursor *cursor)
{
    const yaml_parser_t *parser = &cursor->parser;
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        give_up();
    const char *cause = arena_format(cursor->job->arena, "not YAML (%s)", parser->problem);
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        Bytes text = cursor->source->bytes;
        line = text_line_index(text, text.data + MIN(parser->problem_offset, text.size));
    }
    fail_at(cursor, line, cause);
}

/* Returns the type of the event that it takes. */
static yaml_event_type_t take(YamlCursor *cursor)
{
    if (cursor->has_failed)
        return YAML_NO_EVENT;
    yaml_event_delete(&cursor->current);
    cursor->current = cursor->next;
    if (!yaml_parser_parse(&cursor->parser, &cursor->next))
        fail_syntax(cursor);
    yaml_event_type_t type = cursor->current.type;
    cursor->depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
    cursor->depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
    if (cursor->depth > MAX_DEPTH)
        yaml_reject(cursor, "nested more than 64 deep");
    return cursor->has_failed ? YAML_NO_EVENT : type;
}

YamlCursor *yaml_open(const Source *source, const char *advice, Job *job)
{
    YamlCursor *cursor = ARENA_NEW(job->arena, YamlCursor, 1);
    *cursor = (YamlCursor){source, advice, job, .unread = source->bytes};
    job_defer(job, release, cursor);
    if (!yaml_parser_initialize(&cursor->parser))
        give_up();
    yaml_parser_set_input(&cursor->parser, feed, cursor);
    take(cursor);
    return cursor;
}

bool yaml_close(YamlCursor *cursor)
{
    release(cursor);
    return !cursor->has_failed;
}

bool yaml_next_document(YamlCursor *cursor)
{
    take(cursor); /* the start of the stream, or the end of the document before */
    return take(cursor) == YAML_DOCUMENT_START_EVENT;
}

static Bytes current_text(const YamlCursor *cursor)
{
    if (cursor->has_failed || cursor->current.type != YAML_SCALAR_EVENT)
        return text_bytes("");
    return (Bytes){cursor->current.data.scalar.value, cursor->current.data.scalar.length};
}

static void enter(YamlCursor *cursor, yaml_event_type_t start, const char *cause)
{
    yaml_event_type_t type = take(cursor);
    cursor->is_absent = type == YAML_SCALAR_EVENT && !current_text(cursor).size;
    if (type != start && !cursor->is_absent)
        yaml_reject(cursor, cause);
}

static bool has_more(YamlCursor *cursor, yaml_event_type_t end)
{
    bool is_over = cursor->is_absent || cursor->has_failed;
    cursor->is_absent = false;
    if (is_over || cursor->next.type != end)
        return !is_over;
    take(cursor);
    return false;
}

void yaml_enter_mapping(YamlCursor *cursor)
{
    job_stop_if_cancelled(cursor->job);
    enter(cursor, YAML_MAPPING_START_EVENT, "keys and values should start here");
}

bool yaml_next_key(YamlCursor *cursor)
{
    if (!has_more(cursor, YAML_MAPPING_END_EVENT))
        return false;
    yaml_text(cursor);
    return !cursor->has_failed;
}

bool yaml_key_is(const YamlCursor *cursor, const char *key)
{
    return text_is(current_text(cursor), key);
}

void yaml_enter_sequence(YamlCursor *cursor)
{
    enter(cursor, YAML_SEQUENCE_START_EVENT, "a list should start here");
}

bool yaml_next_item(YamlCursor *cursor)
{
    return has_more(cursor, YAML_SEQUENCE_END_EVENT);
}

Bytes yaml_text(YamlCursor *cursor)
{
    if (take(cursor) != YAML_SCALAR_EVENT)
        yaml_reject(cursor, "a name or a number should stand here");
    return current_text(cursor);
}

uint64_t yaml_number(YamlCursor *cursor)
{
    Bytes word = yaml_text(cursor);
    uint64_t number;
    if (text_starts(word, "0x") ? text_hex(word, &number) : text_decimal(word, &number))
        return number;
    yaml_reject(cursor, "a value is not a whole number below 2^64");
    return 0;
}

void yaml_skip(YamlCursor *cursor)
{
    unsigned depth = cursor->depth;
    while (take(cursor) != YAML_NO_EVENT && cursor->depth > depth)
        ;
}
