/* Opening and locking the counter file, and finding this process a shard of it. */
#include "runtime.h"

enum { F_OFD_GETLK = 36, F_OFD_SETLK = 37, F_DUPFD_CLOEXEC = 1030 };
enum { F_RDLCK, F_WRLCK, F_UNLCK };
/* Another process may replace the file while this one opens it, and it is then opened again. The
 * limit keeps that from going on for ever. */
enum { NULL_DEVICE = 0x103, MAX_REOPENINGS = 10000 };
/* In microseconds. Counting is worth a long wait for the file; what only improves on it is not. */
enum { FIRST_WAIT = 50, LONGEST_WAIT = 5000, ALL_WAITS = 5000000, ALL_OPTIONAL_WAITS = 500000 };

/* Each process gets a shard of its own, until a binary has LEAST_OWN_SHARDS that are busy and one
 * more would take them past MOST_OWN_BYTES. From then on processes share shards, which may lose a
 * few counts but does not fill the disk. */
enum { LEAST_OWN_SHARDS = 8, MOST_OWN_BYTES = 128 << 20 };

/* These locks belong to the open file, so they say nothing of process ids, and end with a kill. */
typedef struct {
    int16_t type, whence;
    uint64_t start, length;
    int32_t process;
} Lock;

static int set_lock(int descriptor, uint64_t byte, int16_t type)
{
    Lock lock = {.type = type, .start = byte, .length = 1};
    return (int)SYSTEM(SYS_FCNTL, descriptor, F_OFD_SETLK, &lock);
}

/* A length of 0 reaches to the end of the file. */
static bool is_locked(int descriptor, uint64_t start, uint64_t length)
{
    Lock lock = {.type = F_WRLCK, .start = start, .length = length};
    return SYSTEM(SYS_FCNTL, descriptor, F_OFD_GETLK, &lock) < 0 || lock.type != F_UNLCK;
}

bool file_is_in_use(const CounterFile *file)
{
    return is_locked(file->descriptor, COUNTER_FILE_LOCK_BYTE + 1, 0);
}

/* A stopped process may hold the file lock for ever, so this does not block. */
static int take_file_lock(const CounterFile *file)
{
    long limit = file->is_needed ? ALL_WAITS : ALL_OPTIONAL_WAITS;
    for (long wait = FIRST_WAIT, waited = 0;; waited += wait) {
        int error = set_lock(file->descriptor, COUNTER_FILE_LOCK_BYTE, F_WRLCK);
        if (error != -EAGAIN || waited > limit)
            return error;
        sleep_for(wait);
        wait = wait < LONGEST_WAIT ? 2 * wait : wait;
    }
}

void file_release(const CounterFile *file)
{
    /* Closing is not enough if another thread has forked meanwhile. */
    set_lock(file->descriptor, COUNTER_FILE_LOCK_BYTE, F_UNLCK);
    close_descriptor(file->descriptor);
}

static int check_kind(const CounterFile *file)
{
    uint32_t kind = file->status.mode & S_IFMT;
    if (kind == S_IFCHR && file->status.special_device == NULL_DEVICE)
        return -ERROR_DISCARDED;
    if (kind != S_IFREG)
        return -ENODEV;
    return is_planted(file->folder, &file->status) ? -ERROR_PLANTED : 0;
}

/* Whether the name still leads to the open file. Also brings its size up to date. */
static bool is_current(CounterFile *file)
{
    FileStatus named;
    return SYSTEM(SYS_FSTATAT, file->folder, file->name, &named, AT_SYMLINK_NOFOLLOW) == 0
           && SYSTEM(SYS_FSTAT, file->descriptor, &file->status) == 0
           && is_same_file(&named, &file->status);
}

int file_open_in_folder(CounterFile *file, bool create)
{
    for (unsigned attempt = 0; attempt < MAX_REOPENINGS; attempt++) {
        int descriptor =
            open_at(file->folder, file->name, O_RDWR | O_NOFOLLOW | (create ? O_CREAT : 0));
        if (descriptor < 0)
            return descriptor;
        file->descriptor = descriptor;
        int error = (int)SYSTEM(SYS_FSTAT, descriptor, &file->status);
        error = error ? error : check_kind(file);
        error = error ? error : take_file_lock(file);
        if (!error && is_current(file))
            return 0;
        file_release(file);
        if (error)
            return error;
    }
    return -EAGAIN;
}

/* A file that comes by ticket has no name, so nothing can replace or remove it. */
static int file_open_by_ticket(CounterFile *file)
{
    file->folder = TICKET_FOLDER;
    file->name = "";
    file->descriptor = open_by_ticket(rivet_config.ticket);
    if (file->descriptor < 0)
        return file->descriptor;
    int error = take_file_lock(file);
    error = error ? error : (int)SYSTEM(SYS_FSTAT, file->descriptor, &file->status);
    if (error)
        file_release(file);
    return error;
}

