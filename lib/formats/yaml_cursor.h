/* Walks a YAML file through libyaml's events. That streams, where a tree of a large profile would
 * take gigabytes.
 *
 * The cursor stands at a value, and each function takes that value whole. The first fault fails the
 * job; after it every loop ends and every value is empty, so only the end needs a check:
 *
 *     for (yaml_enter_mapping(cursor); yaml_next_key(cursor);)
 *         if (yaml_key_is(cursor, "cnt"))
 *             count = yaml_number(cursor);
 *         else
 *             yaml_skip(cursor);
 */
#ifndef RIVET_FORMATS_YAML_CURSOR_H
#define RIVET_FORMATS_YAML_CURSOR_H

#include "formats/source.h"

typedef struct YamlCursor YamlCursor;

/* `advice` ends each error. */
YamlCursor *yaml_open(const Source *source, const char *advice, Job *job);

/* False if there was a fault. */
bool yaml_close(YamlCursor *cursor);

/* Fails, quoting the line of the value that was taken last. */
void yaml_reject(YamlCursor *cursor, const char *cause);

bool yaml_next_document(YamlCursor *cursor);

/* An absent value counts as an empty mapping or sequence. */
void yaml_enter_mapping(YamlCursor *cursor);
bool yaml_next_key(YamlCursor *cursor);
bool yaml_key_is(const YamlCursor *cursor, const char *key);
void yaml_enter_sequence(YamlCursor *cursor);
bool yaml_next_item(YamlCursor *cursor);

/* Valid until the next call. */
Bytes yaml_text(YamlCursor *cursor);
uint64_t yaml_number(YamlCursor *cursor);
void yaml_skip(YamlCursor *cursor);

#endif
