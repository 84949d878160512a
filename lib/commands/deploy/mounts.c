#include "commands/deploy/mounts.h"

#include "commands/deploy/output_folder.h"
#include "commands/install/installed.h"
#include "elf/debug_symbols.h"
#include "support/files/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool forbids_programs(const char *path)
{
    struct statvfs system;
    return statvfs(path, &system) == 0 && system.f_flag & ST_NOEXEC;
}

static bool may(const char *path, int how)
{
    return faccessat(AT_FDCWD, path, how, AT_EACCESS) == 0;
}

/* Whether all who may run the command can read and run the output just as they can the original.
 * The right to write does not matter, since the mount is read-only. */
static bool give_same_access(const char *output, const Rights *own, const char *original,
                             const Rights *wanted)
{
    if (rights_equal(own, wanted))
        return true;
    /* Only root's command can become another user. */
    if (geteuid())
        return may(output, R_OK) == may(original, R_OK) && may(output, X_OK) == may(original, X_OK);
    /* The output may have another owner: rivet 0.1.0 did not keep the original's, and only root
     * can. That does no harm if every user may use both files. */
    mode_t used = S_IROTH | (wanted->mode & (S_IXUSR | S_IXGRP | S_IXOTH) ? S_IXOTH : 0);
    Rights same_but_owner = *own;
    same_but_owner.owner = wanted->owner;
    same_but_owner.group = wanted->group;
    return rights_allow_everyone(wanted, used) && rights_equal(&same_but_owner, wanted);
}

static const char *check_rights(const char *output, const char *original, Arena *arena)
{
    Rights own, wanted;
    if (rights_read_path(output, &own, arena) || rights_read_path(original, &wanted, arena))
        return "its rights cannot be read";
    if (rights_are_privileged(&wanted))
        return "it is set-uid, set-gid or has capabilities";
    if (rights_are_privileged(&own) || !give_same_access(output, &own, original, &wanted))
        return "its owner, mode or attributes are not those of its optimised copy";
    if (forbids_programs(original))
        return "its file system is mounted noexec";
    if (forbids_programs(output))
        return "the folder's file system is mounted noexec";
    return NULL;
}

/* Under another `rivet run`, or once the folder is installed, there is nothing to do. */
static bool is_in_place(const ManifestEntry *entry, const FileMount *file)
{
    struct stat original;
    return (stat(entry->path, &original) == 0 && is_same_inode(&original, &file->checked))
           || (entry->output.size && file_has_fingerprint(AT_FDCWD, entry->path, entry->output));
}

/* An earlier output of the same original may be installed in its place. */
static bool fits(const OutputFolder *folder, const ManifestEntry *entry, const FileMount *file,
                 Job *job)
{
    if (output_folder_was_made_from(folder, entry, file->source, entry->path, job))
        return true;
    const char *kept = is_in_place(entry, file) ? NULL : installed_original(NULL, entry->path, job);
    return kept && output_folder_was_made_from(folder, entry, file->source, kept, job);
}

static bool plan_program(const OutputFolder *folder, const ManifestEntry *entry, MountPlan *plan,
                         Job *job)
{
    const char *name = printable(job->arena, entry->path);
    FileMount file = {output_folder_path(folder, entry->path, job->arena), .target = entry->path};
    if (access(entry->path, F_OK) && errno == EACCES)
        return false; /* the command cannot reach it either */
    const char *problem = output_folder_check_file(folder, entry->path, entry->output, entry->path,
                                                   &file.checked, job);
    if (!problem && !fits(folder, entry, &file, job)) {
        if (!is_in_place(entry, &file))
            job_warn(job, "%s has changed since it was optimised, and is used as it is\n%s", name,
                     folder->has_manifest
                         ? arena_format(job->arena, "run `rivet optimize --all -p %s -o %s`",
                                        folder->path, folder->path)
                         : "run `rivet auto --all` again");
        return false;
    }
    problem = problem ? problem : check_rights(file.source, entry->path, job->arena);
    if (problem)
        job_warn(job, "%s is used as it is, since %s", name, problem);
    else
        VEC_PUSH(job->arena, &plan->programs, file);
    return !problem;
}

static const char *overlay_options(const OutputFolder *folder, Arena *arena)
{
    Buffer options = {.arena = arena};
    buffer_puts(&options, "lowerdir=");
    for (const char *at = output_folder_path(folder, DEBUG_FOLDER, arena); *at; at++)
        buffer_printf(&options, strchr(":,\\", *at) ? "\\%c" : "%c", *at);
    buffer_puts(&options, ":" DEBUG_FOLDER);
    return buffer_text(&options);
}

/* Tools find a debug file by its build-id in the system's folder, which the folder's is laid over,
 * or by the debug link, whose name the output has kept. */
static void plan_debug_file(const OutputFolder *folder, const ManifestEntry *entry, MountPlan *plan,
                            Job *job)
{
    FileMount file = {output_folder_path(folder, entry->debug_path, job->arena),
                      .target = entry->linked_debug_path};
    if (!may(file.source, R_OK) && errno == EACCES)
        return;
    const char *problem = output_folder_check_file(folder, entry->debug_path, entry->debug,
                                                   entry->path, &file.checked, job);
    if (problem) {
        job_warn(job, "%s has no debug file, since %s", printable(job->arena, entry->path),
                 problem);
        return;
    }
    if (file.target && access(file.target, F_OK) == 0)
        VEC_PUSH(job->arena, &plan->debug_files, file);
    else if (!plan->debug_overlay && access(DEBUG_FOLDER, F_OK) == 0)
        plan->debug_overlay = overlay_options(folder, job->arena);
}

/* The file that execvp will find, or NULL. */
static const char *find_command(const char *name, Arena *arena)
{
    if (strchr(name, '/'))
        return name;
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        int length = (int)strcspn(at, ":");
        const char *path = arena_format(arena, "%.*s%s%s", length, at, length ? "/" : "", name);
        if (may(path, X_OK))
            return path;
        if (!*(at += length))
            return NULL;
    }
}

bool folder_plan_mounts(const char *path, const char *command, MountPlan *plan, Job *job)
{
    OutputFolder folder;
    *plan = (MountPlan){0};
    if (!output_folder_read(path, "", &folder, job))
        return false;
    if (!folder.listing.files.count && !folder.listing.unreadable.count)
        return job_fail(job, "%s is empty\ngive a folder that `rivet auto --all` wrote", path);
    if (folder.problem) {
        job_warn(job, "the originals are used, since %s", folder.problem);
        return true;
    }
    output_folder_warn_of_strays(&folder, job);
    VEC_EACH (entry, &folder.manifest.entries)
        if (plan_program(&folder, entry, plan, job) && entry->debug_path)
            plan_debug_file(&folder, entry, plan, job);
    Rights rights;
    const char *program = find_command(command, job->arena);
    if (program && !rights_read_path(program, &rights, job->arena)
        && rights_are_privileged(&rights))
        plan->privileged_command = program;
    return true;
}

bool folder_attend(const char *folder, Launch *launch, Job *job)
{
    MountPlan *plan = ARENA_NEW(job->arena, MountPlan, 1);
    if (!folder_plan_mounts(folder, launch->arguments.items[0], plan, job))
        return false;
    if (!plan->programs.count)
        return job_fail(job,
                        "no file of %s can take the place of its original\n"
                        "make the folder again; if it is installed, uninstall it first",
                        folder);
    mount_plan_attend(plan, launch);
    return mount_plan_try(plan, job);
}
