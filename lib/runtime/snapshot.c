/* RIVET_DUMP_SIGNAL. The instrumented binaries of a process form a chain of handlers, and pass
 * messages along it, so that each file is dumped once and any of them can be unloaded. */
#include "runtime.h"

enum { SA_SIGINFO = 4, SA_RESTORER = 0x04000000, SA_RESTART = 0x10000000 };
enum { SIG_IGN = 1, FIRST_REAL_TIME = 34, LAST_SIGNAL = 64, UNKNOWN_SIGNAL = -1 };

/* Marks a handler as a link of the chain. No C library lets a program block signal 32 but not 33.
 */
#define CHAIN_MASK (UINT64_C(1) << 31)

typedef struct Message {
    const State *sender;
    const struct Message *earlier; /* the links that have dumped */
    bool is_leaving;
    void *information, *context;
} Message;

int signal_named(const char *name)
{
    static const struct {
        char name[7];
        int8_t number;
    } signals[] = {{"HUP", 1},    {"INT", 2},   {"QUIT", 3}, {"USR1", 10},   {"USR2", 12},
                   {"ALRM", 14},  {"TERM", 15}, {"URG", 23}, {"VTALRM", 26}, {"PROF", 27},
                   {"WINCH", 28}, {"IO", 29},   {"PWR", 30}};
    const char *bare = after_prefix(name, "SIG"), *digit = name;
    int number = 0;
    while (*digit >= '0' && *digit <= '9' && number <= LAST_SIGNAL)
        number = 10 * number + *digit++ - '0';
    number = *digit ? 0 : number;
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (number == signals[i].number || is_same_string(bare ? bare : name, signals[i].name))
            return signals[i].number;
    return number >= FIRST_REAL_TIME && number <= LAST_SIGNAL ? number : UNKNOWN_SIGNAL;
}

static int write_snapshot(State *state)
{
    CounterFile file = {.is_needed = true};
    int error = file_open(state, false, &file);
    if (error)
        return error;
    Text *name = &state->second_scratch;
    uint64_t number = 0;
    do {
        text_clear(name);
        text_add(name, file.name);
        text_add_char(name, '.');
        text_add_number(name, ++number);
    } while (SYSTEM(SYS_FSTATAT, file.folder, name->bytes, state->block, AT_SYMLINK_NOFOLLOW) == 0);
    error = pack_file(state, &file, name->bytes);
    file_close(&file);
    return error;
}

static bool is_link(const SignalAction *action)
{
    return (uintptr_t)action->handler > SIG_IGN && action->mask == CHAIN_MASK;
}

/* Elsewhere a doubt about a sandbox means no system calls. But a user who asks for snapshots wants
 * them of every program, so here the kernel is asked. */
static bool is_sure_of_sandbox(const State *state)
{
    return may_be_sandboxed(state) && (state->is_sandboxed || has_own_filter(state));
}

static void dump(State *state, const Message *earlier, void *information, void *context)
{
    bool is_dumped = false;
    for (const Message *link = earlier; link; link = link->earlier)
        is_dumped |= link->sender->phase == PHASE_COUNTING
                     && is_same_string(link->sender->path.bytes, state->path.bytes);
    if (state->phase == PHASE_COUNTING && !is_dumped && !is_sure_of_sandbox(state)) {
        uint64_t mask = runtime_lock();
        int error = state->phase == PHASE_COUNTING ? write_snapshot(state) : 0;
        if (error)
            complain(state, "cannot write a snapshot of ", state->path.bytes, error);
        runtime_unlock(mask);
    }

    Message message = {state, earlier, false, information, context};
    if (is_link(&state->next_action))
        state->next_action.handler(0, &message, NULL);
    else if ((uintptr_t)state->next_action.handler > SIG_IGN)
        state->next_action.handler(state->dump_signal, information, context);
}

/* Signal 0 brings a Message from the link before. */
static void handle(int signal, void *information, void *context)
{
    State *state = CONFIGURED(State, state);
    Message *message = information;
    if (signal)
        dump(state, NULL, information, context);
    else if (!message->is_leaving)
        dump(state, message, message->information, message->context);
    else if ((uintptr_t)state->next_action.handler == (uintptr_t)message->context)
        state->next_action = message->sender->next_action;
    else if (is_link(&state->next_action))
        state->next_action.handler(0, message, NULL);
}

static void change_action(const State *state, const SignalAction *action, SignalAction *old)
{
    SYSTEM(SYS_SIGACTION, state->dump_signal, action, old, sizeof(uint64_t));
}

void snapshots_begin(State *state)
{
    if (state->dump_signal == UNKNOWN_SIGNAL) {
        complain(state, "RIVET_DUMP_SIGNAL is ignored: ", "give a signal such as USR2", 0);
        state->dump_signal = 0;
    }
    /* AArch64 returns through the vDSO, which unwinders know. */
    SignalAction action = {.flags = SA_SIGINFO | SA_RESTART | BY_MACHINE(SA_RESTORER, 0),
                           .mask = CHAIN_MASK};
    /* In the initialiser, these would be data that needs relocating. */
    action.handler = handle;
    action.restorer = BY_MACHINE(return_from_signal, NULL);
    if (state->dump_signal)
        change_action(state, &action, &state->next_action);
}

void snapshots_end(State *state)
{
    /* Only a library can be unloaded. */
    if (!state->dump_signal || rivet_config.is_program || is_sure_of_sandbox(state))
        return;
    SignalAction first = {0};
    Message message = {.sender = state, .is_leaving = true, .context = (void *)(uintptr_t)handle};
    change_action(state, NULL, &first);
    if (first.handler == handle)
        change_action(state, &state->next_action, NULL);
    else if (is_link(&first))
        first.handler(0, &message, NULL);
}
