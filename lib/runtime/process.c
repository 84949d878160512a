/* The life of a process. No constructor starts it: the first function to run does, and in a forked
 * child, where no function seems to have run, the first one does so again. */
#include "runtime.h"

enum { SIG_SETMASK = 2, MADV_WIPEONFORK = 18, LOCK_WAIT_MICROSECONDS = 50 };

uint64_t runtime_lock(void)
{
    uint64_t all = UINT64_MAX, mask = 0;
    SYSTEM(SYS_SIGPROCMASK, SIG_SETMASK, &all, &mask, sizeof mask);
    /* Where pages are not wiped, a child may find the lock held by a thread of its parent. */
    long self = SYSTEM(SYS_GETPID, 0);
    while (__atomic_exchange_n(&CONFIGURED(Process, process)->lock_holder, self, __ATOMIC_ACQUIRE)
           == self)
        sleep_for(LOCK_WAIT_MICROSECONDS);
    return mask;
}

void runtime_unlock(uint64_t signal_mask)
{
    __atomic_store_n(&CONFIGURED(Process, process)->lock_holder, 0, __ATOMIC_RELEASE);
    SYSTEM(SYS_SIGPROCMASK, SIG_SETMASK, &signal_mask, 0, sizeof signal_mask);
}

static void start(State *state, const uint64_t *start_stack)
{
    int error = read_settings(state, start_stack);
    error = error ? error : part_attach(state);
    state->phase = error ? PHASE_OVER : PHASE_COUNTING;
    if (error && error != -ERROR_DISCARDED)
        complain(state, "running on without a profile: cannot write ", state->path.bytes, error);
    if (!error)
        SYSTEM(SYS_MADVISE, CONFIGURED(Process, process), rivet_config.wiped_size, MADV_WIPEONFORK);
    /* Even without a file: the signal must not kill the program. */
    snapshots_begin(state);
}

static void attach(const uint64_t *start_stack)
{
    State *state = CONFIGURED(State, state);
    Process *process = CONFIGURED(Process, process);
    uint64_t mask = runtime_lock();
    if (!process->is_attached) {
        /* A child that cannot get a part of its own goes on in its parent's. */
        if (state->phase == PHASE_UNSTARTED)
            start(state, start_stack);
        else if (state->phase == PHASE_COUNTING)
            part_attach(state);
        state->owner = SYSTEM(SYS_GETPID, 0);
        resume_counting();
        __atomic_store_n(&process->is_attached, true, __ATOMIC_RELEASE);
    }
    runtime_unlock(mask);
}

/* The file is whole without this, which only makes it small. */
static void finish(bool is_unloading)
{
    State *state = CONFIGURED(State, state);
    uint64_t mask = runtime_lock();
    /* The child of a vfork shares its parent's memory. */
    bool is_guest =
        CONFIGURED(Process, process)->is_attached && state->owner != SYSTEM(SYS_GETPID, 0);
    CounterFile file;
    if (state->phase == PHASE_COUNTING && !is_guest) {
        state->phase = PHASE_OVER;
        part_detach(state);
        if (file_open(state, false, &file) == 0) {
            if (!file_is_in_use(&file))
                pack_file(state, &file, file.name);
            file_close(&file);
        }
    }
    if (is_unloading)
        snapshots_end(state);
    runtime_unlock(mask);
}

void on_enter(uint32_t function, const uint64_t *stack)
{
    if (function == PROCESS_ENDS) {
        finish(false);
        return;
    }
    if (!__atomic_load_n(&CONFIGURED(Process, process)->is_attached, __ATOMIC_ACQUIRE))
        attach(function == rivet_config.entry_function ? stack : NULL);
    note_entry(function);
}

void on_finalize(void)
{
    ((void (*)(void))((uintptr_t)&rivet_config + (uintptr_t)rivet_config.finalizer))();
    /* Builds expect a file even from a library in which nothing ran. */
    if (CONFIGURED(State, state)->phase == PHASE_UNSTARTED)
        attach(NULL);
    finish(true);
}
