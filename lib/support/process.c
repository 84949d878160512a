#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_changed(const WordVec *changes, const char *entry)
{
    size_t length = strcspn(entry, "=");
    VEC_EACH (change, changes)
        if (strcspn(*change, "=") == length && strncmp(*change, entry, length) == 0)
            return true;
    return false;
}

static WordVec changed_environment(const WordVec *changes, Arena *arena)
{
    WordVec environment = {0};
    for (char **entry = environ; entry && *entry; entry++)
        if (!is_changed(changes, *entry))
            VEC_PUSH(arena, &environment, *entry);
    VEC_EACH (change, changes)
        if (strchr(*change, '='))
            VEC_PUSH(arena, &environment, *change);
    VEC_PUSH(arena, &environment, NULL);
    return environment;
}

static int spawn(char *const *arguments, char *const *environment, Streams streams,
                 const sigset_t *mask, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    if (streams == STREAMS_ALL_TO_STDERR)
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    for (int stream = 0; streams == STREAMS_DISCARDED && stream <= STDERR_FILENO; stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    int error = posix_spawnp(child, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* Ctrl-C goes to the child too, which may take it as the end of its work. Returns an errno. */
static int wait_for(pid_t child, const sigset_t *requests, int *status, bool *was_stopped)
{
    const struct timespec interval = {.tv_nsec = 10000000};
    for (pid_t ended = 0; ended != child;) {
        ended = waitpid(child, status, WNOHANG);
        if (ended < 0 && errno != EINTR)
            return errno;
        siginfo_t request;
        if (sigtimedwait(requests, &request, &interval) < 0
            || (request.si_signo == SIGINT && request.si_code == SI_KERNEL))
            continue;
        *was_stopped = true;
        if (ended != child)
            kill(child, request.si_signo);
    }
    return 0;
}

const char *process_run(const Launch *launch, Arena *arena)
{
    WordVec arguments = {0}, environment = changed_environment(&launch->changes, arena);
    VEC_APPEND(arena, &arguments, launch->arguments.items, launch->arguments.count);
    VEC_PUSH(arena, &arguments, NULL);

    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t requests, mask;
    sigemptyset(&requests);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaddset(&requests, endings[i]);
    }
    pthread_sigmask(SIG_BLOCK, &requests, &mask);
    pid_t child;
    int status = 0;
    bool was_stopped = false;
    int error = spawn((char *const *)arguments.items, (char *const *)environment.items,
                      launch->streams, &mask, &child);
    error = error ? error : wait_for(child, &requests, &status, &was_stopped);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);

    char text[128];
    if (error)
        return arena_format(arena, "could not be run: %s", strerror_r(error, text, sizeof text));
    if (was_stopped)
        return "was interrupted";
    if (WIFSIGNALED(status))
        return arena_format(arena, "was killed by signal %d", WTERMSIG(status));
    return status ? arena_format(arena, "exited with status %d", WEXITSTATUS(status)) : NULL;
}
