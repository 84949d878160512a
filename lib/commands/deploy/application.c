#include "commands/deploy/application.h"

#include "commands/deploy/application_report.h"
#include "commands/deploy/draft.h"
#include "commands/deploy/folder_acceptance.h"
#include "commands/deploy/hard_links.h"
#include "commands/deploy/output_folder.h"
#include "commands/deploy/root.h"
#include "commands/install/installed.h"
#include "commands/profiles/application.h"
#include "plan/passes.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* A file that does less than this share of the work is not worth the room of its output. The share
 * is of the files that may be optimised. */
static const double LEAST_SHARE = 0.005;

/* With a root, a path is first looked for inside it. Otherwise it may be a path of the host's that
 * leads into the root. */
static const char *resolve_tree(const char *root, const char *given, Arena *arena)
{
    char real[PATH_MAX];
    const char *inside = root[0] ? root_resolve(root, given, arena) : NULL;
    if (inside && access(root_outer_path(root, inside, arena), F_OK) == 0)
        return inside;
    if (!realpath(given, real) || !path_is_within(real, root))
        return NULL;
    return arena_format(arena, "%s", real + strlen(root));
}

static bool read_trees(const char *option, RivetStrings given, const char *root, PathVec *trees,
                       Job *job)
{
    for (size_t i = 0; i < given.count; i++) {
        const char *tree = resolve_tree(root, given.items[i], job->arena);
        if (!tree)
            return job_fail(job, "%s does not exist%s%s\ngive %s a file or a folder",
                            given.items[i], root[0] ? " in " : "", root, option);
        VEC_PUSH(job->arena, trees, tree);
    }
    return true;
}

static bool check_options(const RivetOptimizeOptions *options, Job *job)
{
    Passes passes;
    if (options->input || !options->output)
        return job_fail(job, "a whole application needs a folder to write, and takes no binary\n"
                             "set `optimize->output`, and not `optimize->input`");
    if (options->debug_file || options->debug_output || options->function_order_file
        || options->function_order_output)
        return job_fail(job, "--all takes no debug file or order file\n"
                             "those are for one binary; leave them out");
    if (strcmp(options->output, "-") == 0)
        return job_fail(job, "--all cannot write to standard output\nname a folder");
    return optimize_read_settings(options, &passes, job);
}

bool application_begin(const ApplicationRequest *request, Application *application, Job *job)
{
    const RivetOptimizeOptions *options = request->options;
    const char *root = root_read_option(request->root, job);
    *application = (Application){options, root, .profile.arena = job->arena};
    if (!root || !check_options(options, job)
        || !read_trees("--under", request->under, root, &application->under, job)
        || !read_trees("--except", request->except, root, &application->except, job)
        || !folder_begin(options->output, &application->draft, job)
        || !output_folder_check_replaceable(application->draft.destination, options->output, job)
        || (options->test_command && !folder_acceptance_prepare(application, job)))
        return false;
    if (!options->profiles.count)
        return true;
    job_step(job, "read profiles");
    /* What was recorded may have run from the folder that is now made again. */
    const char *earlier = application->draft.destination;
    FileSearch search = {root[0] ? root : NULL, access(earlier, F_OK) ? NULL : earlier};
    return application_profile_load(&application->profile, options->profiles, search, job);
}

static bool is_same_file(const char *root, const char *path, const char *other, Arena *arena)
{
    struct stat a, b;
    return strcmp(path, other) == 0
           || (lstat(root_outer_path(root, path, arena), &a) == 0
               && lstat(root_outer_path(root, other, arena), &b) == 0 && is_same_inode(&a, &b));
}

FileChoice application_choose(const Application *application, const char *path, Arena *arena)
{
    bool is_under = !application->under.count;
    VEC_EACH (tree, &application->under)
        is_under |= path_is_within(path, *tree);
    if (!is_under)
        return CHOICE_OUTSIDE;
    VEC_EACH (tree, &application->except)
        if (path_is_within(path, *tree) || is_same_file(application->root, path, *tree, arena))
            return CHOICE_EXCEPTED;
    return CHOICE_INCLUDED;
}

/* Several profiled paths may lead to one file: its hard links, or a library's versions. */
static ApplicationFile *file_at(Application *application, const char *path, Job *job)
{
    VEC_EACH (file, &application->files)
        if (is_same_file(application->root, file->rewrite.entry.path, path, job->arena))
            return file;
    FileRewrite rewrite = {
        .root = application->root,
        .input = installed_input(application->root, path, job),
        .output = arena_format(job->arena, "%s/output%zu.elf", application->draft.scratch,
                               application->files.count),
        .skip_verify = application->options->skip_verify,
        .entry = {.path = path, .options = manifest_kept_options(application->options)}};
    VEC_PUSH(job->arena, &application->files, (ApplicationFile){.rewrite = rewrite});
    return VEC_LAST(&application->files);
}

