#include "response_file.h"

#include "common/terminal.h"
#include "common/text.h"

#include <ctype.h>
#include <unistd.h>

/* Ends the expansion of files that name each other. */
enum { MAX_FILES = 1000 };

typedef struct {
    RivetStrings words;
    unsigned files_read;
} Expansion;

static bool is_continuation(const char *at)
{
    return at[0] == '\\' && at[1] == '\n';
}

/* Cuts the next word out of the text, in place. NULL at the end. */
static char *next_word(char **text, const char *path)
{
    char *from = *text;
    while (isspace((unsigned char)*from) || is_continuation(from))
        from++;
    if (!*from)
        return NULL;
    char *word = from, *to = from, quote = 0;
    for (; *from && (quote || !(isspace((unsigned char)*from) || is_continuation(from))); from++) {
        if (*from == '\\' && from[1])
            *to++ = *++from;
        else if (*from == quote)
            quote = 0;
        else if (!quote && (*from == '"' || *from == '\''))
            quote = *from;
        else
            *to++ = *from;
    }
    if (quote)
        fail(STATUS_FAILED, "%s has a %c that is never closed\nclose it, or put \\ before it", path,
             quote);
    *text = *from ? from + 1 : from;
    *to = '\0';
    return word;
}

static void expand(Expansion *expansion, const char *word)
{
    const char *path = word + 1;
    if (word[0] != '@' || access(path, F_OK)) {
        strings_add(&expansion->words, word);
        return;
    }
    if (++expansion->files_read > MAX_FILES)
        fail(STATUS_FAILED, "more than %d response files, at %s\ncheck that none includes itself",
             MAX_FILES, path);
    char *text = read_text_file(path);
    for (const char *inner; (inner = next_word(&text, path));)
        expand(expansion, inner);
}

RivetStrings expand_response_files(char **arguments)
{
    Expansion expansion = {0};
    for (; *arguments; arguments++)
        expand(&expansion, *arguments);
    return expansion.words;
}
