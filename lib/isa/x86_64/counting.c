#include "isa/counting.h"

#include "isa/x86_64/x86_64.h"
#include "runtime/sandbox_signs.h"

enum { RED_ZONE = 128, WORD = 8, TRANSFER_DEPTH = RED_ZONE + 2 * WORD };
enum { CARRY = 1, OVERFLOW = 2, ZERO = 4, SIGN_AND_PARITY = 8 };

#define PUT(code, literal) put_bytes(code, (const uint8_t *)(literal), sizeof(literal) - 1)

static void put_bytes(ProbeCode *code, const uint8_t *bytes, size_t size)
{
    memcpy(code->bytes + code->size, bytes, size);
    code->size += (uint8_t)size;
}

/* `after` is the size of the rest of the instruction. */
static void put_distance(const Probe *probe, ProbeCode *code, uint64_t target, size_t after)
{
    probe_put(code, FIELD_SIZE, target - (probe->address + code->size + FIELD_SIZE + after));
}

static void skip_red_zone(ProbeCode *code)
{
    PUT(code, "\x48\x8d\x64\x24\x80"); /* lea -128(%rsp), %rsp */
    probe_set_depth(code, RED_ZONE);
}

static void restore_stack(ProbeCode *code, uint32_t depth)
{
    PUT(code, "\x48\x8d\xa4\x24"); /* lea depth(%rsp), %rsp */
    probe_put(code, FIELD_SIZE, depth);
    probe_set_depth(code, 0);
}

static void write_count(const Probe *probe, ProbeCode *code)
{
    if (probe->is_atomic)
        probe_put(code, 1, OP_LOCK);
    PUT(code, "\x48\xff\x05"); /* incq data(%rip) */
    put_distance(probe, code, probe->data, 0);
}

static void write_count_keeping_flags(const Probe *probe, ProbeCode *code)
{
    skip_red_zone(code);
    probe_put(code, 1, probe->is_atomic ? 0x9c : 0x50); /* pushfq, or push %rax */
    probe_set_depth(code, RED_ZONE + WORD);
    if (probe->is_atomic) {
        write_count(probe, code);
    } else {
        PUT(code, "\x48\x8b\x05"); /* mov data(%rip), %rax */
        put_distance(probe, code, probe->data, 0);
        PUT(code, "\x48\x8d\x40\x01"); /* lea 1(%rax), %rax */
        PUT(code, "\x48\x89\x05");     /* mov %rax, data(%rip) */
        put_distance(probe, code, probe->data, 0);
    }
    probe_put(code, 1, probe->is_atomic ? 0x9d : 0x58); /* the pop */
    probe_set_depth(code, RED_ZONE);
    restore_stack(code, RED_ZONE);
}

static void write_check(const Probe *probe, ProbeCode *code)
{
    PUT(code, "\x80\x3d"); /* cmpb $0, data(%rip) */
    put_distance(probe, code, probe->data, 1);
    PUT(code, "\x00\x0f\x84"); /* je routine */
    put_distance(probe, code, probe->routine, 0);
}

static void call_with_number(const Probe *probe, ProbeCode *code, uint16_t depth)
{
    probe_put(code, 1, 0x68); /* push $number */
    probe_put(code, FIELD_SIZE, probe->number);
    probe_set_depth(code, depth);
    probe_put(code, 1, OP_CALL);
    put_distance(probe, code, probe->routine, 0);
}

/* Pushes the operand of a near indirect call or jump, with the stack pointer below the red zone. */
static void push_target(const Probe *probe, ProbeCode *code, const Opcode *opcode)
{
    enum { PUSH = 6 << 3, LONG_DISPLACEMENT = 2 << 6, STACK = 4 };
    const uint8_t *bytes = probe->insn_bytes, *modrm = opcode->modrm;
    size_t rest = probe->insn->size - opcode->prefix_count - 2;
    size_t rex_size = (size_t)opcode->has_rex + opcode->has_rex2;
    for (size_t i = 0; i < opcode->prefix_count - rex_size; i++)
        if (bytes[i] == 0x64 || bytes[i] == 0x65 || bytes[i] == 0x67) /* fs, gs, address size */
            probe_put(code, 1, bytes[i]);
    put_bytes(code, modrm - 1 - rex_size, rex_size);
    probe_put(code, 1, OP_INDIRECT);

    if (*modrm >> 6 != 3 && (*modrm & 7) == STACK && (modrm[1] & 7) == STACK
        && !(opcode->rex & (REX_B | REX_B << 4))) {
        int64_t old = rest > 1 ? sign_extend(load_le(modrm + 2, rest - 1), 8 * (rest - 1)) : 0;
        probe_put(code, 1, LONG_DISPLACEMENT | PUSH | STACK);
        probe_put(code, 1, modrm[1]);
        probe_put(code, FIELD_SIZE, (uint64_t)(old + RED_ZONE));
        return;
    }
    probe_put(code, 1, (*modrm & 0xc7) | PUSH);
    if (probe->insn->use == USE_MEMORY)
        put_distance(probe, code, insn_target(probe->insn), 0);
    else
        put_bytes(code, modrm + 1, rest);
}

