/* Shares are of time, also of the code that cannot be counted, or else they say that they are not.
 */
#include "commands/deploy/application_time.h"
#include "instrument/training.h"

/* `counted` is a profile without time, and `timed` has 1000 ticks in the file, and 1000 outside. */
#define PROFILES                                                                        \
    "rivet auto app -q -o plain --save-profile saved -- ./app\n"                        \
    "grep -vF '[time]' saved > counted; cp counted timed\n"                             \
    "branches=$(awk '{ n += $8 } END { print n }' counted)\n"                           \
    "leaf=$(awk '$5 ~ /^leaf/ { print $5; exit }' counted)\n"                           \
    "printf '%s 0 4 [time]%s 0 %s\\n' \"4 $leaf\" movable 250 '4 main' movable 600 "    \
    "'3 [unknown]' undescribed 150 '3 [unknown]' file 200 '3 [unknown]' generated 800 " \
    "'3 [unknown]' coverage $branches >> timed\n"                                       \
    "figures() { rivet optimize app -o out --skip main --json \"$@\" > log; }\n"

TEST(shares_are_of_the_stored_time_and_the_output_is_not)
{
    build_trainee(job, "gcc");
    run_as(job, false,
           PROFILES
           "figures -p timed; mv out first\n"
           "has '\"moved_share\":0.250000,\"shares_of\":\"time\",\"undescribed_share\":0.150000,'\n"
           "has "
           "'\"whole_run\":{\"moved\":0.125000,\"other_files\":0.100000,\"generated_code\":0."
           "400000}'\n"
           "has '\"share\":0.600000,\"reason\":\"by_request\"'\n"
           "figures -p counted; cmp out first\n"
           "has '\"shares_of\":\"profiled_instructions\",\"time_unknown_because\"'\n"
           "figures -p counted -p timed; has 'only a part of the profile was timed'\n"
           "sed 's/^4 main /4 gone /' timed > stale; figures -p stale; has 'another build'");
}

TEST(time_is_kept_by_every_format_and_adds_up)
{
    build_trainee(job, "gcc");
    run_as(job, false,
           PROFILES
           "for format in fdata yaml rivet application; do\n"
           "  rivet convert app -q -p timed --format $format -o one\n"
           "  rivet merge -q one one one --subtract one -o two\n"
           "  rivet convert app -q -p two -o back\n"
           "  has '4 main 0 4 [time]movable 0 1200' back\n"
           "  figures -p two; has '\"moved_share\":0.250000,\"shares_of\":\"time\"'; rm one two\n"
           "done");
}

/* A share of a half has a standard error of 0.025 in 400 samples, and of 0.005 in 10,000. */
TEST(a_share_from_few_samples_comes_with_its_error)
{
    const Application nothing = {0};
    application_time_report(&nothing, &(ApplicationTime){.ticks = 10000, .moved_share = 0.5}, 1,
                            job);
    application_time_report(&nothing, &(ApplicationTime){.ticks = 400, .moved_share = 0.5}, 1, job);
    assert_string_equal(buffer_text(&job->summary),
                        "moved: 50.0% of the application's time\n"
                        "moved: 50.0% of the application's time, give or take 5 points\n");
}

static void build_hidden_work(Job *job)
{
    build_trainee(job, "gcc");
    run(job, "gcc -O2 " PROGRAMS "/hidden_work.c -o files/hidden");
}

/* The work is over 99% of the time, so no load on the machine brings a share near a half. */
TEST(training_sees_undescribed_and_generated_code)
{
    build_hidden_work(job);
    run_as(
        job, false,
        "rivet auto hidden -o out --json -- ./hidden > log\n"
        "grep -qE '\"undescribed_share\":(1|0[.][5-9])' log\n"
        "rivet auto --all --under . -o fast --save-profile saved -- ./hidden generated > log\n"
        "grep -qE '^ ?(100|[5-9].)[.].%  generated code' log\n"
        "grep -E '^moved: [1-4]?.[.].% of the application' log > first\n"
        "rivet optimize --all --under . -p saved -o again > log; has \"$(cat first)\"\n"
        "rivet optimize --all --under . -p fast -o untimed > log; has 'moved: an unknown share'\n"
        "diff -r fast again; diff -r fast untimed");
}

static void build_busy(Job *job)
{
    build_trainee(job, "gcc");
    write_text(
        job, "files/busy.c",
        "#include <time.h>\n"
        "__attribute__((noipa)) void busy(void) { for (volatile int i = 0; i < 1e6; i++); }\n"
        "int main(void) { while (clock() < CLOCKS_PER_SEC / 4) busy(); }\n");
    run(job, "gcc -O2 -Wl,--build-id=none files/busy.c -o files/busy");
}

TEST(a_recording_of_an_output_without_a_build_id_shows_what_moved)
{
    build_busy(job);
    run_as(job, false,
           "rivet auto busy -o out --json -- ./busy > log; grep -qE '\"moved_share\":(1|0.[5-9])' "
           "log\n"
           "rivet record -q -o recording -- ./out\n"
           "rivet report out -p recording --json > log; grep -q '\"old_code_share\":0.[0-4]' log");
}

TEST(the_summary_of_an_application_names_a_pass_that_could_not_be_used)
{
    build_trainee(job, "gcc");
    write_text(job, "files/machine.c",
               "__attribute__((noipa)) long interpret(const long *code) {\n"
               "  static const void *const steps[] = {&&add, &&again, &&end};\n"
               "  long sum = 0; const long *at = code; goto *steps[*at++];\n"
               "  add: sum = sum * 1000003 + 77777; goto *steps[*at++];\n"
               "  again: at = sum % 1009 ? code : at; goto *steps[*at++];\n"
               "  end: return sum; }\n"
               "int main(void) { return !interpret((const long[]){0, 1, 2}); }\n");
    run_as(job, false,
           "gcc -O2 machine.c -o machine; sleep 0.02\n"
           "rivet auto --all --under . -o fast -- ./machine > log\n"
           "has \"own-tables could not be used for interpret in $PWD/machine\"");
}

TEST(the_summary_of_an_application_names_a_hot_function_that_stays)
{
    build_busy(job);
    run_as(job, false,
           "sleep 0.02\n"
           "rivet auto --all --under . --skip busy -o fast -- ./busy > log\n"
           "grep -q '^left in place: busy (.* of the time in .*/busy): an option excludes it' log");
}

TEST(training_goes_on_where_sampling_is_refused_and_claims_no_share)
{
    build_hidden_work(job);
    run_as(job, false,
           "./hidden rivet auto --all --under . --json -o fast -- ./app > log\n"
           "has '\"time_not_sampled_because\":\"rivet cannot record'; has perf_event_paranoid\n"
           "has '\"shares_of\":\"profiled_instructions\"'; has '}],\"time_unknown_because\"'");
}

RUN_CASES(CASE(shares_are_of_the_stored_time_and_the_output_is_not),
          CASE(time_is_kept_by_every_format_and_adds_up),
          CASE(a_share_from_few_samples_comes_with_its_error),
          CASE(training_sees_undescribed_and_generated_code),
          CASE(a_recording_of_an_output_without_a_build_id_shows_what_moved),
          CASE(the_summary_of_an_application_names_a_pass_that_could_not_be_used),
          CASE(the_summary_of_an_application_names_a_hot_function_that_stays),
          CASE(training_goes_on_where_sampling_is_refused_and_claims_no_share))
