/* Strings, and the one line that the runtime may print. */
#include "runtime.h"

enum { STANDARD_ERROR = 2, SIGPIPE = 13, SIGXFSZ = 25 };

void text_clear(Text *text)
{
    text->size = 0;
    text->overflowed = false;
    text->bytes[0] = 0;
}

void text_add_char(Text *text, char c)
{
    if (text->size + 1 == sizeof text->bytes) {
        text->overflowed = true;
        return;
    }
    text->bytes[text->size++] = c;
    text->bytes[text->size] = 0;
}

void text_add(Text *text, const char *string)
{
    while (*string)
        text_add_char(text, *string++);
}

void text_add_number(Text *text, uint64_t number)
{
    uint64_t unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit; unit /= 10)
        text_add_char(text, (char)('0' + number / unit % 10));
}

const char *after_prefix(const char *string, const char *prefix)
{
    for (; *prefix; prefix++, string++)
        if (*string != *prefix)
            return NULL;
    return string;
}

bool is_same_string(const char *a, const char *b)
{
    const char *rest = after_prefix(a, b);
    return rest && !*rest;
}

const char *last_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

static void add_cause(Text *line, int error)
{
    static const struct {
        int error;
        char text[52];
    } causes[] = {
        {ENOENT, "its folder does not exist"},
        {ENOTDIR, "its folder is a file"},
        {EPERM, "permission denied"},
        {EACCES, "permission denied"},
        {EROFS, "the file system is read-only"},
        {ENOSPC, "the disk is full"},
        {EDQUOT, "the disk quota is used up"},
        {EFBIG, "it would exceed the limit on file size"},
        {ENOMEM, "out of memory"},
        {EMFILE, "too many open files"},
        {EISDIR, "it is a folder"},
        {ENODEV, "it is not a regular file that can be mapped"},
        {ELOOP, "it is a symbolic link"},
        {ENAMETOOLONG, "the name is too long"},
        {EAGAIN, "another process keeps it locked"},
        {ERROR_PLANTED, "another user has put that name in a shared folder"},
        {ERROR_LATER_VERSION, "it holds counts from a later rivet"},
        {ERROR_DAMAGED, "it is damaged"},
    };
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++) {
        if (causes[i].error == -error) {
            text_add(line, causes[i].text);
            return;
        }
    }
    text_add(line, "error ");
    text_add_number(line, (uint64_t)-error);
}

void complain(State *state, const char *problem, const char *subject, int error)
{
    /* Leaves room in the line for the cause, which follows the subject. */
    enum { MAX_SUBJECT = 1024 };
    Text *line = &state->first_scratch;
    text_clear(line);
    text_add(line, "rivet: ");
    text_add(line, problem);
    for (size_t i = 0; subject[i] && i < MAX_SUBJECT; i++)
        text_add_char(line, (char)((uint8_t)subject[i] < ' ' ? '?' : subject[i]));
    if (error) {
        text_add(line, ": ");
        add_cause(line, error);
    }
    text_add_char(line, '\n');

    /* Signals are blocked here. One that this write raises must not reach the program. */
    long result = SYSTEM(SYS_WRITE, STANDARD_ERROR, line->bytes, line->size);
    if (result == -EPIPE || result == -EFBIG) {
        uint64_t raised = UINT64_C(1) << ((result == -EPIPE ? SIGPIPE : SIGXFSZ) - 1);
        long no_time[2] = {0, 0};
        SYSTEM(SYS_SIGTIMEDWAIT, &raised, 0, no_time, sizeof raised);
    }
}
