/* Spends its time in glibc: stdio, regex, malloc, libm, time, threads and signals. */
#define _GNU_SOURCE
#include "common.h"
#include <fnmatch.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>

enum { LINES = 300000 };
static char *lines[LINES];
static int eval;
static sigjmp_buf recovery;

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}
static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char **)a, *(char **)b);
}
static void on_signal(int number)
{
    siglongjmp(recovery, number);
}
static void say(void *text)
{
    puts(text);
}

static void format(void)
{
    for (int i = 0; i < LINES; i++) {
        char date[40];
        time_t when = below(2000000000);
        double x = below(100000) / 97.0;
        strftime(date, sizeof date, eval ? "%d/%b/%Y:%T" : "%FT%R", gmtime(&when));
        CHECK(asprintf(&lines[i], eval ? "%x %s %.4e" : "%04x %s %.3f", below(50000), date,
                       eval ? cos(x) * pow(x, 1.5) : sin(x) * log1p(x))
              > 0);
    }
    qsort(lines, LINES, sizeof *lines, compare_lines);
}

static void scan(void)
{
    void *tree = NULL;
    double total = 0, value;
    unsigned key, distinct = 0;
    for (int i = 0; i < LINES; i++) {
        char date[40];
        CHECK(sscanf(lines[i], "%x %39s %lf", &key, date, &value) == 3);
        total += value;
        if (!tfind(date, &tree, compare))
            distinct += tsearch(strdup(date), &tree, compare) != NULL;
    }
    tdestroy(tree, free);
    printf("%u dates, total %.3f\n", distinct, total);
}

/* Runs in a thread, and leaves it by unwinding through a clean-up handler. */
static void *match(void *pattern)
{
    regex_t regex;
    regmatch_t groups[4];
    long sum = 0;
    pthread_cleanup_push(say, "unwound");
    CHECK(!regcomp(&regex, pattern, REG_EXTENDED));
    for (int i = 0; i < LINES; i++) {
        if (!regexec(&regex, lines[i], COUNT(groups), groups, 0))
            sum += groups[2].rm_eo;
        sum += !fnmatch("*[a-f]? *1*", lines[i], 0);
    }
    regfree(&regex);
    printf("matches %ld\n", sum);
    pthread_exit(NULL);
    pthread_cleanup_pop(0);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    eval = is_eval(argc, argv);
    format();
    scan();
    CHECK(!pthread_create(&thread, NULL, match,
                          eval ? "([0-9]+)/(Ja|Ma|Ju|Se)[a-z]/.* (-?[0-9.]+)e"
                               : "(19|20)[0-9]+-(0[1-6]).*T([0-9:]+) "));
    CHECK(!pthread_join(thread, NULL));
    signal(SIGUSR1, on_signal);
    if (!sigsetjmp(recovery, 1))
        raise(SIGUSR1);
    else
        puts("recovered");
    return 0;
}
