#include "support/json.h"

#include "support/unicode.h"

#include <inttypes.h>
#include <math.h>

static void write_string(Buffer *out, const char *string)
{
    buffer_puts(out, "\"");
    for (const uint8_t *text = (const uint8_t *)string; *text;) {
        size_t length =
            *text < 0x80 ? 1 : utf8_sequence_length(text, strnlen((const char *)text, 4));
        if (!length)
            buffer_puts(out, "\\ufffd");
        else if (*text == '"' || *text == '\\')
            buffer_printf(out, "\\%c", *text);
        else if (*text < 0x20 || *text == 0x7f || *text == '<')
            buffer_printf(out, "\\u%04x", *text);
        else
            buffer_append(out, text, length);
        text += MAX(length, 1);
    }
    buffer_puts(out, "\"");
}

static Buffer *begin_value(Json *json, const char *key)
{
    if (json->needs_comma)
        buffer_puts(&json->text, ",");
    json->needs_comma = true;
    if (key) {
        write_string(&json->text, key);
        buffer_puts(&json->text, ":");
    }
    return &json->text;
}

void json_begin_object(Json *json, const char *key)
{
    buffer_puts(begin_value(json, key), "{");
    json->needs_comma = false;
}

void json_end_object(Json *json)
{
    buffer_puts(&json->text, "}");
    json->needs_comma = true;
}

void json_begin_array(Json *json, const char *key)
{
    buffer_puts(begin_value(json, key), "[");
    json->needs_comma = false;
}

void json_end_array(Json *json)
{
    buffer_puts(&json->text, "]");
    json->needs_comma = true;
}

void json_string(Json *json, const char *key, const char *value)
{
    write_string(begin_value(json, key), value);
}

void json_count(Json *json, const char *key, uint64_t value)
{
    buffer_printf(begin_value(json, key), "%" PRIu64, value);
}

void json_number(Json *json, const char *key, double value)
{
    /* Not "%f", whose decimal point follows the host program's locale. */
    if (!isfinite(value) || fabs(value) > 1e12) {
        buffer_printf(begin_value(json, key), isfinite(value) ? "%.0f" : "null", value);
        return;
    }
    uint64_t millionths = (uint64_t)(fabs(value) * 1e6 + 0.5);
    buffer_printf(begin_value(json, key), "%s%" PRIu64 ".%06" PRIu64, value < 0 ? "-" : "",
                  millionths / 1000000, millionths % 1000000);
}

void json_bool(Json *json, const char *key, bool value)
{
    buffer_puts(begin_value(json, key), value ? "true" : "false");
}

void json_address(Json *json, const char *key, uint64_t value)
{
    buffer_printf(begin_value(json, key), "\"0x%" PRIx64 "\"", value);
}
