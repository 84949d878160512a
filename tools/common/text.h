/* Text that people write: lists in files, numbers, and names with slips in them. */
#ifndef RIVET_TOOLS_TEXT_H
#define RIVET_TOOLS_TEXT_H

#include <rivet/job.h>

/* A file or pipe, as rivet_text_lines gives it. Ends the program if it cannot be read. */
char *read_text_file(const char *path);

/* Adds the lines of a list of functions, without white space around them, leaving out blank ones.
 * An empty list adds a pattern that matches nothing, lest "only these" come to mean "all". */
void strings_add_lines(RivetStrings *strings, const char *path);

/* Decimal, or hexadecimal after 0x. */
bool parse_count(const char *text, uint64_t *value);

/* Finds, among names offered one at a time, the one that `given` is most likely a slip for. */
typedef struct {
    const char *given;
    const char *best; /* NULL if none is close */
    size_t distance;
} Guess;

void guess_offer(Guess *guess, const char *name);

/* The index of `text` in a list that ends with NULL, or -1. */
int find_choice(const char *const *choices, const char *text);

/* "a, b or c" */
const char *describe_choices(const char *const *choices);

#endif
