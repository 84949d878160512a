/* Probes work in x16 and x17, which they push first. None changes a flag. */
#include "isa/counting.h"

#include "isa/aarch64/aarch64.h"
#include "runtime/sandbox_signs.h"

enum { X15 = 15, X16 = 16, X17 = 17, LINK = 30, STACK = 31, PAIR = 16 };

/* The ABI has no red zone, but LLVM can be told to use one. Stepping over it costs no instruction.
 */
enum { RED_ZONE = 128, ENTERED = RED_ZONE + PAIR };

#define BTI_J UINT32_C(0xd503249f)
#define BTI_JC UINT32_C(0xd50324df)

static void put(ProbeCode *code, uint32_t insn)
{
    probe_put(code, 4, insn);
}

/* Moves the stack pointer down by `size` bytes, and stores two registers there. */
static void put_push(ProbeCode *code, uint32_t first, uint32_t second, uint32_t size)
{
    put(code,
        0xa9800000 | (-(size / 8) & 0x7f) << 15 | second << 10 | STACK << 5 | first); /* stp */
}

static void put_pop(ProbeCode *code, uint32_t first, uint32_t second, uint32_t size)
{
    put(code, 0xa8c00000 | size / 8 << 15 | second << 10 | STACK << 5 | first); /* ldp */
}

static void enter(ProbeCode *code)
{
    put_push(code, X16, X17, ENTERED);
    probe_set_depth(code, ENTERED);
}

static void leave(ProbeCode *code)
{
    put_pop(code, X16, X17, ENTERED);
    probe_set_depth(code, 0);
}

static void push_pair(ProbeCode *code, uint32_t first, uint32_t second)
{
    put_push(code, first, second, PAIR);
    probe_set_depth(code, ENTERED + PAIR);
}

static void pop_pair(ProbeCode *code, uint32_t first, uint32_t second)
{
    put_pop(code, first, second, PAIR);
    probe_set_depth(code, ENTERED);
}

/* Returns the address's offset in its page. */
static uint32_t load_page(const Probe *probe, ProbeCode *code, uint32_t to, uint64_t address)
{
    uint32_t pages = (uint32_t)((address >> 12) - ((probe->address + code->size) >> 12));
    put(code, 0x90000000 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | to); /* adrp */
    return address & 0xfff;
}

static void load_address(const Probe *probe, ProbeCode *code, uint32_t to, uint64_t address)
{
    uint32_t offset = load_page(probe, code, to, address);
    put(code, 0x91000000 | offset << 10 | to << 5 | to); /* add to, to, #offset */
}

static void write_count(const Probe *probe, ProbeCode *code)
{
    const uint32_t add_one = 0x91000400 | X17 << 5 | X17;
    enter(code);
    if (probe->is_atomic) {
        /* Not every processor has the single instruction for this. */
        push_pair(code, X15, X16);
        load_address(probe, code, X16, probe->data);
        put(code, 0xc85f7c00 | X16 << 5 | X17); /* ldxr x17, [x16] */
        put(code, add_one);
        put(code, 0xc8007c00 | X15 << 16 | X16 << 5 | X17); /* stxr w15, x17, [x16] */
        put(code, 0x35ffffa0 | X15);                        /* cbnz w15, the ldxr */
        pop_pair(code, X15, X16);
    } else {
        uint32_t operands = load_page(probe, code, X16, probe->data) / 8 << 10 | X16 << 5 | X17;
        put(code, 0xf9400000 | operands); /* ldr x17, [x16, #offset] */
        put(code, add_one);
        put(code, 0xf9000000 | operands); /* str */
    }
    leave(code);
}

static void write_check(const Probe *probe, ProbeCode *code)
{
    enter(code);
    uint32_t offset = load_page(probe, code, X16, probe->data);
    put(code, 0x39400000 | offset << 10 | X16 << 5 | X16); /* ldrb w16, [x16, #offset] */
    put(code, 0x35000060 | X16);                           /* cbnz w16, past the jump */
    leave(code);
    put(code, 0x14000000 | ((probe->routine - probe->address - code->size) >> 2 & 0x3ffffff));
    probe_set_depth(code, ENTERED);
    leave(code);
}

static void put_resumption(ProbeCode *code)
{
    put(code, BTI_J);
    leave(code);
}

/* A signed target has bits set above the address, and is counted as outside the binary. */
static void write_call(const Probe *probe, ProbeCode *code)
{
    uint32_t target = probe->insn ? load_le(probe->insn_bytes, 4) >> 5 & 31 : X16;
    enter(code);
    push_pair(code, LINK, target);
    put(code, 0x52800000 | (probe->number & 0xffff) << 5 | X16); /* movz w16 */
    put(code, 0x72a00000 | (probe->number >> 16) << 5 | X16);    /* movk w16, lsl #16 */
    load_address(probe, code, X17, probe->routine);
    put(code, 0xd63f0000 | X17 << 5); /* blr x17 */
    pop_pair(code, LINK, X17);
    if (probe->kind == PROBE_DISPATCH) {
        put(code, 0xd61f0000 | X16 << 5); /* br x16 */
        put_resumption(code);
    } else {
        leave(code);
    }
}

static void write_probe(const Probe *probe, ProbeCode *code)
{
    switch (probe->kind) {
    case PROBE_COUNT:
    case PROBE_COUNT_KEEPING_FLAGS: write_count(probe, code); break;
    case PROBE_CHECK: write_check(probe, code); break;
    case PROBE_TRANSFER:
    case PROBE_DISPATCH:
    case PROBE_ENTER: write_call(probe, code); break;
    case PROBE_RESUME:
        probe_set_depth(code, ENTERED);
        put_resumption(code);
        break;
    default: put(code, BTI_JC);
    }
}

static bool sets_plain_system_call(Bytes insn)
{
    const uint32_t movz_x8 = 0x52800008, movz_mask = 0x7fe0001f;
    if (insn.size != A64_WORD)
        return false;
    uint64_t word = load_le(insn.data, A64_WORD), number = word >> 5 & UINT16_MAX;
    if ((word & movz_mask) != movz_x8)
        return false;
    return number != AARCH64_PRCTL && number != AARCH64_SECCOMP && number != AARCH64_EXIT_GROUP
           && number != AARCH64_MMAP;
}

const CountingIsa a64_counting = {write_probe, NULL, sets_plain_system_call, aarch64_sandbox_signs};
