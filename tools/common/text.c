#include "common/text.h"

#include "common/terminal.h"

#include <rivet/text.h>

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A larger list is surely the wrong file, such as /dev/zero. No option has a name as long as
 * MAX_GUESSED_LENGTH. */
enum { MAX_TEXT_MIB = 64, MAX_GUESSED_LENGTH = 63 };

static _Noreturn void fail_reading(const char *path)
{
    fail(STATUS_FAILED, "cannot read %s: %s\ncheck the path and its permissions", path,
         strerror(errno));
}

static char *read_bytes(const char *path, size_t *size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        fail_reading(path);
    char *bytes = "";
    size_t capacity = 0;
    for (*size = 0; *size == capacity;) {
        if (capacity >= (size_t)MAX_TEXT_MIB << 20)
            fail(STATUS_FAILED, "%s is too large\na list must be under %d MiB", path, MAX_TEXT_MIB);
        capacity = capacity ? 2 * capacity : 1024;
        bytes = memcpy(allocate(capacity), bytes, *size);
        *size += fread(bytes + *size, 1, capacity - *size, file);
        if (ferror(file))
            fail_reading(path);
    }
    fclose(file);
    return bytes;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

char *read_text_file(const char *path)
{
    size_t size;
    const char *bytes = read_bytes(path, &size);
    RivetResult *result = rivet_text_lines(bytes, size, path);
    const char *error = rivet_result_error(result);
    char *text = format_text("%s", error ? error : rivet_result_summary(result));
    rivet_result_free(result);
    if (error)
        fail(STATUS_FAILED, "%s", text);
    return text;
}

void strings_add_lines(RivetStrings *strings, const char *path)
{
    size_t count_before = strings->count;
    strings_add_split(strings, read_text_file(path), '\n');
    if (strings->count == count_before)
        strings_add(strings, "^$");
}

bool parse_count(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t edit_distance(const char *from, const char *to, size_t to_length)
{
    size_t row[MAX_GUESSED_LENGTH + 1];
    for (size_t i = 0; i <= to_length; i++)
        row[i] = i;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= to_length; i++) {
            size_t above = row[i];
            row[i] = smaller(diagonal + (*from != to[i - 1]), smaller(above, row[i - 1]) + 1);
            diagonal = above;
        }
    }
    return row[to_length];
}

void guess_offer(Guess *guess, const char *name)
{
    size_t length = strlen(guess->given);
    if (length < 3 || length > MAX_GUESSED_LENGTH)
        return;
    size_t distance =
        starts_with(name, guess->given) ? 2 : edit_distance(name, guess->given, length);
    if (distance <= 2 && (!guess->best || distance < guess->distance))
        *guess = (Guess){guess->given, name, distance};
}

int find_choice(const char *const *choices, const char *text)
{
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], text) == 0)
            return i;
    return -1;
}

const char *describe_choices(const char *const *choices)
{
    const char *text = choices[0];
    for (size_t i = 1; choices[i]; i++)
        text = format_text("%s%s%s", text, choices[i + 1] ? ", " : " or ", choices[i]);
    return text;
}
