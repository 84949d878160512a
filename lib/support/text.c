#include "support/text.h"

#include "support/unicode.h"

bool text_decode(Bytes *text, const char *path, Arena *arena, Job *job)
{
    Bytes saved = *text;
    if (!utf16_has_mark(saved.data, saved.size))
        return true;
    uint8_t *decoded = ARENA_NEW(arena, uint8_t, saved.size / 2 * 3);
    text->data = decoded;
    return utf16_to_utf8(saved.data, saved.size, decoded, &text->size)
           || job_fail(job, "%s starts as UTF-16, but is damaged or cut short\nsave it as UTF-8",
                       path);
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

Bytes text_trim(Bytes text)
{
    while (text.size && is_space(text.data[0]))
        text = text_after(text, 1);
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Looks a little way at a time, since a file may have only one of the two characters. */
static size_t find_line_end(Bytes text, size_t at)
{
    enum { WINDOW = 1024 };
    for (; at < text.size; at += WINDOW) {
        const uint8_t *start = text.data + at;
        size_t size = MIN(text.size - at, WINDOW);
        const uint8_t *feed = memchr(start, '\n', size);
        const uint8_t *carriage = memchr(start, '\r', feed ? (size_t)(feed - start) : size);
        if (carriage || feed)
            return (size_t)((carriage ? carriage : feed) - text.data);
    }
    return text.size;
}

Bytes text_take_line(Bytes *rest)
{
    Bytes line = {rest->data, find_line_end(*rest, 0)};
    /* A name may hold an escaped carriage return. */
    while (line.size && line.size < rest->size && line.data[line.size] == '\r'
           && line.data[line.size - 1] == '\\')
        line.size = find_line_end(*rest, line.size + 1);
    *rest = text_after(*rest, line.size);
    *rest = text_after(*rest, text_starts(*rest, "\r\n") ? 2 : MIN(rest->size, 1));
    return line;
}

size_t text_line_index(Bytes text, const uint8_t *place)
{
    size_t index = 0;
    for (text_take_line(&text); text.size && text.data <= place; text_take_line(&text))
        index++;
    return index;
}

bool text_next_line(Bytes *rest, Bytes *line)
{
    while (rest->size) {
        *line = text_take_line(rest);
        /* Files that were joined with cat have a byte-order mark before each part. */
        if (line->size >= 3 && line->data[0] == 0xef && text_starts(*line, "\xef\xbb\xbf"))
            *line = text_after(*line, 3);
        *line = text_trim(*line);
        if (line->size)
            return true;
    }
    return false;
}

/* Mangled names are long: this passes eight bytes at a time that neither end nor escape. */
static size_t skip_plain(Bytes line, size_t at)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    for (; at + 8 <= line.size; at += 8) {
        uint64_t bytes = load_le(line.data + at, 8);
        uint64_t slashes = bytes ^ ones * '\\';
        uint64_t found = ((bytes - ones * (' ' + 1)) & ~bytes) | ((slashes - ones) & ~slashes);
        if (found & ones << 7)
            return at + (size_t)__builtin_ctzll(found & ones << 7) / 8;
    }
    return at;
}

Bytes text_next_word(Bytes *line)
{
    while (line->size && is_space(line->data[0]))
        *line = text_after(*line, 1);
    size_t at = skip_plain(*line, 0);
    while (at < line->size && !is_space(line->data[at]))
        at = skip_plain(*line, at + (line->data[at] == '\\' ? 2 : 1));
    Bytes word = {line->data, MIN(at, line->size)};
    *line = text_after(*line, word.size);
    return word;
}

Bytes text_unescape(Bytes word, Arena *arena)
{
    if (!word.size || !memchr(word.data, '\\', word.size))
        return word;
    uint8_t *plain = ARENA_NEW(arena, uint8_t, word.size);
    size_t size = 0;
    for (size_t at = 0; at < word.size; at++) {
        bool is_escaped = word.data[at] == '\\' && at + 1 < word.size;
        at += is_escaped;
        plain[size++] = is_escaped && word.data[at] == 'n' ? '\n' : word.data[at];
    }
    return (Bytes){plain, size};
}

void text_put_escaped(Buffer *out, const char *name)
{
    for (;; name++) {
        size_t plain = strcspn(name, " \\\t\r\n");
        buffer_append(out, name, plain);
        name += plain;
        if (!*name)
            return;
        buffer_append(out, (char[]){'\\', (char)(*name == '\n' ? 'n' : *name)}, 2);
    }
}

bool text_hex(Bytes word, uint64_t *value)
{
    if (word.size > 2 && word.data[0] == '0' && (word.data[1] | 0x20) == 'x')
        word = text_after(word, 2);
    *value = 0;
    for (size_t i = 0; i < word.size; i++) {
        unsigned digit = word.data[i] - (unsigned)'0';
        unsigned letter = (word.data[i] | 0x20U) - 'a';
        if ((digit > 9 && letter > 5) || *value >> 60)
            return false;
        *value = *value << 4 | (digit > 9 ? letter + 10 : digit);
    }
    return word.size > 0;
}

bool text_decimal(Bytes word, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < word.size; i++) {
        unsigned digit = word.data[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(*value, 10, value)
            || __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return word.size > 0;
}

static inline void put_number(Buffer *out, uint64_t value, unsigned base)
{
    char digits[24];
    size_t at = sizeof digits;
    do
        digits[--at] = "0123456789abcdef"[value % base];
    while (value /= base);
    digits[--at] = ' ';
    buffer_append(out, digits + at, sizeof digits - at);
}

void text_put_hex(Buffer *out, uint64_t value)
{
    put_number(out, value, 16);
}

void text_put_decimal(Buffer *out, uint64_t value)
{
    put_number(out, value, 10);
}

const char *text_of_id(Bytes id, Arena *arena)
{
    Buffer text = {.arena = arena};
    for (size_t i = 0; i < id.size; i++)
        buffer_printf(&text, "%02x", id.data[i]);
    return buffer_text(&text);
}

bool text_fail(Job *job, const char *path, Bytes text, Bytes line, const char *cause,
               const char *advice)
{
    /* One line of a terminal. */
    enum { MOST_QUOTED = 80 };
    size_t number = 1 + text_line_index(text, line.data);
    char *quote = arena_string(job->arena, (const char *)line.data, MIN(line.size, MOST_QUOTED));
    for (char *at = quote; *at; at++)
        *at = (char)(*at & 0x80 ? '?' : *at);
    return job_fail(job, "%s, line %zu: %s: \"%s%s\"\n%s", path, number, cause,
                    printable(job->arena, quote), line.size > MOST_QUOTED ? "..." : "", advice);
}
