#include "commands/loaded_files.h"

#include "commands/training.h"
#include "commands/training/candidate.h"
#include "commands/training/stand_in_time.h"
#include "commands/training/unseen.h"
#include "commands/training/watched_code.h"
#include "launch/supervisor/loader.h"
#include "support/text.h"

#include <errno.h>
#include <unistd.h>

static const char MADE_IN_TRAINING[] = "the training command made or changed it";

/* One content of one file. */
typedef struct {
    TrainedFile file;
    FileVersion version;
    uint64_t hash;
    StandIn stand_in;        /* if file.profile is set */
    const char *not_counted; /* why some process that loaded it did not count, or NULL */
} TrainingEntry;

typedef struct {
    const TrainingRequest *request;
    Job *job;
    const char *only; /* the path of the one file to count, or NULL to ask the request */
    StandInFolder folder;
    struct timespec start;
    VEC(TrainingEntry *) entries;
    StringMap paths; /* of the entries */
    UnseenNames unseen;
    const char *folder_error; /* the first that was the temporary folder's fault */
    TickedFileVec ticked;
    const char *why_untimed;
} Training;

static TrainingEntry *add_entry(Training *training, const char *path)
{
    Arena *arena = training->job->arena;
    TrainingEntry *entry = ARENA_NEW(arena, TrainingEntry, 1);
    entry->file.path = entry->file.input = path;
    *string_map_slot(arena, &training->paths, path, strlen(path)) = 0;
    VEC_PUSH(arena, &training->entries, entry);
    return entry;
}

/* A path is listed as left only once, however often the command makes it anew. */
static void leave(Training *training, const char *path, const char *why)
{
    if (string_map_get(&training->paths, path, strlen(path)) == NO_INDEX)
        add_entry(training, path)->file.why_left = why;
}

static bool has_version(const char *path, FileVersion version, struct stat *status)
{
    return !stat(path, status) && file_version_equal(file_version(status), version);
}

/* Returns the whole error, or NULL. */
static const char *instrument(Training *training, TrainingEntry *entry)
{
    Job *job = training->job;
    TrainedFile *file = &entry->file;
    const char *error =
        stand_in_make(training->request->options, &training->folder, file, &entry->stand_in, job);
    if (!error && !has_version(file->path, entry->version, &file->status)
        && candidate_hash(file->path) != entry->hash) {
        file->why_left = MADE_IN_TRAINING;
    } else if (!error) {
        file->profile = entry->stand_in.counter_file;
    } else if (stand_in_folder_is_at_fault(&training->folder, error)) {
        error = arena_format(job->arena, "%.*s\nset TMPDIR to a writable folder with room",
                             (int)strcspn(error, "\n"), error);
        training->folder_error = training->folder_error ? training->folder_error : error;
        file->why_left = "its instrumented copy could not be written in TMPDIR";
    } else {
        file->why_left = training_cause_of(error, file->input, job->arena);
    }
    return error;
}

/* A file that has got a new name or new rights, or was linked again to the same bytes, keeps its
 * stand-in and its counts. */
static TrainingEntry *find_same(const Training *training, const char *path, FileVersion version,
                                uint64_t hash)
{
    VEC_EACH (entry, &training->entries) {
        bool is_same_file =
            (*entry)->version.inode == version.inode && (*entry)->version.device == version.device;
        if (hash && (*entry)->hash == hash && (is_same_file || !strcmp((*entry)->file.path, path)))
            return *entry;
    }
    return NULL;
}

static const Replacement *replacement_of(TrainingEntry *entry, const char *path)
{
    entry->stand_in.replacement.paths[PASSED_ORIGINAL] = path;
    return entry->file.profile ? &entry->stand_in.replacement : NULL;
}

static const Replacement *count_file(Training *training, const char *path, const char *input,
                                     FileVersion version)
{
    uint64_t hash = candidate_hash(path);
    TrainingEntry *entry = find_same(training, path, version, hash);
    if (entry)
        return replacement_of(entry, path);
    if (!training->only && candidate_is_newer(path, training->start)) {
        leave(training, path, MADE_IN_TRAINING);
        return NULL;
    }
    entry = add_entry(training, path);
    entry->file.input = input;
    entry->version = version;
    entry->hash = hash;
    instrument(training, entry);
    return replacement_of(entry, path);
}