int file_open(State *state, bool create, CounterFile *file)
{
    if (rivet_config.ticket)
        return file_open_by_ticket(file);
    file->folder = open_folder(state, &file->name);
    if (file->folder < 0)
        return file->folder;
    int error = file_open_in_folder(file, create);
    if (error)
        close_descriptor(file->folder);
    return error;
}

void file_close(const CounterFile *file)
{
    file_release(file);
    close_descriptor(file->folder);
}

typedef struct {
    uint64_t free_shard; /* a working shard of this binary to count in, or 0 for a new one */
    uint64_t last_link;  /* where the offset of a further shard goes */
    uint64_t end;
} FileSurvey;

static int survey_file(State *state, const CounterFile *file, FileSurvey *survey)
{
    CounterHeader header;
    *survey = (FileSurvey){.last_link = offsetof(CounterHeader, first_shard), .end = sizeof header};
    if (!file->status.size)
        return file->status.links > 1 ? -ERROR_DAMAGED : 0;
    if (SYSTEM(SYS_PREAD, file->descriptor, &header, sizeof header, 0) != sizeof header
        || header.magic != COUNTER_MAGIC)
        return -ERROR_DAMAGED;
    if (header.version != COUNTER_VERSION)
        return -ERROR_LATER_VERSION;

    CounterShard *shard = (CounterShard *)state->block;
    const CounterShard *own = &rivet_config.shard;
    uint64_t busy_count = 0, shared_shard = 0, process = (uint64_t)SYSTEM(SYS_GETPID, 0);
    for (uint64_t offset = header.first_shard; offset; offset = shard->next) {
        if (offset < survey->end
            || SYSTEM(SYS_PREAD, file->descriptor, shard, sizeof *shard, offset) != sizeof *shard
            || shard->size < sizeof *shard || offset + shard->size > file->status.size)
            return -ERROR_DAMAGED;
        if (shard->is_working && shard->binary.layout == own->binary.layout
            && shard->size == own->size && offset % rivet_config.page_size == 0) {
            if (!is_locked(file->descriptor, offset, 1)) {
                survey->free_shard = offset;
                return 0;
            }
            /* Each is as likely to be chosen as any other. */
            if (hash_key(process << 32 ^ offset) % ++busy_count == 0)
                shared_shard = offset;
        }
        survey->last_link = offset + offsetof(CounterShard, next);
        survey->end = offset + shard->size;
    }
    if (busy_count >= LEAST_OWN_SHARDS && (busy_count + 1) * own->size > MOST_OWN_BYTES)
        survey->free_shard = shared_shard;
    return 0;
}

/* A file system that copies on write needs new space for each write, unless it is told not to. */
static void forbid_copy_on_write(int descriptor)
{
    const unsigned long get_flags = 0x80086601, set_flags = 0x40086602, no_copies = 0x800000;
    unsigned long flags = 0;
    if (SYSTEM(SYS_IOCTL, descriptor, get_flags, &flags) == 0) {
        flags |= no_copies;
        SYSTEM(SYS_IOCTL, descriptor, set_flags, &flags);
    }
}

/* With the disk space taken now, a write to the mapping cannot raise SIGBUS later. */
static int reserve(int descriptor, uint64_t offset, uint64_t size)
{
    if (!may_grow_to(offset + size))
        return -EFBIG;
    int error = (int)SYSTEM(SYS_FALLOCATE, descriptor, 0, offset, size);
    if (error != -EOPNOTSUPP)
        return error;
    void *zeroes = map_zeroes(NULL, size);
    if (!zeroes)
        return -ENOMEM;
    error = write_at(descriptor, zeroes, size, offset);
    SYSTEM(SYS_MUNMAP, zeroes, size);
    return error;
}

static int add_shard(const CounterFile *file, FileSurvey *survey)
{
    int descriptor = file->descriptor, error = 0;
    const CounterShard *shard = &rivet_config.shard;
    uint64_t offset = (survey->end + rivet_config.page_size - 1) & -rivet_config.page_size;
    if (!file->status.size) {
        CounterHeader header = {.magic = COUNTER_MAGIC, .version = COUNTER_VERSION};
        forbid_copy_on_write(descriptor);
        error = write_at(descriptor, &header, sizeof header, 0);
    } else if (file->status.size > survey->end) {
        /* A writer was killed before it linked its shard in. */
        error = (int)SYSTEM(SYS_FTRUNCATE, descriptor, survey->end);
    }
    error = error ? error : reserve(descriptor, offset, shard->size);
    error = error ? error : write_at(descriptor, shard, sizeof *shard, offset);
    error = error ? error : write_at(descriptor, &offset, sizeof offset, survey->last_link);
    if (error && file->status.size)
        SYSTEM(SYS_FTRUNCATE, descriptor, survey->end);
    else if (error && rivet_config.ticket)
        SYSTEM(SYS_FTRUNCATE, descriptor, 0);
    else if (error)
        SYSTEM(SYS_UNLINKAT, file->folder, file->name, 0);
    survey->free_shard = offset;
    return error;
}

