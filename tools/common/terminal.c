#include "common/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void say(const char *kind, const char *text)
{
    fprintf(stderr, "rivet: %s: ", kind);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '\n')
            fputs("\n  ", stderr);
        else if (*at < ' ' || *at == 0x7f)
            fprintf(stderr, "\\x%02x", *at);
        else
            fputc(*at, stderr);
    }
    fputc('\n', stderr);
}

void fail(int status, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    say("error", text);
    exit(status);
}

static void flush_standard_output(void)
{
    if (fflush(stdout) || ferror(stdout))
        fail(STATUS_FAILED, "cannot write to standard output: %s\nsend it somewhere else",
             strerror(errno));
}

void exit_after_printing(void)
{
    flush_standard_output();
    exit(STATUS_DONE);
}

bool is_standard_output(const char *path)
{
    struct stat named, standard;
    if (!path)
        return false;
    if (strcmp(path, "-") == 0)
        return true;
    if (stat(path, &named) || fstat(STDOUT_FILENO, &standard))
        return false;
    if (S_ISCHR(named.st_mode))
        return false; /* /dev/null or a terminal may well be both */
    return named.st_dev == standard.st_dev && named.st_ino == standard.st_ino;
}

static bool shows_progress(const Console *console)
{
    const char *terminal = getenv("TERM");
    return !console->quiet && isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
}

static void erase_progress(const Console *console)
{
    if (shows_progress(console))
        fputs("\r\033[K", stderr);
}

/* Where the line cannot be overwritten, as in a log, only the 1st, 2nd, 4th, 8th and so on are
 * printed. */
static void show_progress(Console *console, const char *text)
{
    unsigned count = ++console->progress_count;
    if (shows_progress(console))
        fprintf(stderr, "rivet: %s\r", text);
    else if (!console->quiet && !(count & (count - 1)))
        fprintf(stderr, "rivet: %s\n", text);
}

static void show_event(void *console, RivetEvent event, const char *text)
{
    erase_progress(console);
    if (event == RIVET_EVENT_WARNING)
        say("warning", text);
    if (event == RIVET_EVENT_PROGRESS)
        show_progress(console, text);
    /* A training command prints too, and must not do so over this line. */
    if (event == RIVET_EVENT_STEP && shows_progress(console))
        fprintf(stderr, "rivet: %s...%c", text, strcmp(text, "train") == 0 ? '\n' : '\r');
    fflush(stderr);
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

const RivetSettings *console_start(Console *console)
{
    /* Whole lines, so that the messages of a parallel build do not mix. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    /* A write past `ulimit -f` then fails as on a full disk. Unlike SIG_IGN, a handler is not
     * inherited by training commands. */
    signal(SIGXFSZ, do_nothing);
    console->settings.size = sizeof console->settings;
    console->settings.listener = show_event;
    console->settings.listener_data = console;
    return &console->settings;
}

int console_finish(const Console *console, RivetResult *result)
{
    FILE *stream = console->stdout_is_data ? stderr : stdout;
    const char *error = rivet_result_error(result);
    erase_progress(console);
    fflush(stderr);
    if (console->json)
        fprintf(stream, "%s\n", rivet_result_json(result));
    else if (!console->quiet)
        fputs(rivet_result_summary(result), stream);
    fflush(stream);
    if (!console->json)
        fputs(rivet_result_times(result), stderr);
    if (error)
        say("error", error);
    int status = error ? STATUS_FAILED : STATUS_DONE;
    rivet_result_free(result);
    flush_standard_output();
    return status;
}