static const Replacement *replace_the_only(Training *training, const Notice *notice)
{
    const char *path = training->only;
    struct stat status;
    if (has_version(path, notice->version, &status))
        return count_file(training, path, path, notice->version);
    if (strcmp(base_name(path), base_name(notice->path)) == 0 && strcmp(path, notice->path) != 0)
        unseen_add(&training->unseen, UNSEEN_NAMESAKE, notice->path, training->job->arena);
    return NULL;
}

/* The kernel marks the path of a file that has no name any more, or never had one. */
static bool is_deleted(const char *path)
{
    static const char MARK[] = " (deleted)";
    return strlen(path) >= strlen(MARK) && strcmp(path + strlen(path) - strlen(MARK), MARK) == 0;
}

/* NULL if it is to be counted. */
static const char *reason_to_leave(const char *path, FileVersion version)
{
    struct stat status;
    if (stat(path, &status) || status.st_ino != version.inode || status.st_dev != version.device)
        return "rivet finds another file at that path, or none: it was replaced, or is in another "
               "mount namespace";
    if (!has_version(path, version, &status))
        return MADE_IN_TRAINING;
    if (access(path, R_OK))
        return "rivet may not read it";
    if (candidate_is_privileged(path, &status))
        return "it has privileges, which a copy would not have";
    if (!candidate_is_native(path))
        return "it is not a 64-bit program or library of this machine";
    return NULL;
}

static const Replacement *replace_any(Training *training, const Notice *notice)
{
    const TrainingRequest *request = training->request;
    /* A loader that is run as a program is left alone, since the supervisor must still recognise
     * its calls. */
    if (notice->path[0] != '/' || is_deleted(notice->path)
        || is_loader_name(base_name(notice->path)))
        return NULL;
    const char *path = arena_string(training->job->arena, notice->path, strlen(notice->path));
    const char *why_left = NULL, *input = request->choose(request->context, path, &why_left);
    if (input)
        why_left = reason_to_leave(path, notice->version);
    if (why_left)
        leave(training, path, why_left);
    return input && !why_left ? count_file(training, path, input, notice->version) : NULL;
}

static bool loses_privileges(const Notice *notice, Arena *arena)
{
    struct stat file, process;
    if (stat(notice->path, &file) || !candidate_is_privileged(notice->path, &file)
        || supervision_allows_privileges())
        return false;
    /* Root has nothing to gain from a program of root's. */
    return file.st_uid || stat(arena_format(arena, "/proc/%d", notice->thread), &process)
           || process.st_uid;
}

static const Replacement *replace(void *context, const Notice *notice)
{
    Training *training = context;
    if (loses_privileges(notice, training->job->arena))
        unseen_add(&training->unseen, UNSEEN_PRIVILEGED, notice->path, training->job->arena);
    return training->only ? replace_the_only(training, notice) : replace_any(training, notice);
}

static void warn_of_file(TrainingEntry *entry, const char *fact, Arena *arena)
{
    const char *warning = arena_format(arena, "%s %s", printable(arena, entry->file.path), fact);
    VEC_EACH (known, &entry->file.warnings)
        if (strcmp(*known, warning) == 0)
            return;
    VEC_PUSH(arena, &entry->file.warnings, warning);
}

static const char *why_not_counted(const Notice *notice, Arena *arena)
{
    char text[128];
    const char *cause = strerror_r(notice->error, text, sizeof text);
    if (notice->kind == NOTICE_NOT_REPLACED)
        return arena_format(arena, "its instrumented copy could not be loaded: %s", cause);
    if (!notice->error)
        return "it was loaded under a seccomp filter of the program's own; set "
               "RIVET_TRUST_SANDBOX=1 if that allows files to be written";
    return arena_format(arena, "its counter file in TMPDIR could not be written: %s", cause);
}

