#include "match/shape.h"

#include "profile/names.h"
#include "support/hash.h"
#include "support/parallel.h"
#include "support/text.h"

typedef struct {
    Program program; /* without references */
    const bool *wanted;
    Shape *shapes;
    IndexVec bodies;
} ShapeRequest;

/* Hashes are stored, so they are of LLVM's names and not of its numbers. */
static uint64_t hash_text(const char *text, uint64_t seed)
{
    return mix64(hash_bytes(text, strlen(text), 0) ^ seed);
}

static uint32_t fold(uint64_t hash)
{
    return (uint32_t)hash ? (uint32_t)hash : 1;
}

/* Each leaves out whatever depends on where things are. */
typedef struct {
    uint64_t operation, constants, registers;
} InsnHashes;

static InsnHashes hash_insn(const Program *program, McDecoder *mc, const Block *block,
                            const Insn *insn)
{
    McInsn detail;
    if (insn->use == USE_CONTROL
        || !mc_decode(mc, insn_bytes(program, block, insn), insn->size, insn->address, &detail))
        return (InsnHashes){hash_text(insn_is_call(insn) ? "call" : "branch", 0), 0, 0};
    InsnHashes hashes = {hash_text(mc_opcode_name(mc, detail.opcode), 0), 0, 0};
    bool has_addresses = program->image->header->e_type == ET_EXEC;
    for (unsigned i = 0; i < detail.operand_count; i++) {
        uint64_t value = (uint64_t)detail.operands[i];
        if (detail.register_operands >> i & 1)
            hashes.registers =
                hash_text(value ? mc_register_name(mc, (uint32_t)value) : "", hashes.registers);
        else if (insn->use == USE_NONE
                 && !(has_addresses && range_contains(program->image->loaded, value)))
            hashes.constants = mix64(hashes.constants + value + 1);
    }
    return hashes;
}

static uint64_t hash_callee(const Program *program, const Block *block, const Insn *insn,
                            uint64_t hash, Arena *scratch)
{
    uint32_t callee = program_function_at(program, insn_target(insn));
    if (callee == NO_INDEX || callee == block->function
        || program->functions[callee].address != insn_target(insn))
        return hash;
    return hash_text(name_stem(text_bytes(program->functions[callee].name), scratch), hash);
}

/* No-ops, jumps, and the length and sense of a branch, all follow from the order of blocks. */
static void hash_block(const Program *program, const Body *body, const Block *block,
                       BlockShape *shape, Worker *worker)
{
    McDecoder *mc = program->decoders[worker->index]->mc;
    uint64_t exact = 0;
    uint64_t loose = 0;
    uint64_t calls = 0;
    uint64_t ending = 0;
    uint64_t previous = 0;
    for (const Insn *insn = &body->insns[block->first_insn]; insn <= block_last_insn(body, block);
         insn++) {
        if (insn->use == USE_CONTROL)
            calls = hash_callee(program, block, insn, calls, &worker->scratch);
        if (insn->traits & INSN_PADDING || insn->flow == FLOW_JUMP)
            continue;
        shape->insn_count++;
        InsnHashes hashes = hash_insn(program, mc, block, insn);
        loose = mix64(loose ^ hashes.operation);
        exact = mix64(exact ^ hashes.operation ^ hashes.constants ^ hashes.registers);
        ending = mix64(previous) ^ hashes.operation ^ hashes.constants;
        previous = hashes.operation ^ hashes.constants;
    }
    shape->ending = fold(ending);
    shape->exact = fold(exact);
    shape->loose = fold(loose);
    shape->calls = calls ? fold(calls) : 0;
}

static Shape shape_of_part(const Program *program, const Body *body, uint32_t first, uint32_t count,
                           Worker *worker)
{
    const Function *function = &program->functions[body->blocks[first].function];
    BlockShape *shapes = ARENA_NEW(&worker->arena, BlockShape, count);
    for (uint32_t i = 0; i < count; i++) {
        const Block *block = &body->blocks[first + i];
        BlockShape *shape = &shapes[i];
        shape->offset = (uint32_t)(block->address - function->address);
        shape->last = (uint32_t)(block_last_insn(body, block)->address - function->address);
        shape->taken = shape->next = NO_INDEX;
        for (uint32_t e = block->first_edge; e < block->first_edge + block->edge_count; e++)
            if (body->edges[e].to - first < count)
                *(body->edges[e].kind == EDGE_FALL_THROUGH ? &shape->next : &shape->taken) =
                    body->edges[e].to - first;
        hash_block(program, body, block, shape, worker);
    }
    return (Shape){shapes, shapes[0].offset ? 0 : count, function->size};
}

static void shape_body(void *context, size_t index, Worker *worker)
{
    const ShapeRequest *work = context;
    const Body *body =
        body_lift(&work->program, work->bodies.items[index], &worker->scratch, worker);
    for (uint32_t first = 0, end = 0; first < body->block_count; first = end) {
        uint32_t part = body->blocks[first].function;
        while (end < body->block_count && body->blocks[end].function == part)
            end++;
        if (work->wanted[part] && !work->shapes[part].block_count)
            work->shapes[part] = shape_of_part(&work->program, body, first, end - first, worker);
    }
}

void shapes_compute(const Program *program, const bool *wanted, Shape *shapes, Job *job)
{
    ShapeRequest work = {.program = *program, .wanted = wanted, .shapes = shapes};
    work.program.references = NULL;
    bool *is_listed = ARENA_NEW(job->arena, bool, program->function_count);
    for (uint32_t i = 0; i < program->function_count; i++) {
        uint32_t body = program->functions[i].parent == NO_INDEX ? i : program->functions[i].parent;
        if (!wanted[i] || shapes[i].block_count || is_listed[body])
            continue;
        is_listed[body] = true;
        VEC_PUSH(job->arena, &work.bodies, body);
    }
    parallel_for(job, work.bodies.count, shape_body, &work);
    arena_release(job->arena, is_listed, program->function_count);
    VEC_RELEASE(job->arena, &work.bodies);
}
