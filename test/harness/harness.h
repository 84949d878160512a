/* What the tests share: a job, a scratch folder and a shell. */
#ifndef RIVET_TEST_HARNESS_H
#define RIVET_TEST_HARNESS_H

#include "support/job.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Declares a test that runs in a new job, with an empty folder as its working directory. */
#define TEST(name)                        \
    static void name##_in_job(Job *job);  \
    static void name(void **state)        \
    {                                     \
        (void)state;                      \
        run_in_job(#name, name##_in_job); \
    }                                     \
    static void name##_in_job(Job *job __attribute__((unused)))

#define CASE(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

/* The file's main function. An argument chooses tests by name, with * and ?. */
#define RUN_CASES(...)                                    \
    int main(int argc, char **argv)                       \
    {                                                     \
        const struct CMUnitTest cases[] = {__VA_ARGS__};  \
        if (argc > 1)                                     \
            cmocka_set_test_filter(argv[1]);              \
        return cmocka_run_group_tests(cases, NULL, NULL); \
    }

int enter_scratch(void **state);
int leave_scratch(void **state);
void run_in_job(const char *name, void (*test)(Job *job));

/* For a test that this machine cannot run. CI fails unless test/expected-skips.txt names it. */
_Noreturn void skip_test(void);

typedef struct {
    int status; /* 128 + N after signal N */
    const char *out, *err;
} Finished;

/* Runs a bash script, which ends at its first failing command, even one inside a pipeline. Write
 * `|| true` after a command that may fail. Bash does not stop for `! a`, or for the `a` of `a &&
 * b`, so use those only as the last statement. The built programs come first in PATH, $SOURCE is
 * the checkout and $BUILD the build folder. */
Finished shell(Job *job, const char *format, ...) PRINTF_LIKE(2, 3);

#define REJECTED_DRAFT "the verifier rejected a draft"

/* The same for a command that must succeed, with no draft rejected; returns its standard output. */
const char *run(Job *job, const char *format, ...) PRINTF_LIKE(2, 3);

void write_text(Job *job, const char *path, const char *text);
const char *read_text(Job *job, const char *path);

/* How many descriptors this process has open, so that a test can see a leak. */
size_t count_descriptors(void);

/* The number after the first `"key":` in JSON text. */
double json_field(const char *json, const char *key);

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);
#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)

#endif