const char *application_find_file(const char *root, const char *path, const char *soname,
                                  Arena *arena)
{
    const char *found = root_find_successor(root, path, arena);
    if (found)
        return found;
    /* It was profiled from outside the root. */
    if (root[0] && path_is_within(path, root))
        return application_find_file(root, path + strlen(root), soname, arena);
    if (!soname[0])
        return NULL;
    return root_find_successor(root, arena_format(arena, "%s/%s", parent_path(path, arena), soname),
                               arena);
}

static void add_profiled(Application *application, const ProfiledFile *profiled, Job *job)
{
    const char *found =
        application_find_file(application->root, profiled->path, profiled->soname, job->arena);
    const char *path = found ? found : profiled->path;
    FileChoice choice = application_choose(application, path, job->arena);
    if (choice == CHOICE_OUTSIDE)
        return;
    ApplicationFile *file = file_at(application, path, job);
    RivetStrings *paths = &file->rewrite.entry.profiled_paths;
    WordVec more = {0};
    VEC_APPEND(job->arena, &more, paths->items, paths->count);
    VEC_PUSH(job->arena, &more, profiled->path);
    *paths = (RivetStrings){more.items, more.count};
    file->has_share = true;
    file->share += profiled->share;
    file->is_excepted |= choice == CHOICE_EXCEPTED;
    if (file->is_excepted)
        file->rewrite.why_left = WHY_EXCEPTED;
    else if (!found)
        file->rewrite.why_left = "it does not exist";
}

static void add_note(Application *application, const ApplicationFile *note, Job *job)
{
    ApplicationFile *file = file_at(application, note->rewrite.entry.path, job);
    file->rewrite.warnings = note->rewrite.warnings;
    /* An earlier profile may serve a file that could not be counted this time. */
    if (file->has_share)
        return;
    file->has_share = !note->rewrite.why_left;
    file->is_excepted = note->is_excepted;
    file->rewrite.why_left = note->rewrite.why_left;
}

static void list_files(Application *application, Job *job)
{
    ProfiledFileVec profiled = application_profile_files(&application->profile, job->arena);
    VEC_EACH (file, &profiled)
        add_profiled(application, file, job);
    VEC_EACH (note, &application->notes)
        add_note(application, note, job);
    double total = 0;
    VEC_EACH (file, &application->files)
        total += file->is_excepted ? 0 : file->share;
    VEC_EACH (file, &application->files) {
        file->is_minor =
            file->has_share && !file->is_excepted && file->share <= LEAST_SHARE * total;
        if (file->is_minor)
            file->rewrite.why_left = "it does little of the work";
    }
}

static void find_other_names(const Application *application, ApplicationFile *file, Job *job)
{
    size_t missing;
    const char *path = file->rewrite.entry.path;
    PathVec names = hard_links_find(application->root, path, &missing, job);
    VEC_EACH (name, &names) {
        if (application_choose(application, *name, job->arena) == CHOICE_INCLUDED)
            VEC_PUSH(job->arena, &file->other_names, *name);
        else
            missing++;
    }
    if (missing)
        VEC_PUSH(job->arena, &file->rewrite.warnings,
                 arena_format(job->arena,
                              "it has %zu hard link%s elsewhere, which keep%s the original",
                              missing, missing == 1 ? "" : "s", missing == 1 ? "s" : ""));
}

static bool optimize_files(Application *application, Job *job)
{
    job_step(job, "optimise");
    VEC_EACH (file, &application->files) {
        if (!file->rewrite.why_left && !file_rewrite(&file->rewrite, &application->profile, job))
            return false;
        if (application_file_is_optimized(file))
            find_other_names(application, file, job);
    }
    return true;
}

static bool check_any_optimized(const Application *application, const char *if_none, Job *job)
{
    const ApplicationFile *greatest = NULL;
    VEC_EACH (file, &application->files) {
        if (application_file_is_optimized(file))
            return true;
        if (!file->is_minor && (!greatest || (greatest->is_excepted && !file->is_excepted)))
            greatest = file;
    }
    if (!greatest)
        return job_fail(job, "%s", if_none);
    return job_fail(job, "%s was not written: every file was left\n%s was left, since %s",
                    application->options->output,
                    printable(job->arena, greatest->rewrite.entry.path),
                    printable(job->arena, greatest->rewrite.why_left));
}

bool application_finish(Application *application, const char *if_none, Job *job)
{
    list_files(application, job);
    if (!optimize_files(application, job) || !draft_keep_profile(application, job)
        || (application->options->test_command && !folder_acceptance_test(application, job)))
        return false;
    application_report_files(application, LEAST_SHARE, job);
    if (!check_any_optimized(application, if_none, job) || !draft_commit(application, job))
        return false;
    application_report_folder(application, job);
    return true;
}
