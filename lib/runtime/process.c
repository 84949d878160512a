/* The life of a process. The loader starts it, or the first function to run if that is earlier. In
 * a forked child no function seems to have run, and the first one asks for new counters. */
#include "runtime.h"

enum { SIG_SETMASK = 2, MADV_WIPEONFORK = 18, PR_SET_SECCOMP = 22, LOCK_WAIT_MICROSECONDS = 50 };

typedef void Initializer(long count, char **arguments, char **environment);
typedef void Finalizer(void);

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

static void begin_counting(State *state)
{
    int error = choose_path(state);
    if (!error && state->has_siblings)
        pack_siblings(state);
    error = error ? error : shard_attach(state);
    state->phase = error ? PHASE_OVER : PHASE_COUNTING;
    if (error && rivet_config.ticket)
        report_by_ticket(rivet_config.ticket, error);
    else if (error && error != -ERROR_DISCARDED)
        complain(state, "running on without a profile: cannot write ", state->path.bytes, error);
    if (!error)
        SYSTEM(SYS_MADVISE, CONFIGURED(Process, process), rivet_config.wiped_size, MADV_WIPEONFORK);
    state->owner = SYSTEM(SYS_GETPID, 0);
    /* The handler is installed even without a file, or the signal would kill the program. */
    snapshots_begin(state);
}

static void start(State *state, const uint64_t *start_stack)
{
    read_settings(state, start_stack);
    if (has_own_filter(state)) {
        state->is_sandboxed = true;
        state->dump_signal = 0;
        state->phase = PHASE_OVER;
        /* Under `rivet auto` the supervisor is told, so that the program's own output stays as it
         * is. Otherwise a message is printed, but only if the whole program has started under the
         * filter: only then is the filter known to allow the write. */
        if (rivet_config.ticket)
            report_by_ticket(rivet_config.ticket, TICKET_SANDBOXED);
        else if (start_stack)
            complain(state, "running on without a profile, under a seccomp filter: ",
                     "set RIVET_TRUST_SANDBOX=1 if it allows files to be written", 0);
        return;
    }
    uint64_t mask = runtime_lock();
    survey_objects(state);
    begin_counting(state);
    runtime_unlock(mask);
}

/* A child that cannot get a shard of its own goes on in its parent's. */
static void continue_in_child(State *state)
{
    if (state->phase != PHASE_COUNTING || may_be_sandboxed(state))
        return;
    uint64_t mask = runtime_lock();
    shard_attach(state);
    state->owner = SYSTEM(SYS_GETPID, 0);
    runtime_unlock(mask);
}

/* A thread or handler that comes meanwhile runs on, and what it counts until then may be lost. */
static void attach(const uint64_t *start_stack)
{
    State *state = CONFIGURED(State, state);
    bool *is_attached = &CONFIGURED(Process, process)->is_attached;
    if (__atomic_exchange_n(is_attached, true, __ATOMIC_ACQ_REL))
        return;
    if (state->phase == PHASE_UNSTARTED)
        start(state, start_stack);
    else
        continue_in_child(state);
    resume_counting();
}

static void attach_late(void)
{
    attach(NULL);
}

/* The file is whole without this, which only makes it small. */
static void finish(State *state)
{
    if (state->phase != PHASE_COUNTING || rivet_config.ticket || may_be_sandboxed(state))
        return;
    uint64_t mask = runtime_lock();
    /* The child of a vfork shares its parent's memory. */
    bool is_guest =
        CONFIGURED(Process, process)->is_attached && state->owner != SYSTEM(SYS_GETPID, 0);
    CounterFile file = {0};
    if (state->phase == PHASE_COUNTING && !is_guest) {
        state->phase = PHASE_OVER;
        shard_detach(state);
        if (file_open(state, false, &file) == 0) {
            if (!file_is_in_use(&file))
                pack_file(state, &file, file.name);
            file_close(&file);
        }
    }
    runtime_unlock(mask);
}

static void before_system_call(State *state, uint32_t number, uint32_t first, uint32_t third)
{
    if (number == SYS_SECCOMP || (number == SYS_PRCTL && first == PR_SET_SECCOMP))
        __atomic_store_n(&state->is_sandboxed, true, __ATOMIC_SEQ_CST);
    else if (number == SYS_MMAP && third & PROT_EXEC)
        __atomic_store_n(&state->has_mapped_code, true, __ATOMIC_SEQ_CST);
    else if (number == SYS_EXIT_GROUP)
        finish(state);
}

void on_enter(uint32_t function, const uint64_t *stack, uint32_t number, uint32_t first,
              uint32_t third)
{
    if (function == BEFORE_SYSTEM_CALL) {
        before_system_call(CONFIGURED(State, state), number, first, third);
        return;
    }
    if (function == rivet_config.entry_function)
        attach(stack);
    else if (!__atomic_load_n(&CONFIGURED(Process, process)->is_attached, __ATOMIC_ACQUIRE))
        call_keeping_vectors(attach_late);
    note_entry(function);
}

/* By the time that a library's first function is called, its host may be in a sandbox. */
void on_initialize(long count, char **arguments, char **environment)
{
    attach(NULL);
    CONFIGURED(Initializer, initializer)(count, arguments, environment);
}

void on_finalize(void)
{
    State *state = CONFIGURED(State, state);
    CONFIGURED(Finalizer, finalizer)();
    finish(state);
    snapshots_end(state);
}
