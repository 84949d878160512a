#include "commands/training.h"

#include "emit/runtime_image.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_NEIGHBOURS = 20000, OPEN_FOLDERS = 16 };

#ifdef __x86_64__
#define HOST_MACHINE EM_X86_64
#else
#define HOST_MACHINE EM_AARCH64
#endif

static bool fail_making(const char *path, Job *job)
{
    char text[128];
    return job_fail(job, "cannot make %s: %s\nset TMPDIR to a writable folder", path,
                    strerror_r(errno, text, sizeof text));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

static void remove_folder(void *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *training_file(const Training *training, const char *name, Job *job)
{
    return arena_format(job->arena, "%s/%s", training->folder, name);
}

/* Links to everything in `real` but `left_out`. Both folders' names end in a slash. */
static bool mirror_folder(const char *real, const char *mirror, const char *left_out, Job *job)
{
    if (mkdir(mirror, ACCESSPERMS))
        return fail_making(mirror, job);
    DIR *folder = opendir(real);
    if (!folder)
        return true;
    bool is_made = true;
    const struct dirent *entry;
    for (unsigned count = 0; is_made && count < MAX_NEIGHBOURS && (entry = readdir(folder));
         count++)
        if (strcmp(entry->d_name, left_out) != 0)
            is_made = !symlink(arena_format(job->arena, "%s%s", real, entry->d_name),
                               arena_format(job->arena, "%s%s", mirror, entry->d_name))
                      || errno == EEXIST || fail_making(mirror, job);
    closedir(folder);
    return is_made;
}

/* Programs find libraries and data relative to themselves, so the stand-in gets the original's name
 * and, through links, its surroundings. */
static bool mirror_surroundings(Training *training, Job *job)
{
    const char *root = training_file(training, "root", job), *path = training->original;
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const char *real = arena_string(job->arena, path, (size_t)(slash + 1 - path));
        if (!mirror_folder(real, arena_format(job->arena, "%s%s", root, real),
                           arena_string(job->arena, slash + 1, strcspn(slash + 1, "/")), job))
            return false;
    }
    training->trained = arena_format(job->arena, "%s%s", root, path);
    return true;
}

bool training_begin(const Image *image, bool needs_stand_in, Training *training, Job *job)
{
    char resolved[PATH_MAX];
    const char *parent = secure_getenv("TMPDIR");
    parent = parent && realpath(parent, resolved) ? resolved : P_tmpdir;
    char *folder = arena_format(job->arena, "%s/rivet-XXXXXX", parent);
    if (!mkdtemp(folder))
        return fail_making(folder, job);
    job_defer(job, remove_folder, folder);
    if (!realpath(image->path, resolved))
        return job_fail(job, "%s has no path of its own\nname a regular file", image->path);
    const char *original = arena_string(job->arena, resolved, strlen(resolved));
    *training = (Training){image, folder, original, original};
    return !needs_stand_in || mirror_surroundings(training, job);
}

static bool is_original(const Training *training, const char *path)
{
    char resolved[PATH_MAX];
    return strchr(path, '/') && realpath(path, resolved) && !strcmp(resolved, training->original);
}

static const char *substitute(const Training *training, const char *word, Arena *arena)
{
    Buffer result = {.arena = arena};
    for (const char *mark; (mark = strstr(word, "{}")); word = mark + 2) {
        buffer_append(&result, word, (size_t)(mark - word));
        buffer_puts(&result, training->trained);
    }
    buffer_puts(&result, word);
    return buffer_text(&result);
}

static void put_first(Launch *launch, const char *variable, const char *item, Arena *arena)
{
    const char *rest = getenv(variable);
    bool has_rest = rest && *rest;
    const char *change =
        arena_format(arena, "%s=%s%s%s", variable, item, has_rest ? ":" : "", has_rest ? rest : "");
    VEC_PUSH(arena, &launch->changes, change);
}

/* "" if it has none. */
static const char *soname_of(const Image *image, Arena *arena)
{
    const Elf64_Dyn *entry = image_dynamic_entry(image, DT_SONAME);
    Bytes names = image->dynsym.names;
    if (!entry || entry->d_un.d_val >= names.size)
        return "";
    const char *name = (const char *)names.data + entry->d_un.d_val;
    return base_name(arena_string(arena, name, strnlen(name, names.size - entry->d_un.d_val)));
}

/* A folder that has the trained binary under each of its names, and nothing else. */
static const char *make_links(const Training *training, Job *job)
{
    const char *folder = training_file(training, "links", job);
    const char *const names[] = {base_name(training->image->path), base_name(training->original),
                                 soname_of(training->image, job->arena)};
    bool is_made = !mkdir(folder, ACCESSPERMS);
    for (size_t i = 0; i < COUNT_OF(names) && is_made; i++)
        is_made = !symlink(training->trained, arena_format(job->arena, "%s/%s", folder, names[i]))
                  || errno == EEXIST;
    return is_made || fail_making(folder, job) ? folder : NULL;
}

/* An rpath, and a path given to dlopen, come before LD_LIBRARY_PATH. */
static bool add_audit_library(const Training *training, Launch *launch, Job *job)
{
    struct stat status;
    if (training->trained == training->original || stat(training->original, &status)
        || training->image->header->e_machine != HOST_MACHINE)
        return true;
    Substitution substitution = {.device = status.st_dev, .inode = status.st_ino};
    snprintf(substitution.replacement, sizeof substitution.replacement, "%s", training->trained);
    const char *path = training_file(training, "audit.so", job);
    put_first(launch, "LD_AUDIT", path, job->arena);
    return audit_library_write(HOST_MACHINE, &substitution, path, job);
}

bool training_prepare(const Training *training, RivetStrings command, Launch *launch, Job *job)
{
    const char *links = make_links(training, job);
    if (!links)
        return false;
    bool is_program = image_is_program(training->image);
    for (size_t i = 0; i < command.count; i++) {
        const char *word = substitute(training, command.items[i], job->arena);
        if (i == 0 && is_program && strcmp(word, base_name(training->image->path)) == 0)
            word = arena_format(job->arena, "%s/%s", links, word);
        else if (i == 0 && is_original(training, word))
            word = training->trained;
        VEC_PUSH(job->arena, &launch->arguments, word);
    }
    VEC_PUSH(job->arena, &launch->changes, "RIVET_PROFILE");
    put_first(launch, is_program ? "PATH" : "LD_LIBRARY_PATH", links, job->arena);
    return is_program || add_audit_library(training, launch, job);
}
