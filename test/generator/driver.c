/* All that a generated program has in place of libc, so that it links in a few milliseconds.
 *
 * It prints a hash of a training run, in which `reach` keeps many paths from being taken. Given an
 * argument, it then prints the hash of a run that may take them all. */
typedef unsigned long Word;

Word entry(Word x, Word k);

Word reach, trace;
void **catcher;

/* As setjmp and longjmp. */
__attribute__((returns_twice)) int save(void **place);
__attribute__((noreturn)) void restore(void **place);

#ifdef __x86_64__
enum { WRITE = 1, EXIT = 231 };
#define FUNCTION(name, text)                                                           \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function; " #name \
            ": .cfi_startproc; " text "; .cfi_endproc; .size " #name ", . - " #name    \
            "; .popsection")
FUNCTION(_start, ".cfi_undefined rip; mov (%rsp), %rdi; and $-16, %rsp; call start@PLT; hlt");
FUNCTION(system_call, "mov %rcx, %rax; syscall; ret");
FUNCTION(save, "mov %rbx, (%rdi); mov %rbp, 8(%rdi); mov %r12, 16(%rdi); mov %r13, 24(%rdi);"
               "mov %r14, 32(%rdi); mov %r15, 40(%rdi); lea 8(%rsp), %rax; mov %rax, 48(%rdi);"
               "mov (%rsp), %rax; mov %rax, 56(%rdi); xor %eax, %eax; ret");
FUNCTION(restore, "mov (%rdi), %rbx; mov 8(%rdi), %rbp; mov 16(%rdi), %r12; mov 24(%rdi), %r13;"
                  "mov 32(%rdi), %r14; mov 40(%rdi), %r15; mov 48(%rdi), %rsp; mov $1, %eax;"
                  "jmp *56(%rdi)");
#else
enum { WRITE = 64, EXIT = 94 };
#define FUNCTION(name, text)                                                                      \
    __asm__(".pushsection .text; .balign 4; .globl " #name "; .type " #name ", %function; " #name \
            ": .cfi_startproc; " text "; .cfi_endproc; .size " #name ", . - " #name               \
            "; .popsection")
#define KEPT_REGISTERS(op)                                                           \
    op " x19, x20, [x0];" op " x21, x22, [x0, 16];" op " x23, x24, [x0, 32];" op     \
       " x25, x26, [x0, 48];" op " x27, x28, [x0, 64];" op " x29, x30, [x0, 80];" op \
       " d8, d9, [x0, 96];" op " d10, d11, [x0, 112];" op " d12, d13, [x0, 128];" op \
       " d14, d15, [x0, 144];"
FUNCTION(_start, ".cfi_undefined x30; ldr x0, [sp]; bl start; brk 0");
FUNCTION(system_call, "mov x8, x3; svc 0; ret");
FUNCTION(save, KEPT_REGISTERS("stp") "mov x1, sp; str x1, [x0, 160]; mov x0, 0; ret");
FUNCTION(restore, KEPT_REGISTERS("ldp") "ldr x1, [x0, 160]; mov sp, x1; mov x0, 1; ret");
#endif

/* As in glibc's start files. */
__asm__(".pushsection .note.ABI-tag, \"a\", %note; .balign 4; .long 4, 16, 1; .asciz \"GNU\";"
        ".long 0, 3, 2, 0; .popsection");

long system_call(long first, const void *second, long third, long number);

void *memset(void *to, int byte, Word size)
{
    for (Word i = 0; i < size; i++)
        ((volatile char *)to)[i] = (char)byte;
    return to;
}

void *memcpy(void *to, const void *from, Word size)
{
    for (Word i = 0; i < size; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

__attribute__((noreturn)) void escape(Word x)
{
    trace = trace * 33 + x;
    restore(catcher);
}

static __attribute__((noinline)) Word call_entry(Word x, Word k)
{
    void *place[21];
    catcher = place;
    return save(place) ? 1 : entry(x, k);
}

static void print_hash_of_run(Word new_reach, Word rounds)
{
    Word random = reach = new_reach;
    for (Word k = 0; k < rounds; k++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        Word result = call_entry(random >> 20, k);
        trace = (trace ^ result) * 0x9e3779b97f4a7c15 + (trace >> 29);
    }
    char line[17];
    for (int i = 0; i < 16; i++)
        line[i] = "0123456789abcdef"[trace >> 4 * i & 15];
    line[16] = '\n';
    system_call(1, line, sizeof line, WRITE);
}

void start(long argument_count)
{
    print_hash_of_run(3, 100);
    if (argument_count > 1)
        print_hash_of_run(-1, 300);
    system_call(0, 0, 0, EXIT);
}
