#include "commands/deploy/manifest.h"

#include "support/text.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum {
    MANIFEST_VERSION = 1,
    MAX_MANIFEST_SIZE = 64 << 20, /* enough for 100,000 files */
    HASH_DIGITS = 32,
};

/* A share is stored in millionths, so that no locale changes how it is written. */
static const double SHARE_UNIT = 1e6;

typedef enum {
    FIELD_PATH,
    FIELD_TEXT,
    FIELD_TEXTS, /* RivetStrings, with a line for each */
    FIELD_NUMBER,
    FIELD_CHOICE,
    FIELD_FLAG,
    FIELD_SHARE,
    FIELD_FINGERPRINT,
} ManifestFieldKind;

typedef struct {
    const char *key;
    ManifestFieldKind kind;
    size_t offset, size;
} ManifestField;

#define AT(member) offsetof(ManifestEntry, member), sizeof(((ManifestEntry *)0)->member)

/* Each line of a manifest is one field. The line "file" starts an entry, and a member that is zero
 * has no line. */
static const ManifestField FIELDS[] = {
    {"file", FIELD_PATH, AT(path)},
    {"first-name", FIELD_PATH, AT(first_name)},
    {"profiled-as", FIELD_TEXTS, AT(profiled_paths)},
    {"original", FIELD_FINGERPRINT, AT(original)},
    {"original-build-id", FIELD_TEXT, AT(original_build_id)},
    {"modified", FIELD_NUMBER, AT(modify_time)},
    {"inode", FIELD_NUMBER, AT(stamp.inode)},
    {"changed", FIELD_NUMBER, AT(stamp.change_time)},
    {"output", FIELD_FINGERPRINT, AT(output)},
    {"output-build-id", FIELD_TEXT, AT(output_build_id)},
    {"profile", FIELD_FINGERPRINT, AT(profile)},
    {"debug-file", FIELD_PATH, AT(debug_path)},
    {"debug", FIELD_FINGERPRINT, AT(debug)},
    {"linked-debug-file", FIELD_PATH, AT(linked_debug_path)},
    {"source", FIELD_TEXT, AT(source)},
    {"phase", FIELD_NUMBER, AT(phase)},
    {"min-match", FIELD_SHARE, AT(options.min_match)},
    {"skip", FIELD_TEXTS, AT(options.skip_functions)},
    {"only", FIELD_TEXTS, AT(options.only_functions)},
    {"pass", FIELD_TEXTS, AT(options.passes)},
    {"seed", FIELD_NUMBER, AT(options.seed)},
    {"block-order", FIELD_CHOICE, AT(options.block_order)},
    {"function-order", FIELD_CHOICE, AT(options.function_order)},
    {"split", FIELD_CHOICE, AT(options.split)},
    {"without-profile", FIELD_FLAG, AT(options.without_profile)},
    {"huge-pages", FIELD_FLAG, AT(options.huge_pages)},
    {"skip-debug-info", FIELD_FLAG, AT(options.skip_debug_info)},
    {"bolt-marker", FIELD_FLAG, AT(options.bolt_marker)},
    {"keep-addresses", FIELD_FLAG, AT(options.keep_addresses)},
    {"move-addresses", FIELD_FLAG, AT(options.move_addresses)},
};

RivetOptimizeOptions manifest_kept_options(const RivetOptimizeOptions *options)
{
    ManifestEntry all = {.options = *options}, kept = {0};
    for (const ManifestField *field = FIELDS; field < FIELDS + COUNT_OF(FIELDS); field++)
        memcpy((char *)&kept + field->offset, (char *)&all + field->offset, field->size);
    return kept.options;
}

static void put_text(Buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    buffer_printf(out, "%s%s", key, text[0] ? " " : "");
    text_put_escaped(out, text);
    buffer_puts(out, "\n");
}

static void put_number(Buffer *out, const char *key, uint64_t value)
{
    if (value)
        buffer_printf(out, "%s %" PRIu64 "\n", key, value);
}

static void put_field(Buffer *out, const ManifestField *field, const void *member)
{
    const RivetStrings *texts = member;
    const Fingerprint *fingerprint = member;
    switch (field->kind) {
    case FIELD_PATH:
    case FIELD_TEXT: put_text(out, field->key, *(const char *const *)member); break;
    case FIELD_TEXTS:
        for (size_t i = 0; i < texts->count; i++)
            put_text(out, field->key, texts->items[i]);
        break;
    case FIELD_NUMBER:
    case FIELD_CHOICE:
    case FIELD_FLAG: put_number(out, field->key, load_le(member, field->size)); break;
    case FIELD_SHARE:
        put_number(out, field->key, (uint64_t)llround(*(const double *)member * SHARE_UNIT));
        break;
    case FIELD_FINGERPRINT:
        if (fingerprint->size)
            buffer_printf(out, "%s %" PRIu64 " %016" PRIx64 "%016" PRIx64 "\n", field->key,
                          fingerprint->size, fingerprint->high, fingerprint->low);
        break;
    }
}

Bytes manifest_encode(const Manifest *manifest, const char *title, Arena *arena)
{
    Buffer out = {.arena = arena};
    put_number(&out, title, MANIFEST_VERSION);
    VEC_EACH (folder, &manifest->made_folders)
        put_text(&out, "made-folder", *folder);
    VEC_EACH (entry, &manifest->entries) {
        buffer_puts(&out, "\n");
        for (const ManifestField *field = FIELDS; field < FIELDS + COUNT_OF(FIELDS); field++)
            put_field(&out, field, (const char *)entry + field->offset);
    }
    buffer_puts(&out, "\nend\n");
    return buffer_bytes(&out);
}

