/* Fails each allocation of a call in turn. This program's malloc stands in front of libc's, so the
 * allocations of LLVM, zstd and libc itself fail too. */
#include "harness/harness.h"

#include "support/file.h"
#include "support/hash.h"

#include <rivet/rivet.h>

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef RIVET_SANITIZED
/* Here each allocation from an arena is a malloc, so there are too many to tell apart by more than
 * the nearest callers. */
enum { STACK_DEPTH = 5, HAS_MANY_SITES = true };
/* The sanitizer gives up if an allocation fails while it starts a thread. */
enum { THREADS_TRIED = 1 };
#define REAL(name) __interceptor_##name

/* LLVM has no exceptions, and so cannot free what it held. capstone, the loader and the
 * sanitizer's own thread do not try. */
const char *__lsan_default_suppressions(void)
{
    return "leak:llvm::\nleak:create_decoder\nleak:cs_open\nleak:dl_open_worker\n"
           "leak:internal_start_thread\n";
}

/* Those have no frame pointers. */
__attribute__((no_sanitize("address", "undefined"))) const char *__asan_default_options(void)
{
    return "fast_unwind_on_malloc=0";
}
#else
enum { STACK_DEPTH = 16, HAS_MANY_SITES = false, THREADS_TRIED = 2 };
#define REAL(name) __libc_##name
#endif

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *memory, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);

enum { MAX_SITES = 1 << 13 };

static struct {
    enum { PASSING, FINDING_SITES, FAILING } mode;
    atomic_size_t count;
    size_t failing;
    /* The first allocation that has each call stack. */
    size_t sites[MAX_SITES];
    uint64_t stacks[MAX_SITES];
    size_t site_count;
} allocations;

static __attribute__((noinline)) void note_site(size_t number)
{
    void *frames[STACK_DEPTH + 2] = {0};
    backtrace(frames, COUNT_OF(frames));
    uint64_t stack = hash_bytes(frames, sizeof frames, 0);
    for (size_t i = 0; i < allocations.site_count; i++)
        if (allocations.stacks[i] == stack)
            return;
    if (allocations.site_count < MAX_SITES) {
        allocations.stacks[allocations.site_count] = stack;
        allocations.sites[allocations.site_count++] = number;
    }
}

/* The sanitizers allocate before they are ready to check anything. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

static inline __attribute__((always_inline)) EARLY bool must_fail(void)
{
    if (allocations.mode == PASSING)
        return false;
    if (THREADS_TRIED == 1 && gettid() != getpid())
        return false;
    size_t number = allocations.count++;
    if (allocations.mode == FINDING_SITES)
        note_site(number);
    if (allocations.mode != FAILING || number != allocations.failing)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EARLY void *malloc(size_t size)
{
    return must_fail() ? NULL : REAL(malloc)(size);
}

EARLY void *calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : REAL(calloc)(count, size);
}

EARLY void *realloc(void *memory, size_t size)
{
    return must_fail() ? NULL : REAL(realloc)(memory, size);
}

EARLY void *aligned_alloc(size_t alignment, size_t size)
{
    return must_fail() ? NULL : REAL(memalign)(alignment, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

typedef RivetResult *Command(const RivetSettings *settings);

static size_t count_entries(const char *path)
{
    size_t count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* Removes the file `out`, and returns its hash, or 0 if there is none. */
static uint64_t take_output(Job *job)
{
    if (access("out", F_OK))
        return 0;
    InputFile *file = input_open("out", job);
    uint64_t hash = hash_bytes(file->bytes.data, file->bytes.size, 0);
    input_close(file);
    unlink("out");
    return hash;
}

static RivetResult *call_in_mode(Command *command, unsigned threads, int mode)
{
    allocations.count = 0;
    allocations.mode = mode;
    RivetResult *result = command(&(RivetSettings){sizeof(RivetSettings), .threads = threads});
    allocations.mode = PASSING;
    return result;
}