static void hear_of_file(Training *training, TrainingEntry *entry, const Notice *notice, int memory)
{
    Arena *arena = training->job->arena;
    if (notice->kind == NOTICE_NOT_REPLACED || notice->kind == NOTICE_NOT_COUNTED) {
        entry->not_counted = why_not_counted(notice, arena);
        warn_of_file(
            entry,
            arena_format(arena, "was not counted in some process, since %s", entry->not_counted),
            arena);
        if (notice->error == ENOSPC && !training->folder_error)
            training->folder_error = "the counter files do not fit in TMPDIR\n"
                                     "set TMPDIR to a writable folder with room";
        return;
    }
    const char *error =
        watched_code_note(entry->file.input, &entry->stand_in, notice, memory, training->job);
    if (error)
        warn_of_file(entry,
                     arena_format(arena,
                                  "had code made writable that could not be given its "
                                  "original bytes back: %s",
                                  error),
                     arena);
}

static bool is_wanted(const Training *training, const char *path)
{
    const TrainingRequest *request = training->request;
    const char *why_left = NULL;
    if (training->only)
        return strcmp(path, training->only) == 0;
    return path[0] == '/' && !is_deleted(path)
           && request->choose(request->context, path, &why_left);
}

static void hear(void *context, const Notice *notice, int memory)
{
    Training *training = context;
    Arena *arena = training->job->arena;
    if (notice->kind == NOTICE_HIDDEN) {
        unseen_add(&training->unseen, UNSEEN_HIDDEN, notice->command, arena);
    } else if (notice->kind == NOTICE_DEBUGGED) {
        unseen_add(&training->unseen, UNSEEN_DEBUGGED, notice->command, arena);
    } else if (notice->kind == NOTICE_LEFT_RUNNING) {
        unseen_add(&training->unseen, UNSEEN_LEFT_RUNNING,
                   arena_format(arena, "%s (%d)", notice->command, notice->thread), arena);
    } else if (notice->kind == NOTICE_UNKNOWN_LOADER) {
        const char *path = arena_string(arena, notice->path, strlen(notice->path));
        if (is_wanted(training, path))
            unseen_add(&training->unseen, UNSEEN_UNKNOWN_LOADER, path, arena);
    } else {
        VEC_EACH (entry, &training->entries)
            if ((*entry)->file.profile && (*entry)->stand_in.replacement.ticket == notice->ticket)
                hear_of_file(training, *entry, notice, memory);
    }
}

/* Counts are of use only if they are of the file as it is now. */
static const char *why_unusable(const Training *training, TrainingEntry *entry, bool is_same)
{
    TrainedFile *file = &entry->file;
    if (!is_same && candidate_hash(file->path) != entry->hash)
        return "the training command changed it, and did not run it afterwards";
    if (!training_has_profile(file->profile))
        return entry->not_counted;
    Job *job = training->job;
    const char *error =
        watched_code_add_to_profile(training->request->options, &entry->stand_in, file, job);
    return error ? training_cause_of(error, file->input, job->arena) : NULL;
}

static void settle(const Training *training, TrainingEntry *entry)
{
    TrainedFile *file = &entry->file;
    bool is_same = has_version(file->path, entry->version, &file->status);
    if (file->profile)
        file->why_left = why_unusable(training, entry, is_same);
    if (file->why_left)
        file->profile = NULL;
}

static bool settle_all(Training *training)
{
    bool is_any_counted = false;
    VEC_EACH (entry, &training->entries) {
        settle(training, *entry);
        is_any_counted |= (*entry)->file.profile && training_has_profile((*entry)->file.profile);
    }
    return is_any_counted || !training->folder_error
           || job_fail(training->job, "%s", training->folder_error);
}

static bool run_command(Training *training, const Launch *launch, const char **problem)
{
    ProcessEnd end;
    job_step(training->job, "train");
    Ticker *ticker = ticker_start(training->job);
    clock_gettime(CLOCK_REALTIME, &training->start);
    if (!supervision_run(launch, &(SupervisionClient){replace, hear, training}, &end,
                         training->job))
        return false;
    training->why_untimed = ticker_stop(ticker, &training->ticked);
    unseen_warn(&training->unseen, training->job);
    *problem = end.problem;
    return true;
}

static bool is_counted(const TrainedFile *file)
{
    return file->profile && training_has_profile(file->profile);
}

