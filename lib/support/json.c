#include "support/json.h"

#include <inttypes.h>
#include <math.h>

/* The length of the well-formed multi-byte UTF-8 sequence at `text`, or 0. */
static size_t sequence_length(const uint8_t *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    uint32_t point = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point >= smallest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

static void write_string(Buffer *out, const char *string)
{
    buffer_puts(out, "\"");
    for (const uint8_t *text = (const uint8_t *)string; *text;) {
        size_t length = *text < 0x80 ? 1 : sequence_length(text);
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
