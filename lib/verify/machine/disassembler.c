#include "verify/machine/disassembler.h"

static void destroy_decoder(void *decoder)
{
    mc_destroy(decoder);
}

/* 0 if LLVM has none. */
static uint32_t register_named(const McDecoder *mc, const char *name, size_t length)
{
    for (uint32_t number = 1; length && number < mc_register_count(mc); number++) {
        const char *candidate = mc_register_name(mc, number);
        if (strncmp(candidate, name, length) == 0 && !candidate[length])
            return number;
    }
    return 0;
}

static const uint8_t *number_registers(const Machine *machine, const McDecoder *mc, Arena *arena)
{
    uint8_t *numbers = ARENA_NEW(arena, uint8_t, mc_register_count(mc));
    memset(numbers, NO_REGISTER, mc_register_count(mc));
    const char *name = machine->register_names;
    for (unsigned number = 0; *name; number++) {
        size_t length = strcspn(name, " ");
        uint32_t whole = register_named(mc, name, length);
        for (uint32_t piece = 1; piece < mc_register_count(mc); piece++)
            if (mc_registers_overlap(mc, piece, whole))
                numbers[piece] = (uint8_t)number;
        name += length + 1;
    }
    numbers[register_named(mc, machine->flags_name, strlen(machine->flags_name))] = FLAGS_REGISTER;
    return numbers;
}

Disassembler *disassemblers_open(const Machine *machine, Job *job)
{
    Disassembler *all = ARENA_NEW(job->arena, Disassembler, job->thread_count);
    for (unsigned i = 0; i < job->thread_count; i++) {
        McDecoder *mc = mc_create(machine->triple, machine->features);
        if (!mc) {
            job_fail(job, "LLVM lacks %s\nbuild rivet with an LLVM that has it", machine->triple);
            return NULL;
        }
        job_defer(job, destroy_decoder, mc);
        all[i] = (Disassembler){
            .arena = &job->workers[i].arena,
            .mc = mc,
            .recent = ARENA_NEW(job->arena, InstructionPattern, RECENT_PATTERNS),
            .second_opinion = second_opinion_open(machine, job),
            .registers = i ? all->registers : number_registers(machine, mc, job->arena),
            .pc_register = register_named(mc, machine->pc_name, strlen(machine->pc_name)),
        };
        if (!all[i].second_opinion)
            return NULL;
    }
    return all;
}

uint64_t written_by(const Disassembler *disassembler, const McInsn *decoded)
{
    uint64_t written = 0;
    for (unsigned i = 0; i < MIN(decoded->def_count, decoded->operand_count); i++)
        if (decoded->register_operands >> i & 1)
            written |= UINT64_C(1) << disassembler->registers[decoded->operands[i]];
    for (unsigned i = 0; i < decoded->implicit_def_count; i++)
        written |= UINT64_C(1) << disassembler->registers[decoded->implicit_defs[i]];
    return written & ~(UINT64_C(1) << NO_REGISTER);
}
