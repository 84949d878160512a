/* The code that rivet adds to an instrumented binary. It can run at any time: before relocation,
 * in a signal handler, on a tiny stack. So it uses no libc, no vector registers and no pointers in
 * data, and keeps its buffers in State. */
#ifndef RIVET_RUNTIME_RUNTIME_H
#define RIVET_RUNTIME_RUNTIME_H

#include "config.h"
#include "sandbox_signs.h"
#include "system.h"
#include "ticket.h"

#pragma GCC visibility push(hidden)

/* rivet writes over its zeros, which the compiler must not know. */
extern const RuntimeConfig rivet_config;

#define CONFIGURED(Type, member) \
    ((Type *)((uintptr_t)&rivet_config + (uintptr_t)rivet_config.member))

/* Failures that the kernel has no number for. */
enum { ERROR_DISCARDED = MAX_ERRNO + 1, ERROR_PLANTED, ERROR_LATER_VERSION, ERROR_DAMAGED };

/* Always terminated. What does not fit is left out, and noted. */
typedef struct {
    size_t size;
    bool overflowed;
    char bytes[MAX_PROFILE_PATH];
} Text;

typedef void SignalHandler(int signal, void *information, void *context);

typedef struct {
    SignalHandler *handler;
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
} SignalAction;

typedef struct {
    uint32_t type, flags;
    uint64_t offset, address, physical_address, file_size, memory_size, alignment;
} LoadedSegment;

typedef struct {
    const LoadedSegment *items;
    size_t count;
} SegmentList;

typedef enum { PHASE_UNSTARTED, PHASE_COUNTING, PHASE_OVER } Phase;

typedef struct {
    Phase phase;
    bool is_sandboxed;   /* counted code has installed a filter, or there was one */
    bool trusts_sandbox; /* the user says that filters allow what the runtime does */
    bool is_static;
    bool has_mapped_code;                /* counted code has, as dlopen does in a static program */
    bool has_siblings;                   /* other processes have other paths */
    SegmentList program_segments;        /* of the executable; empty if they are unknown */
    const struct LoadedObjects *objects; /* NULL unless they were all found to be harmless */
    size_t object_count;
    long owner;          /* the process that mapped the working shard */
    int kept_descriptor; /* holds the shard's lock where the mapping does not; or 0 */
    FileStatus kept_file;
    int dump_signal; /* or 0 */
    SignalAction next_action;
    Text path; /* absolute */
    Text first_scratch, second_scratch;
    _Alignas(uint64_t) char block[4096];
} State;

/* Not inherited by a forked child. */
typedef struct {
    long lock_holder;
    bool is_attached;
} Process;

_Static_assert(sizeof(RuntimeConfig) <= 512, "RuntimeConfig has outgrown its room in link.ld");
_Static_assert(sizeof(State) <= RUNTIME_STATE_SIZE, "State has outgrown its room");
_Static_assert(sizeof(Process) <= RUNTIME_PROCESS_SIZE, "Process has outgrown its room");

/* The counter file, open and with the file lock held. */
typedef struct {
    int folder, descriptor;
    const char *name;
    FileStatus status;
    bool is_needed; /* set before opening: counts are lost without it */
} CounterFile;

/* text.c */
void text_clear(Text *text);
void text_add_char(Text *text, char c);
void text_add(Text *text, const char *string);
void text_add_number(Text *text, uint64_t number);
/* What follows `prefix` in `string`, or NULL. */
const char *after_prefix(const char *string, const char *prefix);
bool is_same_string(const char *a, const char *b);
/* What follows the last slash. */
const char *last_name(const char *path);
/* Prints one line on standard error: `problem`, `subject`, and what `error` means unless it is 0.
 */
void complain(State *state, const char *problem, const char *subject, int error);

/* settings.c: `start_stack` is the kernel's, or NULL. The first makes only the loader's system
 * calls, and the second must be the next to use the second scratch text. */
void read_settings(State *state, const uint64_t *start_stack);
int choose_path(State *state);

/* sandbox.c: the first needs the lock. The second makes no system call, and the third only the
 * loader's. */
void survey_objects(State *state);
bool may_be_sandboxed(const State *state);
bool has_own_filter(const State *state);

/* folder.c: the folder that holds the counter file, and the file's name in it. */
int open_folder(State *state, const char **name);
/* Whether someone else may have put a file there to trick this process. */
bool is_planted(int folder, const FileStatus *file);

/* file.c */
int file_open(State *state, bool create, CounterFile *file);
void file_close(const CounterFile *file);
/* The same two, where the caller sets and keeps `folder` and `name`. */
int file_open_in_folder(CounterFile *file, bool create);
void file_release(const CounterFile *file);
bool file_is_in_use(const CounterFile *file);
/* These map a shard over the counters, and take it away again. It is one that no other process
 * uses, until the file is large. */
int shard_attach(State *state);
void shard_detach(State *state);

/* pack.c: writes the file's sums under `name`, in its folder. */
int pack_file(State *state, const CounterFile *file, const char *name);

/* siblings.c */
void pack_siblings(State *state);

/* snapshot.c */
int signal_named(const char *name);
void snapshots_begin(State *state);
void snapshots_end(State *state);

/* process.c: the first blocks signals and returns the old mask. All of the above need the lock. */
uint64_t runtime_lock(void);
void runtime_unlock(uint64_t signal_mask);

/* count.c */
void note_entry(uint32_t function);
/* Prepares for counting in a shard that has just been mapped. */
void resume_counting(void);

static inline uint32_t hash_key(uint64_t key)
{
    return (uint32_t)((key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* Both assembly files: calls `work`, which may make system calls, from the midst of counted code.
 * Where those would harm that code's registers beyond repair, it does nothing. */
void call_keeping_vectors(void (*work)(void));

/* x86_64.S */
void return_from_signal(void);

/* The assembly files call these. `stack` is the stack pointer of the code that was counted.
 * The rest is what it has in the registers for the number of a system call, and for two arguments.
 */
void on_enter(uint32_t function, const uint64_t *stack, uint32_t number, uint32_t first,
              uint32_t third);
void on_transfer(uint32_t site, uint64_t target);
uint64_t on_dispatch(uint32_t site, uint64_t target, uint64_t otherwise);
void on_initialize(long count, char **arguments, char **environment);
void on_finalize(void);

#pragma GCC visibility pop

#endif