static const char *take_text(Bytes *line, Arena *arena)
{
    Bytes word = text_unescape(text_next_word(line), arena);
    return word.size ? arena_string(arena, (const char *)word.data, word.size) : "";
}

/* NULL unless it is absolute and leads only downwards. */
static const char *take_path(Bytes *line, Arena *arena)
{
    const char *path = take_text(line, arena);
    const char *closed = arena_format(arena, "%s/", path);
    bool is_plain = !strstr(closed, "//") && !strstr(closed, "/./") && !strstr(closed, "/../");
    return path[0] == '/' && is_plain ? path : NULL;
}

static bool take_fingerprint(Bytes *line, Fingerprint *fingerprint)
{
    if (!text_decimal(text_next_word(line), &fingerprint->size))
        return false;
    Bytes hash = text_next_word(line);
    return hash.size == HASH_DIGITS
           && text_hex((Bytes){hash.data, HASH_DIGITS / 2}, &fingerprint->high)
           && text_hex(text_after(hash, HASH_DIGITS / 2), &fingerprint->low);
}

static void add_text(RivetStrings *texts, const char *text, Arena *arena)
{
    /* The array doubles whenever its count is a power of two, so it needs no capacity. */
    const char **items = (const char **)texts->items;
    if (!(texts->count & (texts->count - 1))) {
        items = ARENA_NEW(arena, const char *, 2 * texts->count + 1);
        for (size_t i = 0; i < texts->count; i++)
            items[i] = texts->items[i];
    }
    items[texts->count] = text;
    *texts = (RivetStrings){items, texts->count + 1};
}

static bool take_number(const ManifestField *field, Bytes *line, void *member)
{
    uint64_t value;
    if (!text_decimal(text_next_word(line), &value))
        return false;
    if (field->kind == FIELD_FLAG && value > 1)
        return false;
    if (field->kind == FIELD_SHARE)
        *(double *)member = (double)value / SHARE_UNIT;
    else
        store_le(member, field->size, value);
    return true;
}

static bool take_field(const ManifestField *field, Bytes *line, void *member, Arena *arena)
{
    switch (field->kind) {
    case FIELD_PATH: return (*(const char **)member = take_path(line, arena));
    case FIELD_TEXT: *(const char **)member = take_text(line, arena); return true;
    case FIELD_TEXTS: add_text(member, take_text(line, arena), arena); return true;
    case FIELD_FINGERPRINT: return take_fingerprint(line, member);
    default: return take_number(field, line, member);
    }
}

static bool take_item(Bytes key, Bytes *line, Manifest *manifest, Arena *arena)
{
    if (text_is(key, "made-folder")) {
        const char *path = take_path(line, arena);
        VEC_PUSH(arena, &manifest->made_folders, path);
        return path;
    }
    if (text_is(key, FIELDS[0].key))
        VEC_PUSH(arena, &manifest->entries, (ManifestEntry){0});
    for (const ManifestField *field = FIELDS; field < FIELDS + COUNT_OF(FIELDS); field++)
        if (text_is(key, field->key) && manifest->entries.count)
            return take_field(field, line, (char *)VEC_LAST(&manifest->entries) + field->offset,
                              arena);
    return false;
}

/* Only a line feed ends a line: a carriage return may be part of a name. */
static Bytes take_line(Bytes *rest)
{
    const uint8_t *end = memchr(rest->data, '\n', rest->size);
    Bytes line = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = text_after(*rest, line.size + (end != NULL));
    return line;
}

static bool are_complete(const ManifestEntryVec *entries)
{
    VEC_EACH (entry, entries)
        if (!entry->original.size || !entry->output.size || entry->phase > PHASE_REMOVING)
            return false;
    return true;
}

static const char *decode(Bytes text, const char *title, Manifest *manifest, Arena *arena)
{
    uint64_t version;
    Bytes line = take_line(&text);
    if (!text_is(text_next_word(&line), title) || !text_decimal(text_next_word(&line), &version))
        return "is damaged at line 1";
    if (version != MANIFEST_VERSION)
        return arena_format(arena, "has version %" PRIu64 ", which needs a later rivet", version);
    for (size_t number = 2; text.size; number++) {
        line = take_line(&text);
        Bytes key = text_next_word(&line);
        if (text_is(key, "end"))
            return are_complete(&manifest->entries) ? NULL : "is damaged: an entry is incomplete";
        if (key.size && (!take_item(key, &line, manifest, arena) || text_next_word(&line).size))
            return arena_format(arena, "is damaged at line %zu", number);
    }
    return "is damaged: it ends early";
}

const char *manifest_read(int descriptor, const char *title, Manifest *manifest, Arena *arena)
{
    struct stat status;
    *manifest = (Manifest){0};
    if (fstat(descriptor, &status) || !S_ISREG(status.st_mode))
        return "is not a regular file";
    if (status.st_size > MAX_MANIFEST_SIZE)
        return "is damaged: it has over 64 MiB";
    uint8_t *text = ARENA_NEW(arena, uint8_t, (size_t)status.st_size + 1);
    if (pread(descriptor, text, (size_t)status.st_size, 0) != status.st_size)
        return "cannot be read";
    const char *problem = decode((Bytes){text, (size_t)status.st_size}, title, manifest, arena);
    if (problem)
        *manifest = (Manifest){0};
    return problem;
}