static void write_transfer(const Probe *probe, ProbeCode *code)
{
    Opcode opcode = x86_opcode(probe->insn_bytes, probe->insn->size);
    bool is_far = opcode.second & 1 << 3;
    if (opcode.first != OP_INDIRECT || is_far)
        return;
    skip_red_zone(code);
    push_target(probe, code, &opcode);
    probe_set_depth(code, RED_ZONE + WORD);
    call_with_number(probe, code, TRANSFER_DEPTH);
    if (probe->kind == PROBE_DISPATCH)
        PUT(code, "\x3e\xff\x64\x24\x08"); /* notrack jmp *8(%rsp) */
    restore_stack(code, TRANSFER_DEPTH);
}

static void write_probe(const Probe *probe, ProbeCode *code)
{
    switch (probe->kind) {
    case PROBE_COUNT: write_count(probe, code); break;
    case PROBE_COUNT_KEEPING_FLAGS: write_count_keeping_flags(probe, code); break;
    case PROBE_CHECK: write_check(probe, code); break;
    case PROBE_TRANSFER:
    case PROBE_DISPATCH: write_transfer(probe, code); break;
    case PROBE_ENTER:
        skip_red_zone(code);
        call_with_number(probe, code, RED_ZONE + WORD);
        restore_stack(code, RED_ZONE + WORD);
        break;
    case PROBE_RESUME:
        probe_set_depth(code, TRANSFER_DEPTH);
        restore_stack(code, TRANSFER_DEPTH);
        break;
    default: probe_put(code, 4, ENDBR64);
    }
}

static uint8_t flags_of_condition(uint8_t opcode)
{
    static const uint8_t flags[] = {OVERFLOW,
                                    CARRY,
                                    ZERO,
                                    CARRY | ZERO,
                                    SIGN_AND_PARITY,
                                    SIGN_AND_PARITY,
                                    SIGN_AND_PARITY | OVERFLOW,
                                    SIGN_AND_PARITY | OVERFLOW | ZERO};
    return flags[opcode >> 1 & 7];
}

/* A flag that an instruction leaves undefined is as dead as one that it writes. */
static FlagUse flag_use_after_escape(uint8_t opcode, uint8_t reads)
{
    uint8_t row = opcode & 0xf0;
    if (row == 0x40 || row == OP_JCC_NEAR || row == 0x90) /* cmov, jcc, set */
        return (FlagUse){flags_of_condition(opcode), 0};
    if ((opcode & 0xe7) == 0xa3 || opcode == 0xba) /* bit tests */
        return (FlagUse){reads, ALL_FLAGS & ~ZERO};
    /* comis, imul, cmpxchg, popcnt, bit scans, xadd */
    static const uint8_t killers[] = {0x2e, 0x2f, 0xaf, 0xb0, 0xb1, 0xb8, 0xbc, 0xbd, 0xc0, 0xc1};
    bool kills = memchr(killers, opcode, sizeof killers);
    return (FlagUse){reads, kills ? ALL_FLAGS : 0};
}

static FlagUse flag_use(const Insn *insn, const uint8_t *bytes)
{
    uint8_t reads = insn->traits & INSN_READS_FLAGS ? ALL_FLAGS : 0;
    if (insn->traits & INSN_KILLS_FLAGS)
        return (FlagUse){reads, ALL_FLAGS};
    Opcode opcode = x86_opcode(bytes, insn->size);
    uint8_t first = opcode.first, second = opcode.second;
    unsigned operation = first < 0x40 ? first >> 3 : second >> 3 & 7;
    if (first == OP_ESCAPE)
        return flag_use_after_escape(second, reads);
    if ((first & 0xf0) == OP_JCC_SHORT)
        return (FlagUse){flags_of_condition(first), 0};
    if ((first < 0x40 || (first & 0xfc) == 0x80) && operation / 2 == 1) /* adc, sbb */
        return (FlagUse){CARRY, ALL_FLAGS};
    if ((first & 0xfe) == 0xfe && operation < 2) /* inc, dec */
        return (FlagUse){reads, ALL_FLAGS & ~CARRY};
    bool shifts = (first & 0xfe) == 0xd0 || ((first & 0xfe) == 0xc0 && bytes[insn->size - 1] & 31);
    bool multiplies = (first & 0xfe) == 0xf6;
    bool kills = ((shifts || multiplies) && operation >= 4) || first == 0x69 || first == 0x6b;
    return (FlagUse){reads, kills ? ALL_FLAGS : 0};
}

static bool sets_plain_system_call(Bytes insn)
{
    enum { MOV_EAX = 0xb8, MOV_EAX_SIZE = 5 };
    if (insn.size != MOV_EAX_SIZE || insn.data[0] != MOV_EAX)
        return false;
    uint64_t number = load_le(insn.data + 1, 4);
    return number != X86_64_PRCTL && number != X86_64_SECCOMP && number != X86_64_EXIT_GROUP
           && number != X86_64_MMAP;
}

const CountingIsa x86_counting = {write_probe, flag_use, sets_plain_system_call,
                                  x86_64_sandbox_signs};
