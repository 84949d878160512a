#include "emit/homes.h"

#include "support/parallel.h"
#include "support/sort.h"

uint64_t find_home(const Home *homes, size_t count, uint64_t old_address)
{
    size_t at = LOWER_BOUND(homes, count, old_address, old_address);
    return at < count && homes[at].old_address == old_address ? homes[at].new_address : 0;
}

uint64_t code_home_of(const Code *code, uint64_t old_address)
{
    uint64_t home = find_home(code->homes.items, code->homes.count, old_address);
    return home ? home : old_address;
}

bool is_pinned_at(const Program *program, const Bodies *bodies, uint64_t address)
{
    uint32_t index = program_function_at(program, address);
    return index != NO_INDEX
           && (program->functions[index].pin
               || (bodies->of_function[index] && bodies->of_function[index]->pin));
}

uint64_t moved_pointer(const Program *program, const Code *code, const Reference *pointer)
{
    uint32_t index = program_function_starting_at(program, reference_target(pointer));
    return index != NO_INDEX && code->address_moves[index] ? code->entry_homes[index] : 0;
}

size_t change_field(const Isa *isa, Form form, uint64_t site, uint64_t from, uint64_t to,
                    uint8_t *bytes)
{
    if (form == FORM_ABSOLUTE_64) {
        store_le(bytes, 8, to);
        return 8;
    }
    uint32_t field = (uint32_t)load_le(bytes, FIELD_SIZE);
    if (!isa->retarget(form, site, from, to, &field))
        return 0;
    store_le(bytes, FIELD_SIZE, field);
    return FIELD_SIZE;
}

/* A door replaces one whole instruction, so that it covers no way in. */
static bool can_be_door(const Program *program, const Insn *insn)
{
    return insn->size >= program->isa->door_size
           && !(insn->traits & (INSN_SKIPPABLE_PREFIX | INSN_LANDING))
           && bitmap_next(&program->references->entered, insn->address + 1, insn_end(insn))
                  == insn_end(insn);
}

typedef struct {
    const Program *program;
    const Assembly *assembly;
    HomeVec homes, doorways;
    Arena *arena;
} Batch;

static void add_homes(Batch *batch, const Chunk *chunk)
{
    VEC_EACH (piece, &chunk->pieces) {
        uint64_t address = chunk->address + piece->offset;
        if (piece->flags & PIECE_IS_HOME)
            VEC_PUSH(batch->arena, &batch->homes, (Home){piece->origin, address});
        if (!(piece->flags & PIECE_TAKES_DOORS)
            || (piece->kind != PIECE_COPY && piece->kind != PIECE_BRANCH))
            continue;
        const Insn *end = piece->insns + (piece->kind == PIECE_COPY ? piece->count : 1);
        const Insn *insn = piece->insns;
        while (insn < end && !can_be_door(batch->program, insn))
            insn++;
        if (insn < end)
            VEC_PUSH(batch->arena, &batch->doorways,
                     (Home){insn->address, address + (insn->address - piece->insns->address)});
    }
}

static void find_in_batch(void *context, size_t index, Worker *worker)
{
    Batch *batch = (Batch *)context + index;
    batch->arena = &worker->arena;
    size_t end = MIN((index + 1) * CHUNKS_PER_BATCH, batch->assembly->chunk_count);
    for (size_t i = index * CHUNKS_PER_BATCH; i < end; i++)
        add_homes(batch, &batch->assembly->chunks[i]);
}

static void sort_homes(void *context, size_t index, Worker *worker)
{
    Code *code = context;
    HomeVec *homes = index ? &code->doorways : &code->homes;
    SORT_BY(&worker->scratch, homes->items, homes->count, old_address);
}

static void collect_homes(const Program *program, Code *code, Job *job)
{
    size_t count = (code->assembly->chunk_count + CHUNKS_PER_BATCH - 1) / CHUNKS_PER_BATCH;
    Batch *batches = ARENA_NEW(job->arena, Batch, count);
    for (size_t i = 0; i < count; i++)
        batches[i] = (Batch){program, .assembly = code->assembly};
    parallel_for(job, count, find_in_batch, batches);
    code->homes.count = code->doorways.count = 0;
    for (Batch *batch = batches; batch < batches + count; batch++) {
        VEC_APPEND(job->arena, &code->homes, batch->homes.items, batch->homes.count);
        VEC_APPEND(job->arena, &code->doorways, batch->doorways.items, batch->doorways.count);
        VEC_RELEASE(batch->arena, &batch->homes);
        VEC_RELEASE(batch->arena, &batch->doorways);
    }
    parallel_for(job, 2, sort_homes, code);
}

/* A function's address moves everywhere or nowhere, so that pointers to it still compare equal. */
static void decide_addresses(const Program *program, const Bodies *bodies, Code *code,
                             uint64_t *entry_homes, Arena *arena)
{
    bool *moves = ARENA_NEW(arena, bool, program->function_count);
    code->entry_homes = entry_homes;
    code->address_moves = moves;
    for (size_t i = 0; i < program->function_count; i++) {
        const Function *function = &program->functions[i];
        if (!bodies->of_function[i])
            continue;
        entry_homes[i] = find_home(code->homes.items, code->homes.count, function->address);
        moves[i] = entry_homes[i] && !function->keeps_address
                   && !bodies->of_function[i]->keeps_address
                   && entry_homes[i] % address_alignment(program, function) == 0;
    }
    VEC_EACH (pointer, &program->references->pointers) {
        uint64_t home = moved_pointer(program, code, pointer);
        if (!home)
            continue;
        uint8_t field[8] = {0};
        size_t size = pointer->form == FORM_ABSOLUTE_64 ? 8 : FIELD_SIZE;
        Bytes old = image_bytes_from(program->image, pointer->site);
        if (pointer->form != FORM_ABSOLUTE_64 && old.size >= size)
            memcpy(field, old.data, size);
        if (old.size < size || is_pinned_at(program, bodies, pointer->site)
            || !change_field(program->isa, pointer->form, pointer->site, reference_target(pointer),
                             home, field))
            moves[program_function_at(program, reference_target(pointer))] = false;
    }
}

/* Calls to a folded function go to its twin's copy. Its address stays, so it is still its own. */
static void share_homes(const Program *program, Code *code, uint64_t *entry_homes, Arena *arena)
{
    VEC_EACH (fold, &code->assembly->folds) {
        uint64_t home = entry_homes[program_function_at(program, fold->twin)];
        uint64_t *own = &entry_homes[program_function_at(program, fold->address)];
        if (home && !*own) {
            *own = home;
            VEC_PUSH(arena, &code->homes, (Home){fold->address, home});
        }
    }
    SORT_BY(arena, code->homes.items, code->homes.count, old_address);
}

void code_find_homes(const Program *program, const Bodies *bodies, Code *code, Job *job)
{
    collect_homes(program, code, job);
    uint64_t *entry_homes = ARENA_NEW(job->arena, uint64_t, program->function_count);
    decide_addresses(program, bodies, code, entry_homes, job->arena);
    share_homes(program, code, entry_homes, job->arena);
}
