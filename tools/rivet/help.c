#include "help.h"

#include "common/text.h"

#include <stdio.h>
#include <string.h>

enum { WIDTH = 80, HELP_COLUMN = 28 };

/* Prints up to the end of the line, from `indent`, and returns what follows the line. */
static const char *print_wrapped(const char *text, int indent)
{
    for (int column = indent; *text && *text != '\n'; text += strspn(text, " ")) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
    }
    putchar('\n');
    return text + (*text == '\n');
}

static void print_paragraphs(const char *text)
{
    while (*text) {
        if (*text == ' ') {
            int length = (int)strcspn(text, "\n");
            printf("%.*s\n", length, text);
            text += length + (text[length] == '\n');
        } else {
            text = print_wrapped(text, 0);
        }
    }
}

const char *option_heading(const Option *option)
{
    bool is_many = option->kind == OPTION_SEVERAL || option->kind == OPTION_COMMAND;
    const char *value =
        format_text("%s%s", option->value ? option->value : "", is_many ? "..." : "");
    if (!option->name)
        return value;
    return format_text("%s--%s%s%s", option->letter ? format_text("-%c, ", option->letter) : "",
                       option->name, *value ? " " : "", value);
}

const char *option_text(const Option *option)
{
    if (!option->choices)
        return option->help;
    return format_text("%s: %s (default: %s)", option->help, describe_choices(option->choices),
                       option->choices[0]);
}

static void print_options(const char *title, const Option *options)
{
    printf("\n%s:\n", title);
    for (const Option *option = options; option->help; option++) {
        int column =
            printf("%*s%s", option->name && !option->letter ? 6 : 2, "", option_heading(option));
        if (column + 2 > HELP_COLUMN)
            column = printf("\n") - 1;
        printf("%*s", HELP_COLUMN - column, "");
        print_wrapped(option_text(option), HELP_COLUMN);
    }
}

void show_version(void)
{
    printf("rivet %s\n", rivet_version());
    exit_after_printing();
}

void show_overview(void)
{
    puts("rivet makes a linked program or library faster, by laying out its hot code anew.\n\n"
         "Usage: rivet COMMAND [OPTION...]\n\nCommands:");
    for (const Command *const *command = COMMANDS; *command; command++)
        printf("  %-12s%s\n", (*command)->name, (*command)->summary);
    print_options("Options of every command", COMMON_OPTIONS);
    puts("\n`rivet COMMAND --help` describes a command.\n"
         "`rivet --generate man|bash|zsh|fish` prints the manual page or completions.\n"
         "Exit status: 0 done, 1 bad input or a failed check, 2 wrong usage.");
    exit_after_printing();
}

void show_command_help(const Command *command)
{
    printf("Usage: rivet %s %s\n\n", command->name, command->usage);
    print_paragraphs(command->description);
    print_options("Arguments", command->options);
    print_options("Options of every command", COMMON_OPTIONS);
    exit_after_printing();
}
