// Acts as its own tracer: plants a breakpoint on every recorded USDT probe and
// patchable entry. Each must be a nop, and must be in the copy of the code that runs.
// case: only x86-64
#include "case.h"

#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

// What -fpatchable-function-entry=5 does, for chosen functions only.
#define PATCHABLE KEEP __attribute__((patchable_function_entry(5)))

HIDDEN extern uint8_t *__start___patchable_function_entries[];
HIDDEN extern uint8_t *__stop___patchable_function_entries[];

static struct {
    uint8_t *address;
    int length;
} sites[16];
static int site_count;
static volatile long hits;

PATCHABLE static long patchable(long x)
{
    return x % 3 ? x + 1 : x / 3;
}

KEEP static long probed(long x)
{
    DTRACE_PROBE1(corpus, usual, x);
    if (x >= 0)
        return x * 2;
    DTRACE_PROBE1(corpus, unusual, x);
    return -x;
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
    greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    for (int i = 0; i < site_count; i++) {
        if (*pc != (greg_t)sites[i].address + 1)
            continue;
        *pc += sites[i].length - 1;
        hits++;
        return;
    }
    _exit(2);
}

static void plant(uint8_t *address)
{
    int length = address[0] == 0x90 ? 1 : memcmp(address, "\x0f\x1f\x44", 3) == 0 ? 5 : 0;
    CHECK(length != 0);
    CHECK(site_count < (int)COUNT(sites));
    sites[site_count].address = address;
    sites[site_count++].length = length;
    void *page = (void *)((uintptr_t)address & -4096);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    *address = 0xcc;
}

// Probe notes are not loaded, so they are read from the module's file.
static int plant_probes(struct dl_phdr_info *module, size_t size, void *unused)
{
    if (module->dlpi_name[0] && !strstr(module->dlpi_name, "libcase"))
        return 0;
    int fd = open(module->dlpi_name[0] ? module->dlpi_name : "/proc/self/exe", O_RDONLY);
    const char *file = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    CHECK(file != MAP_FAILED);
    const Elf64_Ehdr *header = (const void *)file;
    const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
    const char *names = file + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++) {
        if (strcmp(names + s->sh_name, ".note.stapsdt") != 0)
            continue;
        for (size_t at = 0; at < s->sh_size;) {
            struct __attribute__((packed)) {
                Elf64_Nhdr header;
                char owner[8];
                uint64_t pc, base, semaphore;
                char provider[];
            } const *note = (const void *)(file + s->sh_offset + at);
            if (strcmp(note->provider, "corpus") == 0)
                plant((uint8_t *)module->dlpi_addr + note->pc);
            at += sizeof note->header + sizeof note->owner + ((note->header.n_descsz + 3) & -4);
        }
    }
    return close(fd);
}

void case_run(bool cold)
{
    uint64_t hash = 0;
    for (long i = 0; i < ROUNDS; i++)
        hash = mix(hash, patchable(i) + probed(i));
    report("hash", hash);

    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    dl_iterate_phdr(plant_probes, NULL);
    CHECK(probed(OPAQUE(4)) == 8 && hits == 1);
    CHECK(!cold || (probed(OPAQUE(-4)) == 4 && hits == 3));
    report("probe hits", hits);

    hits = 0;
    CHECK(__stop___patchable_function_entries - __start___patchable_function_entries == 1);
    plant(__start___patchable_function_entries[0]);
    CHECK(patchable(OPAQUE(9)) == 3 && hits == 1);
    report("entry hits", hits);
}