static void close_kept(State *state)
{
    /* The program may have closed it, and opened something else. */
    FileStatus status;
    if (state->kept_descriptor && SYSTEM(SYS_FSTAT, state->kept_descriptor, &status) == 0
        && is_same_file(&status, &state->kept_file))
        close_descriptor(state->kept_descriptor);
    state->kept_descriptor = 0;
}

/* A library cannot close its descriptor as it is unloaded, since a seccomp filter may be in force
 * by then. So when it is loaded again, it finds the one that it left among those of other
 * libraries. */
static void close_left_over(const CounterFile *file, int lowest)
{
    enum { MOST_LIBRARIES = 256 };
    FileStatus status;
    for (int other = lowest;
         other < lowest + MOST_LIBRARIES && SYSTEM(SYS_FSTAT, other, &status) == 0; other++)
        if (other != file->descriptor && is_same_file(&status, &file->status))
            close_descriptor(other);
}

/* A mapping keeps its file open, and so locked, except on stacked file systems such as overlayfs.
 * Only there does the runtime keep a descriptor, far from those that the program will get. */
static void keep_lock(State *state, const CounterFile *file, uint64_t offset, uint64_t own_byte)
{
    close_kept(state);
    if (is_locked(file->descriptor, own_byte, 1) || set_lock(file->descriptor, offset, F_RDLCK))
        return;
    for (int lowest = 768; lowest >= 3 && !state->kept_descriptor; lowest /= 2) {
        close_left_over(file, lowest);
        long copy = SYSTEM(SYS_FCNTL, file->descriptor, F_DUPFD_CLOEXEC, lowest);
        state->kept_descriptor = copy < 0 ? 0 : (int)copy;
    }
    state->kept_file = file->status;
}

static int map_shard(State *state, const CounterFile *file, uint64_t offset)
{
    void *counters = CONFIGURED(void, working_shard);
    uint64_t size = rivet_config.shard.size;
    FileStatus status;
    int holder = rivet_config.ticket ? open_by_ticket(rivet_config.ticket)
                                     : open_at(file->folder, file->name, O_RDWR | O_NOFOLLOW);
    long result = holder < 0 ? holder : SYSTEM(SYS_FSTAT, holder, &status);
    if (!result)
        result = is_same_file(&status, &file->status) ? set_lock(holder, offset, F_RDLCK) : -EAGAIN;
    /* Others may lock the first byte too, so a further one shows whether this lock lasts. */
    uint64_t own_byte = offset + 1 + (uint64_t)SYSTEM(SYS_GETPID, 0) % (size - 1);
    result = result ? result : set_lock(holder, own_byte, F_RDLCK);
    if (!result) {
        result = SYSTEM(SYS_MMAP, counters, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                        holder, offset);
        /* A failed MAP_FIXED may have unmapped what was there. */
        if (is_failure(result))
            shard_detach(state);
    }
    close_descriptor(holder);
    if (is_failure(result))
        return (int)result;
    SYSTEM(SYS_MADVISE, counters, size, MADV_RANDOM);
    keep_lock(state, file, offset, own_byte);
    return 0;
}

static int try_attach(State *state)
{
    CounterFile file = {.is_needed = state->phase == PHASE_UNSTARTED};
    FileSurvey survey;
    int error = file_open(state, true, &file);
    if (error)
        return error;
    error = survey_file(state, &file, &survey);
    if (error == -ERROR_DAMAGED)
        SYSTEM(SYS_UNLINKAT, file.folder, file.name, 0);
    if (!error && !survey.free_shard)
        error = add_shard(&file, &survey);
    error = error ? error : map_shard(state, &file, survey.free_shard);
    file_close(&file);
    return error;
}

int shard_attach(State *state)
{
    /* What is not a counter file, such as an older text profile, is replaced. */
    int error = try_attach(state);
    return error == -ERROR_DAMAGED ? try_attach(state) : error;
}

void shard_detach(State *state)
{
    map_zeroes(CONFIGURED(void, working_shard), rivet_config.shard.size);
    close_kept(state);
}
