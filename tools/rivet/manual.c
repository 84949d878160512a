#include "help.h"

#include <stdio.h>
#include <string.h>

static const char INTRODUCTION[] =
    ".SH NAME\n"
    "rivet \\- make a linked program or library faster by laying out its hot code anew\n"
    ".SH DESCRIPTION\n"
    "rivet reads an ELF executable or shared object for x86-64 or AArch64, and a profile of it. It "
    "copies the hot code into a new segment, in the order that runs fastest. Link the input with\n"
    ".B \\-Wl,\\-\\-emit\\-relocs\n"
    "and strip it only afterwards.\n";

static const char CONCLUSION[] =
    ".SH ENVIRONMENT\n"
    "Instrumented programs read these.\n"
    ".TP\n.B RIVET_PROFILE\n"
    "Where to keep the counts; %p is the process id, %h the host, %b the binary and %t the time.\n"
    ".TP\n.B RIVET_DUMP_SIGNAL\n"
    "A signal, such as USR2, on which to write a numbered snapshot of the counts.\n"
    ".SH EXIT STATUS\n"
    "0 when done, 1 after bad input or a failed check, 2 after wrong usage.\n"
    ".SH FILES\n"
    ".TP\n.IB PREFIX /libexec/rivet/compat\n"
    "llvm\\-bolt, perf2bolt and merge\\-fdata. Put this folder on PATH to use rivet in BOLT's "
    "place.\n"
    ".TP\n.IB PREFIX /share/doc/rivet\n"
    "The full manual.\n"
    ".SH SEE ALSO\n"
    ".BR perf\\-record (1),\n.BR ld (1)\n";

/* Prints one line as roff text, and returns what follows it. */
static const char *print_line(const char *text)
{
    fputs("\\&", stdout);
    for (; *text && *text != '\n'; text++) {
        if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '`')
            fputs("\\(ga", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
    return text + (*text == '\n');
}

static void print_description(const char *text)
{
    while (*text) {
        if (*text == '\n') {
            puts(".PP");
            text++;
        } else if (*text == ' ') {
            puts(".EX");
            text = print_line(text);
            puts(".EE");
        } else {
            text = print_line(text);
        }
    }
}

static void print_options(const Option *options)
{
    for (const Option *option = options; option->help; option++) {
        fputs(".TP\n.B ", stdout);
        print_line(option_heading(option));
        print_line(option_text(option));
    }
}

void show_manual_page(void)
{
    printf(".TH RIVET 1 \"\" \"rivet %s\"\n.nh\n.ad l\n%s.SH COMMANDS\n", rivet_version(),
           INTRODUCTION);
    for (const Command *const *command = COMMANDS; *command; command++) {
        fputs(".SS ", stdout);
        print_line(format_text("rivet %s %s", (*command)->name, (*command)->usage));
        print_description((*command)->description);
        print_options((*command)->options);
    }
    puts(".SH OPTIONS OF EVERY COMMAND");
    print_options(COMMON_OPTIONS);
    fputs(CONCLUSION, stdout);
    exit_after_printing();
}
