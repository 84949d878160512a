#include "tools/fixture.h"

#include <rivet/rivet.h>

#include <pthread.h>

enum { ROUNDS = 8 };

typedef struct {
    const char *input, *output;
    pthread_barrier_t *start;
    unsigned successes;
} Caller;

static void *optimize_repeatedly(void *argument)
{
    Caller *caller = argument;
    const char *profile = "app.fdata";
    RivetOptimizeOptions options = {.size = sizeof options,
                                    .input = caller->input,
                                    .output = caller->output,
                                    .profiles = {&profile, 1},
                                    .verify = true};
    for (unsigned round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(caller->start);
        RivetResult *result = rivet_optimize(&options, NULL);
        caller->successes += !rivet_result_error(result);
        rivet_result_free(result);
    }
    return NULL;
}

TEST(jobs_in_one_process_do_not_disturb_each_other)
{
    build_app(job);
    run(job, "gcc -g -no-pie -Wl,--emit-relocs \"$SOURCE\"/examples/program/*.c -o other");
    pthread_barrier_t start;
    Caller callers[] = {{"app", "app.out", &start, 0},
                        {"other", "other.out", &start, 0},
                        {"app.fdata", "refused.out", &start, 0}};
    pthread_t threads[COUNT_OF(callers)];
    assert_int_equal(pthread_barrier_init(&start, NULL, COUNT_OF(callers)), 0);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, optimize_repeatedly, &callers[i]), 0);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&start);

    assert_int_equal(callers[0].successes, ROUNDS);
    assert_int_equal(callers[1].successes, ROUNDS);
    assert_int_equal(callers[2].successes, 0);
    run(job, "for name in app other; do"
             "  rivet optimize $name -p app.fdata -o alone && cmp alone $name.out || exit; done");
}

RUN_CASES(CASE(jobs_in_one_process_do_not_disturb_each_other))