/* The profile of one binary does not name the other files. */
static TimeTable time_by_file(Training *training)
{
    Arena *arena = training->job->arena;
    TimeTable time = {0};
    VEC_EACH (entry, &training->entries) {
        TrainedFile *file = &(*entry)->file;
        if (is_counted(file))
            stand_in_take_ticks(&(*entry)->stand_in, file, &training->ticked, training->job);
        if (!training->only)
            time_add(&time, TIME_IN_FILE, text_bytes(file->path), file->ticks, arena);
    }
    VEC_EACH (ticked, &training->ticked)
        time_add(&time, ticked->path[0] ? TIME_IN_FILE : TIME_GENERATED,
                 text_bytes(training->only ? "" : ticked->path), ticked->ticks, arena);
    return time;
}

/* Returns the time by file, which is empty if it is not known. */
static TimeTable settle_time(Training *training)
{
    Job *job = training->job;
    TimeTable time = time_by_file(training), none = {0};
    uint64_t ticks = time_total(&time, TIME_IN_FILE) + time_total(&time, TIME_GENERATED);
    VEC_EACH (entry, &training->entries)
        ticks += training->only ? (*entry)->file.ticks : 0;
    if (!training->why_untimed && ticks < FEWEST_TICKS)
        training->why_untimed = "the command ran too briefly";
    if (training->why_untimed) {
        buffer_printf(&job->summary, "time was not sampled, since %s\n", training->why_untimed);
        json_string(&job->json, "time_not_sampled_because", training->why_untimed);
        return none;
    }
    VEC_EACH (entry, &training->entries)
        if (is_counted(&(*entry)->file) && ((*entry)->file.ticks || training->only))
            stand_in_write_time(training->request->options, &(*entry)->stand_in,
                                training->only ? &time : &none, &(*entry)->file, job);
    return time;
}

bool train_loaded_files(const TrainingRequest *request, TrainedFileVec *files, TimeTable *time,
                        Job *job)
{
    const RivetAutoOptions *options = request->options;
    Training training = {request, .job = job};
    Launch launch = training_launch(options, job);
    const char *problem;
    VEC_APPEND(job->arena, &launch.arguments, options->command.items, options->command.count);
    if (!stand_in_folder_make(request->folder, &training.folder, job)
        || !run_command(&training, &launch, &problem))
        return false;
    bool has_succeeded = training_judge(options, problem, job);
    has_succeeded &= settle_all(&training);
    if (has_succeeded || options->save_profile)
        *time = settle_time(&training);
    VEC_EACH (entry, &training.entries) {
        /* A build makes, runs and removes many small programs, which are not worth listing. */
        const TrainedFile *file = &(*entry)->file;
        if (file->why_left != MADE_IN_TRAINING || !access(file->path, F_OK))
            VEC_PUSH(job->arena, files, *file);
    }
    return has_succeeded;
}

/* A binary that cannot be instrumented is refused before training. Its warnings would come again
 * when it is optimised. */
static bool instrument_the_only(Training *training)
{
    TrainingEntry *entry = add_entry(training, training->only);
    entry->file.input = training->request->options->optimize->input;
    job_step(training->job, "instrument");
    if (!stat(entry->file.path, &entry->file.status))
        entry->version = file_version(&entry->file.status);
    entry->hash = candidate_hash(entry->file.path);
    const char *error = instrument(training, entry);
    entry->file.warnings.count = 0;
    return !error || job_fail(training->job, "%s", error);
}

bool train_one_file(const RivetAutoOptions *options, const char *folder, const char *path,
                    const Launch *launch, TrainedFile *file, const char **problem, Job *job)
{
    Training training = {&(TrainingRequest){options, .folder = folder}, job, .only = path};
    if (!stand_in_folder_make(folder, &training.folder, job) || !instrument_the_only(&training)
        || !run_command(&training, launch, problem) || !settle_all(&training))
        return false;
    settle_time(&training);
    /* Of the contents that it has had, at most the present one still has a profile. */
    *file = (*VEC_LAST(&training.entries))->file;
    VEC_EACH (entry, &training.entries)
        if ((*entry)->file.profile)
            *file = (*entry)->file;
    return true;
}
