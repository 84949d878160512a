/* The x86-64 instructions that are known by their bytes: padding, traps, landing marks, plain
 * jumps and returns, and the stubs of the PLT. */
#include "support/reader.h"
#include "verify/machine/x86_64/x86_64.h"

bool x86_64_decode_expansion(Bytes code, uint64_t address, Instruction *instruction)
{
    (void)code, (void)address, (void)instruction;
    return false; /* no instruction needs several others to reach further */
}

static size_t count_padding_prefixes(Bytes code)
{
    size_t count = 0;
    while (count < MIN(code.size, LONGEST_INSTRUCTION - 2)
           && (code.data[count] == 0x66 || code.data[count] == 0x2e))
        count++;
    return count;
}

static size_t no_op_size(Bytes code)
{
    size_t at = count_padding_prefixes(code);
    if (at < code.size && code.data[at] == 0x90)
        return at + 1;
    if (at + 3 > code.size || code.data[at] != ESCAPE || code.data[at + 1] != 0x1f)
        return 0;
    unsigned mode = code.data[at + 2] >> 6;
    unsigned base = code.data[at + 2] & 7;
    at += 3;
    if (mode != 3 && base == 4 && at++ < code.size)
        base = code.data[at - 1] & 7;
    at += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return at <= code.size ? at : 0;
}

size_t x86_64_padding_size(Bytes code)
{
    size_t size = no_op_size(code);
    size_t operand = count_padding_prefixes(code) + 2;
    if (operand < size && code.data[operand] & 0x3b)
        return 0;
    for (size_t at = operand + 1; at < size; at++)
        if (code.data[at])
            return 0;
    return size;
}

size_t x86_64_landing_size(Bytes code)
{
    return code.size >= 4 && load_le(code.data, 4) == 0xfa1e0ff3 ? 4 : 0; /* endbr64 */
}

bool x86_64_passes_on(Bytes code, uint64_t address, uint64_t *next)
{
    size_t at = code.size && code.data[0] == 0xf2; /* bnd */
    size_t field = at >= code.size ? 0 : code.data[at] == JUMP ? 4 : code.data[at] == SHORT_JUMP;
    if (field && at + 1 + field <= code.size) {
        int64_t distance = sign_extend(load_le(code.data + at + 1, field), (unsigned)field * 8);
        *next = address + at + 1 + field + (uint64_t)distance;
        return true;
    }
    *next = address + no_op_size(code) + x86_64_landing_size(code);
    return *next != address;
}

size_t x86_64_trap_size(Bytes code)
{
    return code.size && code.data[0] == TRAP;
}

size_t x86_64_skippable_prefix_size(const Instruction *instruction)
{
    return instruction->shape[0] == LOCK;
}

bool x86_64_is_plain_return(const Instruction *instruction)
{
    return instruction->shape[instruction->size - 1] == 0xc3
           && (instruction->size == 1
               || (instruction->size == 2 && (instruction->shape[0] & 0xfe) == 0xf2));
}

bool x86_64_is_system_call(const Instruction *instruction)
{
    return instruction->size == 2 && load_le(instruction->shape, 2) == 0x050f;
}

static bool goes_through_slot(const Instruction *instruction)
{
    const uint8_t *opcode = instruction->shape + (instruction->shape[0] == 0xf2); /* bnd */
    return opcode[0] == 0xff && (opcode[1] == 0x15 || opcode[1] == 0x25);
}

bool x86_64_goes_where_stub_does(const Instruction *instruction, const Instruction *jump)
{
    return goes_through_slot(instruction) && goes_through_slot(jump)
           && instruction->target == jump->target;
}

uint64_t x86_64_stub_slot(Bytes code, uint64_t address)
{
    Reader reader = reader_of(code);
    if (code.size > 2 && load_le(code.data, 2) == 0xbb41) /* mov $index, %r11d */
        read_bytes(&reader, 6);
    uint64_t opcode = read_le(&reader, 1);
    opcode = opcode == 0xf2 ? read_le(&reader, 2) : opcode | read_le(&reader, 1) << 8; /* bnd */
    int64_t distance = sign_extend(read_le(&reader, 4), 32);
    return opcode == 0x25ff && !reader.failed ? address + reader.position + (uint64_t)distance : 0;
}
