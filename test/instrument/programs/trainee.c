/* A program for `rivet auto` to train. Each argument is one thing to do. With -DPLUGIN it is a
 * library instead. Both call `leaf` 100 times for each run. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, LEAF_CALLS = 100 };

static volatile int sink;

__attribute__((noipa)) static void leaf(int i)
{
    sink += i;
}

__attribute__((noipa)) void work(void)
{
    for (int i = 0; i < LEAF_CALLS; i++)
        leaf(i);
    sink++;
}

#ifndef PLUGIN

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* Each is alone in its page, and returns 1. */
__asm__(".text\n"
        ".irp name, patched, remapped, reprotected\n"
        ".balign 4096\n .type \\name, @function\n"
        "\\name: .cfi_startproc\n mov $1, %eax\n ret\n .cfi_endproc\n .size \\name, .-\\name\n"
        ".endr\n"
        ".balign 4096\n");
int patched(void);
int remapped(void);
int reprotected(void);

/* rivet cannot tell from the code which function this gives. */
__attribute__((noipa)) static uint8_t *opaque(int (*function)(void))
{
    return (uint8_t *)function;
}

static void *load_plugin(void)
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    CHECK(plugin);
    return plugin;
}

static void use_plugin(void)
{
    ((void (*)(void))dlsym(load_plugin(), "work"))();
}

typedef struct {
    char path[PAGE];
    unsigned long offset, inode;
} Place;

static Place place_of(void *address)
{
    char line[2 * PAGE];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        Place place = {.path = ""};
        char *at = line;
        uintptr_t start = strtoul(at, &at, 16), end = strtoul(at + 1, &at, 16);
        if ((uintptr_t)address - start >= end - start)
            continue;
        place.offset = strtoul(at + strlen(" r-xp"), &at, 16) + (uintptr_t)address - start;
        place.inode = strtoul(strchr(at + 1, ' '), &at, 10);
        CHECK(sscanf(at, "%4095s", place.path) == 1);
        fclose(maps);
        return place;
    }
    exit(1);
}

static void print_paths(void)
{
    char own[PAGE] = "";
    Dl_info library;
    CHECK(readlink("/proc/self/exe", own, sizeof own - 1) > 0);
    CHECK(dladdr(dlsym(load_plugin(), "work"), &library));
    printf("%s %s %s\n", own, library.dli_fname, place_of(opaque(remapped)).path);
}

static void print_plugins_mapping(void)
{
    puts(place_of(dlsym(load_plugin(), "work")).path);
}

/* With the flags, the sizes and the place of buffer that loaders use. */
__attribute__((noipa)) static void copy_in_pieces(const char *path, size_t piece)
{
    char block[960];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t size; (size = read(file, block, piece)) > 0;)
        fwrite(block, 1, (size_t)size, stdout);
    close(file);
}

static void copy_files(void)
{
    copy_in_pieces("/proc/self/exe", 832);
    copy_in_pieces("plugin.so", 832);
    copy_in_pieces("plugin.so", 960);
}

static void on_tick(int signal)
{
    sink += signal;
}

static void start_ticks(void (*handler)(int), long microseconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void call_under_ticks(void)
{
    char block[832], *memory = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int zeroes = open("/dev/zero", O_RDONLY), at_once = open("/dev/zero", O_RDONLY | O_NONBLOCK);
    start_ticks(on_tick, 300);
    for (int i = 0; i < 200; i++) {
        dlclose(load_plugin());
        CHECK(!mprotect(memory, PAGE, PROT_READ | PROT_WRITE));
        CHECK(read(zeroes, block, sizeof block) > 0);
        CHECK(read(at_once, block, sizeof block) > 0);
        CHECK(execl("missing", "missing", NULL) && errno == ENOENT);
    }
    /* A wait that a signal should end still ends. */
    int ends[2];
    CHECK(!pipe(ends) && read(ends[0], block, sizeof block) < 0 && errno == EINTR);
    start_ticks(SIG_IGN, 0);
}

static void *send_continue(void *unused)
{
    usleep(5000);
    pthread_kill(pthread_self(), SIGCONT);
    return unused;
}

static void wait_under_ignored_ticks(void)
{
    struct epoll_event event;
    sigset_t mask;
    pthread_t thread;
    pthread_create(&thread, NULL, send_continue, NULL);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 30) == 0);
    pthread_join(thread, NULL);
    start_ticks(SIG_IGN, 2000);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 30) == 0);
    /* The second wait is timed from its own start, and outlasts more than 64 ticks. */
    struct timespec start, end, timeout = {0, 200000000};
    sigemptyset(&mask);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < 2; i++)
        CHECK(sigtimedwait(&mask, NULL, &timeout) < 0 && errno == EAGAIN);
    clock_gettime(CLOCK_MONOTONIC, &end);
    CHECK((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec
          >= 2 * timeout.tv_nsec);
    start_ticks(SIG_IGN, 0);
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &mask) && !sigismember(&mask, SIGALRM));
}

static void *signal_twice(void *waiter)
{
    usleep(20000);
    pthread_kill(*(pthread_t *)waiter, SIGURG);
    usleep(20000);
    signal(SIGWINCH, on_tick);
    pthread_kill(*(pthread_t *)waiter, SIGWINCH);
    return NULL;
}