static void assert_no_child_or_blocked_signal(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    assert_false(sigismember(&mask, SIGTERM));
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

/* A call either says that memory ran out, or does all that it would have done. */
static void fail_allocations(Job *job, Command *command, bool is_repeatable)
{
    void *frame;
    backtrace(&frame, 1); /* the first call allocates */
    RivetResult *expected = call_in_mode(command, 1, PASSING);
    assert_null(rivet_result_error(expected));
    uint64_t expected_output = take_output(job);
    size_t files = count_entries(".");
    size_t descriptors = count_descriptors();

    allocations.site_count = 0;
    rivet_result_free(call_in_mode(command, 1, FINDING_SITES));
    take_output(job);
    assert_in_range(allocations.site_count, 5, MAX_SITES - 1);

    size_t failures = 0;
    for (size_t i = 0; i < allocations.site_count; i++) {
        allocations.failing = allocations.sites[i];
        /* With more threads the same number is another allocation, often a worker's. */
        for (unsigned threads = 1; threads <= (i % 4 ? 1U : THREADS_TRIED); threads++) {
            RivetResult *result = call_in_mode(command, threads, FAILING);
            uint64_t output = take_output(job);
            if (rivet_result_error(result)) {
                failures++;
                assert_contains(rivet_result_error(result), "memory");
                assert_true(!output || output == expected_output || !is_repeatable);
            } else if (!is_repeatable) {
                assert_true(output);
            } else {
                assert_string_equal(rivet_result_json(result), rivet_result_json(expected));
                assert_true(output == expected_output);
            }
            rivet_result_free(result);
            assert_int_equal(count_entries("."), files);
            assert_int_equal(count_descriptors(), descriptors);
            assert_no_child_or_blocked_signal();
        }
    }
    assert_true(failures > allocations.site_count / 2);
    rivet_result_free(expected);
}

static void fail_each_allocation(Job *job, Command *command)
{
    fail_allocations(job, command, true);
}

static void build_subject(Job *job, const char *compiler)
{
    write_text(job, "in.c",
               "volatile int sink;\n"
               "__attribute__((noinline)) void in_cxx(int) __asm__(\"_ZN5space4workIiEEvT_\");\n"
               "__attribute__((noinline)) void in_rust(int) __asm__(\"_RNvCs1_5crate4work\");\n"
               "void in_cxx(int i) { if (i & 1) sink += i; }\n"
               "void in_rust(int i) { while (i--) in_cxx(i); }\n"
               "int main(int count, char **words) { in_rust(count + 9); }\n");
    run(job, "%s -O2 -g -Wl,--emit-relocs in.c -o in", compiler);
}

static void build_profiled_subject(Job *job, const char *compiler, const char *format)
{
    build_subject(job, compiler);
    run(job,
        "rivet instrument in -o counting && ./counting &&"
        "rivet convert in -p counting.counts --format %s -o profile",
        format);
}

static const RivetStrings PROFILES = {(const char *const[]){"profile"}, 1};

static RivetResult *optimize(const RivetSettings *settings)
{
    RivetOptimizeOptions options = {sizeof options, .input = "in", .output = "out",
                                    .profiles = PROFILES};
    return rivet_optimize(&options, settings);
}

static RivetResult *instrument(const RivetSettings *settings)
{
    RivetInstrumentOptions options = {sizeof options, .input = "in", .output = "out",
                                      .skip_debug_info = true};
    return rivet_instrument(&options, settings);
}

static RivetResult *convert(const RivetSettings *settings)
{
    RivetConvertOptions options = {sizeof options, .input = "in", .output = "out",
                                   .profiles = PROFILES, .format = RIVET_FORMAT_YAML};
    return rivet_convert(&options, settings);
}

static RivetResult *report(const RivetSettings *settings)
{
    RivetReportOptions options = {sizeof options, .input = "in", .profiles = PROFILES,
                                  .html = "out"};
    return rivet_report(&options, settings);
}

static RivetResult *check(const RivetSettings *settings)
{
    RivetCheckOptions options = {sizeof options, .input = "in"};
    return rivet_check(&options, settings);
}

static const RivetStrings COMMAND = {(const char *const[]){"./in"}, 1};

/* With a sanitizer, the sites of optimising are too many to try again after each training. */
static void stop_finding_after_training(void *has_trained, RivetEvent event, const char *step)
{
    if (event != RIVET_EVENT_STEP)
        return;
    if (*(bool *)has_trained && HAS_MANY_SITES && allocations.mode == FINDING_SITES)
        allocations.mode = PASSING;
    *(bool *)has_trained |= strcmp(step, "train") == 0;
}

static RivetResult *train(const RivetSettings *given)
{
    RivetSettings settings = *given;
    settings.listener = stop_finding_after_training;
    settings.listener_data = &(bool){false};
    RivetOptimizeOptions optimization = {sizeof optimization, .input = "in", .output = "out",
                                         .skip_verify = true, .skip_debug_info = true};
    return rivet_auto(
        &(RivetAutoOptions){sizeof(RivetAutoOptions), &optimization, .command = COMMAND},
        &settings);
}

static RivetResult *record(const RivetSettings *settings)
{
    RivetRecordOptions options = {sizeof options, .output = "out", .command = COMMAND,
                                  .frequency = 10000, .method = RIVET_RECORD_TIMER};
    return rivet_record(&options, settings);
}

TEST(auto_survives_each_failure)
{
    build_subject(job, "gcc");
    /* The temporary folder is then among the files that must not be left. */
    setenv("TMPDIR", ".", true);
    fail_each_allocation(job, train);
    unsetenv("TMPDIR");
}

TEST(record_survives_each_failure)
{
    write_text(job, "in.c", "int main(void) { for (volatile int i = 0; i < 10000000; i++); }");
    run(job, "gcc in.c -o in");
    fail_allocations(job, record, false);
}

TEST(optimize_survives_each_failure)
{
    build_profiled_subject(job, "gcc -Wl,--compress-debug-sections=zstd", "fdata");
    fail_each_allocation(job, optimize);
}

TEST(instrument_survives_each_failure)
{
    build_subject(job, "gcc");
    fail_each_allocation(job, instrument);
}

static RivetResult *convert_application(const RivetSettings *settings)
{
    RivetConvertOptions options = {sizeof options, .output = "out", .profiles = PROFILES};
    return rivet_convert(&options, settings);
}

TEST(converting_an_application_survives_each_failure)
{
    write_text(job, "in.c",
               "#include <unistd.h>\n"
               "void _start(void) { for (volatile int i = 0; i < 30000000; i++); _exit(0); }\n");
    run(job,
        "gcc -O2 -static -nostartfiles -Wl,--build-id in.c -o in && mkdir profile &&"
        "rivet record -o profile/data.1 -- ./in && rivet convert -p profile -o profile/stored");
    fail_each_allocation(job, convert_application);
}

static RivetResult *optimize_all(const RivetSettings *settings)
{
    RivetOptimizeOptions optimize = {sizeof optimize, .output = "work/fast", .profiles = PROFILES,
                                     .skip_verify = true};
    RivetOptimizeAllOptions options = {sizeof options, &optimize, .root = "work/root"};
    return rivet_optimize_all(&options, settings);
}

/* Whatever the call before has left, uninstalling must cope with it. */
static RivetResult *install(const RivetSettings *settings)
{
    int mode = allocations.mode;
    allocations.mode = PASSING;
    RivetResult *undone =
        rivet_uninstall(&(RivetUninstallOptions){sizeof(RivetUninstallOptions), "work/root"}, NULL);
    assert_null(rivet_result_error(undone));
    rivet_result_free(undone);
    allocations.count = 0;
    allocations.mode = mode;
    RivetInstallOptions options = {sizeof options, "work/fast", .root = "work/root"};
    return rivet_install(&options, settings);
}

TEST(deploying_survives_each_failure)
{
    build_subject(job, "gcc");
    run(job, "mkdir -p work/root && mv in work/root && "
             "rivet auto --all --under work -o work/fast --save-profile profile -- work/root/in");
    fail_each_allocation(job, optimize_all);
    fail_each_allocation(job, install);
}

TEST(convert_survives_each_failure)
{
    build_profiled_subject(job, "gcc", "yaml");
    fail_each_allocation(job, convert);
}

TEST(report_survives_each_failure)
{
    build_profiled_subject(job, "gcc", "rivet");
    fail_each_allocation(job, report);
}

TEST(check_survives_each_failure)
{
    build_subject(job, "aarch64-linux-gnu-gcc");
    fail_each_allocation(job, check);
}

RUN_CASES(CASE(auto_survives_each_failure), CASE(record_survives_each_failure),
          CASE(optimize_survives_each_failure), CASE(instrument_survives_each_failure),
          CASE(convert_survives_each_failure),
          CASE(converting_an_application_survives_each_failure), CASE(report_survives_each_failure),
          CASE(deploying_survives_each_failure), CASE(check_survives_each_failure))
