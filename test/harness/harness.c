#include "harness/harness.h"

#include "support/file.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int enter_scratch(void **state)
{
    char *folder = strdup("/tmp/rivet-test-XXXXXX");
    *state = folder;
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int leave_scratch(void **state)
{
    int failed = 0;
    if (getenv("RIVET_KEEP_SCRATCH"))
        print_message("kept %s\n", (const char *)*state);
    else
        failed = chdir("/") || nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return failed;
}

/* Where a skipped test returns to, so that its job still ends and frees what it holds. */
static jmp_buf skipped;

void skip_test(void)
{
    longjmp(skipped, 1);
}

typedef struct {
    void (*test)(Job *job);
    bool *has_finished;
} Call;

static bool call_test(Job *job, const void *argument)
{
    const Call *call = argument;
    if (!setjmp(skipped)) {
        call->test(job);
        *call->has_finished = true;
    }
    return true;
}

/* CTest sees only that the program passed, so utils/test.sh reads this list. */
static void list_as_skipped(const char *name)
{
    const char *path = getenv("RIVET_SKIPPED");
    FILE *list = path ? fopen(path, "ae") : NULL;
    assert_true(list || !path);
    if (list) {
        (void)fprintf(list, "%s %s\n", program_invocation_short_name, name);
        assert_int_equal(fclose(list), 0);
    }
}

void run_in_job(const char *name, void (*test)(Job *job))
{
    bool has_finished = false;
    RivetResult *result = job_run(NULL, call_test, &(Call){test, &has_finished});
    assert_non_null(result);
    rivet_result_free(result);
    if (!has_finished) {
        list_as_skipped(name);
        skip();
    }
}

void write_text(Job *job, const char *path, const char *text)
{
    assert_true(write_whole_file(path, (Bytes){(const uint8_t *)text, strlen(text)}, job));
}

const char *read_text(Job *job, const char *path)
{
    InputFile *file = input_open(path, job);
    assert_non_null(file);
    const char *text = arena_string(job->arena, (const char *)file->bytes.data, file->bytes.size);
    input_close(file);
    return text;
}

/* Captured streams are kept out of the scratch folder, where a test may count the files. */
static const char *take_text(Job *job, int descriptor)
{
    size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
    char *text = ARENA_NEW(job->arena, char, size + 1);
    assert_int_equal(pread(descriptor, text, size, 0), size);
    close(descriptor);
    return text;
}

static Finished run_script(Job *job, const char *command)
{
    char *script = arena_format(job->arena,
                                "exec </dev/null; set -e -o pipefail; ulimit -c 0\n"
                                "shopt -s inherit_errexit\n"
                                "export LC_ALL=C SOURCE='" SOURCE_DIR "' BUILD='" BUILD_DIR "'\n"
                                "PATH=$BUILD/bin:$BUILD/compat:$PATH\n%s",
                                command);
    char *arguments[] = {"bash", "-c", script, NULL};
    pid_t child;
    int status;
    int out = memfd_create("out", MFD_CLOEXEC);
    int err = memfd_create("err", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    assert_int_equal(posix_spawnp(&child, "bash", &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &status, 0), child);
    return (Finished){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                      take_text(job, out), take_text(job, err)};
}

Finished shell(Job *job, const char *format, ...)
{
    Buffer command = {.arena = job->arena};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&command, format, arguments);
    va_end(arguments);
    return run_script(job, buffer_text(&command));
}

const char *run(Job *job, const char *format, ...)
{
    Buffer command = {.arena = job->arena};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&command, format, arguments);
    va_end(arguments);
    Finished finished = run_script(job, buffer_text(&command));
    if (finished.status) {
        (void)fprintf(stderr, "$ %s\n%s%s", buffer_text(&command), finished.out, finished.err);
        fail_msg("the command ended with status %d", finished.status);
    }
    /* A second draft would hide a fault of the rewriter. */
    assert_lacks(finished.err, REJECTED_DRAFT);
    return finished.out;
}

/* To enforce hard_rss_limit_mb, a thread of AddressSanitizer opens and closes /proc/self/statm ten
 * times a second. That descriptor is left out, also if it is gone before its link is read. */
size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[PATH_MAX] = {0};
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0
                 && fnmatch("/proc/*/statm", target, FNM_PATHNAME) != 0;
    }
    closedir(folder);
    return count;
}

double json_field(const char *json, const char *key)
{
    char quoted[128];
    int length = snprintf(quoted, sizeof quoted, "\"%s\":", key);
    const char *found = strstr(json, quoted);
    assert_contains(json, quoted);
    return found ? strtod(found + length, NULL) : 0;
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    if (text && (strstr(text, part) != NULL) == wanted)
        return;
    (void)fprintf(stderr, "%s \"%s\" in:\n%s\n", wanted ? "expected" : "did not expect", part,
                  text ? text : "(null)");
    _fail(file, line);
}
