/* Writes one JSON object. `key` is NULL for the elements of an array. */
#ifndef RIVET_SUPPORT_JSON_H
#define RIVET_SUPPORT_JSON_H

#include "support/buffer.h"

typedef struct {
    Buffer text;
    bool needs_comma;
} Json;

void json_begin_object(Json *json, const char *key);
void json_end_object(Json *json);
void json_begin_array(Json *json, const char *key);
void json_end_array(Json *json);

/* Takes any bytes: those that are not UTF-8 become U+FFFD. The result is also safe inside an HTML
 * script element. */
void json_string(Json *json, const char *key, const char *value);
void json_count(Json *json, const char *key, uint64_t value);
void json_number(Json *json, const char *key, double value);
void json_bool(Json *json, const char *key, bool value);

/* As a string such as "0x401000", since JSON readers round large numbers. */
void json_address(Json *json, const char *key, uint64_t value);

#endif
