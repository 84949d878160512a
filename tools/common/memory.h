/* Memory that lasts until the program ends. Running out of it ends the program. */
#ifndef RIVET_TOOLS_MEMORY_H
#define RIVET_TOOLS_MEMORY_H

#include <rivet/job.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

/* Zeroed. */
void *allocate(size_t size);

char *copy_text(const char *text, size_t length);
char *format_text(const char *format, ...) PRINTF_LIKE(1, 2);

/* `strings` must have been zero, and have grown only through these. */
void strings_add(RivetStrings *strings, const char *text);
void strings_add_split(RivetStrings *strings, const char *text, char separator);

#endif
