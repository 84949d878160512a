/* Lines, words and numbers of text profiles, however an editor saved them. */
#ifndef RIVET_SUPPORT_TEXT_H
#define RIVET_SUPPORT_TEXT_H

#include "support/job.h"

static inline Bytes text_bytes(const char *text)
{
    return (Bytes){(const uint8_t *)text, strlen(text)};
}

static inline Bytes text_after(Bytes text, size_t count)
{
    return count ? (Bytes){text.data + count, text.size - count} : text;
}

static inline bool text_equal(Bytes a, Bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool text_is(Bytes text, const char *word)
{
    return text_equal(text, text_bytes(word));
}

static inline bool text_starts(Bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && text_is((Bytes){text.data, strlen(prefix)}, prefix);
}

static inline bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The one place where a file's bytes become text. They stay as they are, unless they are UTF-16. */
bool text_decode(Bytes *text, const char *path, Arena *arena, Job *job);

/* Without white space at either end. */
Bytes text_trim(Bytes text);

/* Takes a line off `rest`. It ends in LF, CR or both, which it is returned without. */
Bytes text_take_line(Bytes *rest);

/* How many lines come before the one that holds `place`. */
size_t text_line_index(Bytes text, const uint8_t *place);

/* Takes the next line that is not blank, trimmed and without a byte-order mark. */
bool text_next_line(Bytes *rest, Bytes *line);

/* Takes the next word off a line; empty at the end. A backslash escapes what follows it. */
Bytes text_next_word(Bytes *line);

/* A word without its escapes; it is copied only if it has any. */
Bytes text_unescape(Bytes word, Arena *arena);
void text_put_escaped(Buffer *out, const char *name);

/* False unless the whole word is a number that fits. "0x" is optional. */
bool text_hex(Bytes word, uint64_t *value);
bool text_decimal(Bytes word, uint64_t *value);

/* These append a space, then the number. */
void text_put_hex(Buffer *out, uint64_t value);
void text_put_decimal(Buffer *out, uint64_t value);

/* A build-id as hexadecimal digits. */
const char *text_of_id(Bytes id, Arena *arena);

/* Fails the job, naming and quoting `line`, which lies in `text`. */
bool text_fail(Job *job, const char *path, Bytes text, Bytes line, const char *cause,
               const char *advice);

#endif
