#include "help.h"

#include <stdio.h>
#include <string.h>

static void each_named_option(const Command *command,
                              void (*print)(const Command *command, const Option *option))
{
    const Option *const tables[] = {command->options, COMMON_OPTIONS};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Option *option = tables[i]; option->help; option++)
            if (option->name)
                print(command, option);
}

static void print_choices(const Option *option)
{
    for (size_t i = 0; option->choices[i]; i++)
        printf("%s%s", i ? " " : "", option->choices[i]);
}

/* For the inside of single quotes. The characters in `special` get a backslash. */
static void print_quoted(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void print_bash_name(const Command *command, const Option *option)
{
    (void)command;
    printf(" --%s", option->name);
}

static void print_bash_choices(const Command *command, const Option *option)
{
    if (!option->choices)
        return;
    printf("    %s,--%s,*) words='", command->name, option->name);
    print_choices(option);
    puts("' ;;");
}

void show_bash_completions(void)
{
    printf("_rivet() {\n"
           "    local word=$2 before=$3 words=\n"
           "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
           "    ((COMP_CWORD == 1)) && words='--help --version");
    for (const Command *const *command = COMMANDS; *command; command++)
        printf(" %s", (*command)->name);
    puts("'\n    ((COMP_CWORD > 1)) && case ${COMP_WORDS[1]},$before,$word in");
    for (const Command *const *command = COMMANDS; *command; command++) {
        each_named_option(*command, print_bash_choices);
        printf("    %s,*,-*) words='", (*command)->name);
        each_named_option(*command, print_bash_name);
        puts("' ;;");
    }
    puts("    esac\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
         "}\n"
         "complete -o default -F _rivet rivet");
    exit_after_printing();
}

static void print_zsh_spelling(const Option *option, const char *spelling, char value_mark)
{
    printf(" \\\n        '*%s%.*s[", spelling, option->kind != OPTION_FLAG, &value_mark);
    print_quoted(option->help, "[]:\\");
    putchar(']');
    if (option->choices) {
        fputs(":value:(", stdout);
        print_choices(option);
        putchar(')');
    } else if (option->kind != OPTION_FLAG) {
        fputs(":value:_files", stdout);
    }
    putchar('\'');
}

static void print_zsh_option(const Command *command, const Option *option)
{
    (void)command;
    print_zsh_spelling(option, format_text("--%s", option->name), '=');
    if (option->letter)
        print_zsh_spelling(option, format_text("-%c", option->letter), '+');
}

void show_zsh_completions(void)
{
    printf("#compdef rivet\nif ((CURRENT == 2)); then\n    local commands=(\n");
    for (const Command *const *command = COMMANDS; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_quoted((*command)->summary, "");
        puts("'");
    }
    puts("    )\n    _describe command commands\n    return\nfi\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    for (const Command *const *command = COMMANDS; *command; command++) {
        printf("%s)\n    _arguments -S '*:file:_files'", (*command)->name);
        each_named_option(*command, print_zsh_option);
        puts(" ;;");
    }
    puts("esac");
    exit_after_printing();
}

static void print_fish_description(const char *text)
{
    fputs(" -d '", stdout);
    print_quoted(text, "\\");
    puts("'");
}

static void print_fish_option(const Command *command, const Option *option)
{
    printf("complete -c rivet -n '__fish_seen_subcommand_from %s' -l %s", command->name,
           option->name);
    if (option->letter)
        printf(" -s %c", option->letter);
    if (option->choices) {
        fputs(" -x -a '", stdout);
        print_choices(option);
        putchar('\'');
    } else if (option->kind != OPTION_FLAG) {
        fputs(" -r", stdout);
    }
    print_fish_description(option->help);
}

void show_fish_completions(void)
{
    for (const Command *const *command = COMMANDS; *command; command++) {
        printf("complete -c rivet -n __fish_use_subcommand -f -a %s", (*command)->name);
        print_fish_description((*command)->summary);
        each_named_option(*command, print_fish_option);
    }
    exit_after_printing();
}
