#include "llvm_options.h"

#include "common/text.h"
#include "response_file.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const LlvmTool *tool;
    void *values;
    RivetStrings words;
    size_t next;
    RivetStrings ignored;
} LlvmOptionParser;

static RivetStrings names_of(const LlvmOption *option)
{
    RivetStrings names = {0};
    strings_add_split(&names, option->names, ' ');
    return names;
}

static void print_names(const LlvmTool *tool, Treatment treatment, const char *title)
{
    int column = 0;
    for (const LlvmOption *option = tool->options; option->names; option++) {
        RivetStrings names = names_of(option);
        for (size_t i = 0; i < names.count && option->treatment == treatment; i++) {
            if (!column)
                printf("\n%s:", title);
            if (!column || column + strlen(names.items[i]) > 76)
                column = printf("\n ");
            column +=
                printf(" -%s%s", names.items[i],
                       option->takes == TAKES_BOOL || option->takes == TAKES_OPTIONAL ? "" : "=");
        }
    }
    if (column)
        putchar('\n');
}

static _Noreturn void show_help(const LlvmTool *tool)
{
    printf("%s, as provided by rivet %s\n\nUsage: %s\n", tool->name, rivet_version(), tool->usage);
    print_names(tool, OBEYED, "Obeyed");
    print_names(tool, IMPLIED, "Accepted, since rivet does this anyway");
    print_names(tool, IGNORED, "Ignored, with a note");
    print_names(tool, REFUSED, "Refused");
    exit_after_printing();
}

static void answer_generic_option(const LlvmTool *tool, const char *name)
{
    static const char *const HELP[] = {"h", "help", "help-hidden", "help-list", "help-list-hidden",
                                       NULL};
    if (find_choice(HELP, name) >= 0)
        show_help(tool);
    if (strcmp(name, "version") == 0) {
        printf("%s, as provided by rivet %s\n", tool->name, rivet_version());
        exit_after_printing();
    }
}

static bool has_word(const char *words, const char *word)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + (words[length] == ' '))
        if (strncmp(words, word, length) == 0 && !word[length])
            return true;
    return false;
}

static const LlvmOption *find_option(const LlvmTool *tool, const char *name, const char *word)
{
    Guess guess = {.given = name};
    for (const LlvmOption *option = tool->options; option->names; option++)
        if (has_word(option->names, name))
            return option;
    for (const LlvmOption *option = tool->options; option->names; option++) {
        RivetStrings names = names_of(option);
        for (size_t i = 0; i < names.count; i++)
            guess_offer(&guess, names.items[i]);
    }
    fail(STATUS_FAILED, "unknown option %s%s\n`%s --help` lists the options", word,
         guess.best ? format_text("; did you mean -%s?", guess.best) : "", tool->name);
}

static _Noreturn void reject_value(const char *name, const char *value, const char *wanted)
{
    fail(STATUS_FAILED, "-%s cannot be '%s'\nit takes %s", name, value, wanted);
}

typedef union {
    bool flag;
    const char *text;
    uint64_t number;
} Value;

static Value read_value(const LlvmOption *option, const char *name, const char *text)
{
    static const char *const YES[] = {"", "1", "true", "True", "TRUE", NULL};
    static const char *const NO[] = {"0", "false", "False", "FALSE", NULL};
    Value value = {.text = text};
    if (option->takes == TAKES_BOOL) {
        value.flag = find_choice(YES, text) >= 0;
        if (!value.flag && find_choice(NO, text) < 0)
            reject_value(name, text, "true, false, 1 or 0");
    }
    if (option->takes == TAKES_NUMBER && !parse_count(text, &value.number))
        reject_value(name, text, "a whole number");
    bool is_bare = option->takes == TAKES_OPTIONAL && !*text;
    if (option->choices && !is_bare && find_choice(option->choices, text) < 0)
        reject_value(name, text, describe_choices(option->choices));
    return value;
}

static void store(const LlvmOption *option, Value value, void *values)
{
    void *member = (char *)values + option->offset;
    switch (option->takes) {
    case TAKES_BOOL: *(bool *)member = value.flag; break;
    case TAKES_TEXT:
    case TAKES_OPTIONAL: *(const char **)member = value.text; break;
    case TAKES_NUMBER: *(uint64_t *)member = value.number; break;
    case TAKES_LIST: strings_add_split(member, value.text, ','); break;
    }
}

static const char *take_text(LlvmOptionParser *parser, const LlvmOption *option, const char *word)
{
    const char *equals = strchr(word, '=');
    if (equals)
        return equals + 1;
    if (option->takes == TAKES_BOOL || option->takes == TAKES_OPTIONAL)
        return "";
    if (parser->next == parser->words.count)
        fail(STATUS_FAILED, "%s needs a value\nwrite %s=VALUE", word, word);
    return parser->words.items[parser->next++];
}

static void read_option(LlvmOptionParser *parser, const char *word)
{
    const char *start = word + (word[1] == '-' ? 2 : 1);
    const char *name = copy_text(start, strcspn(start, "="));
    answer_generic_option(parser->tool, name);
    const LlvmOption *option = find_option(parser->tool, name, word);
    Value value = read_value(option, name, take_text(parser, option, word));

    if (option->treatment == OBEYED)
        store(option, value, parser->values);
    if (option->treatment == REFUSED && (option->takes != TAKES_BOOL || value.flag))
        fail(STATUS_FAILED, "-%s is not supported, and ignoring it would change the result\n%s",
             name, option->advice ? option->advice : "leave it out if you can do without it");
    if (option->treatment == IGNORED && option->advice)
        name = format_text("%s (rivet has %s)", name, option->advice);
    if (option->treatment == IGNORED
        && (!parser->ignored.count || find_choice(parser->ignored.items, name) < 0))
        strings_add(&parser->ignored, name);
}

static void note_ignored(RivetStrings ignored)
{
    const char *text = "ignored:";
    for (size_t i = 0; i < ignored.count; i++)
        text = format_text("%s -%s", text, ignored.items[i]);
    if (ignored.count)
        say("note", text);
}

RivetStrings parse_llvm_options(const LlvmTool *tool, char **arguments, void *values)
{
    LlvmOptionParser parser = {
        .tool = tool, .values = values, .words = expand_response_files(arguments)};
    RivetStrings operands = {0};
    bool after_dashes = false;
    while (parser.next < parser.words.count) {
        const char *word = parser.words.items[parser.next++];
        if (!after_dashes && strcmp(word, "--") == 0)
            after_dashes = true;
        else if (!after_dashes && word[0] == '-' && word[1])
            read_option(&parser, word);
        else if (word[0])
            strings_add(&operands, word);
    }
    note_ignored(parser.ignored);
    return operands;
}