/* An ignored signal comes first, and then one that has a handler by then. */
static void wait_for_second_signal(const sigset_t *mask)
{
    struct epoll_event event;
    pthread_t self = pthread_self(), thread;
    signal(SIGWINCH, SIG_DFL);
    sink = 0;
    pthread_create(&thread, NULL, signal_twice, &self);
    /* On a busy machine both signals may come before the wait. */
    int result = epoll_pwait(epoll_create1(0), &event, 1, 5000, mask);
    CHECK(sink == SIGWINCH && (result == 0 || errno == EINTR));
    pthread_join(thread, NULL);
}

static void wait_for_handlers(void)
{
    sigset_t blocked, before;
    wait_for_second_signal(NULL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGWINCH);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    wait_for_second_signal(&before);
}

static void on_numbered(int signal, siginfo_t *information, void *context)
{
    (void)signal;
    (void)context;
    CHECK(information->si_value.sival_int == sink++);
}

static void receive_numbered_signals(void)
{
    enum { COUNT = 800, BURST = 8 };
    char *memory = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_numbered, .sa_flags = SA_SIGINFO},
              NULL);
    sink = 0;
    if (!fork()) {
        for (int i = 0; i < COUNT; i++) {
            CHECK(!sigqueue(getppid(), SIGRTMIN, (union sigval){i}));
            if (i % BURST == 0)
                usleep(500);
        }
        _exit(0);
    }
    while (sink < COUNT)
        CHECK(!mprotect(memory, PAGE, PROT_READ | PROT_WRITE));
}

/* A child that stayed stopped would not end. */
static void stop_and_continue(pid_t child, int signal, int delay)
{
    CHECK(!kill(child, signal));
    for (sink = 0; sink < delay;)
        sink++;
    CHECK(!kill(child, SIGCONT));
}

static void interrupt_children(void)
{
    enum { ROUNDS = 100, TURNS_PER_ROUND = 2000 };
    char *memory = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pid_t child;
    alarm(30);
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(!posix_spawn(&child, "app", NULL, NULL, (char *[]){"app", NULL}, environ));
        stop_and_continue(child, SIGSTOP, i * TURNS_PER_ROUND);
        CHECK(wait(NULL) == child);
        if (!(child = fork())) {
            for (int call = 0; call < 20; call++)
                mprotect(memory, PAGE, PROT_READ | PROT_WRITE);
            _exit(0);
        }
        /* An orphaned group ignores SIGTSTP, and this one has its parent outside. */
        setpgid(child, child);
        usleep(200);
        stop_and_continue(child, SIGTSTP, i * TURNS_PER_ROUND / 10);
        CHECK(wait(NULL) == child);
    }
}

static void *execute(void *unused)
{
    fexecve(open("/proc/self/exe", O_RDONLY), (char *[]){"trainee", NULL}, environ);
    return unused;
}

static void execute_from_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, execute, NULL);
    pthread_join(thread, NULL);
    exit(1);
}

static void grow_heap(void)
{
    enum { SIZE = 64 << 20 };
    char *heap = sbrk(SIZE);
    CHECK(heap != (char *)-1);
    heap[0] = heap[SIZE - 1] = 1;
}

static void hide(void)
{
    CHECK(!prctl(PR_SET_DUMPABLE, 0));
}

static void patch(void)
{
    uint8_t *code = opaque(patched);
    for (int value = 1; value < 3; value++) {
        CHECK(patched() == value && !mprotect(code, PAGE, PROT_READ | PROT_WRITE));
        CHECK(code[0] == 0xb8 && code[1]++ == value);
        CHECK(!mprotect(code, PAGE, PROT_READ | PROT_EXEC));
    }
    CHECK(patched() == 3);
}

/* It finds the file as V8 does for its built-in code. */
static void run_elsewhere(int (*function)(void), int first_protection)
{
    struct stat status;
    Place place = place_of(opaque(function));
    int file = open(place.path, O_RDONLY);
    CHECK(function() == 1 && !fstat(file, &status) && status.st_ino == place.inode);
    void *again = mmap(NULL, PAGE, first_protection, MAP_PRIVATE, file, (off_t)place.offset);
    CHECK(first_protection & PROT_EXEC || !mprotect(again, PAGE, PROT_READ | PROT_EXEC));
    CHECK(((int (*)(void))again)() == 1);
}

static void remap(void)
{
    run_elsewhere(remapped, PROT_READ | PROT_EXEC);
    run_elsewhere(reprotected, PROT_READ);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ACTIONS[] = {{"plugin", use_plugin},
                   {"paths", print_paths},
                   {"mapping", print_plugins_mapping},
                   {"copy", copy_files},
                   {"ticks", call_under_ticks},
                   {"ignored", wait_under_ignored_ticks},
                   {"handlers", wait_for_handlers},
                   {"numbered", receive_numbered_signals},
                   {"interrupted", interrupt_children},
                   {"exec", execute_from_thread},
                   {"heap", grow_heap},
                   {"hide", hide},
                   {"patch", patch},
                   {"remap", remap}};
    work();
    for (int i = 1; i < count; i++)
        for (size_t j = 0; j < sizeof ACTIONS / sizeof *ACTIONS; j++)
            if (strcmp(words[i], ACTIONS[j].name) == 0)
                ACTIONS[j].run();
    return 0;
}

#endif
