/* Redirects the old file's calls, pointers and tables to the new code. */
#include "emit/doors.h"
#include "emit/symbols.h"
#include "program/addresses.h"
#include "support/parallel.h"

/* Large enough to be worth a thread's while, and small enough to share the work evenly. */
enum { BODIES_PER_BATCH = 64, POINTERS_PER_BATCH = 1 << 15 };

typedef struct {
    PatchVec patches;
    Arena *arena;
} PatchBatch;

typedef struct {
    Doors doors;
    PatchBatch *batches;
} Redirection;

static void patch_word(const Program *program, PatchBatch *batch, const void *old, uint64_t value)
{
    VEC_PUSH(batch->arena, &batch->patches,
             patch_at(image_offset_of(program->image, old), 8, value));
}

static void patch_field(const Doors *doors, PatchBatch *batch, Form form, uint64_t site,
                        uint64_t from, NewAddress to)
{
    const Program *program = doors->program;
    Bytes old = image_bytes_from(program->image, site);
    size_t size = form == FORM_ABSOLUTE_64 ? 8 : FIELD_SIZE;
    if (old.size < size || bitmap_next(&doors->replaced, site, site + size) < site + size)
        return;
    const DynamicRelocation *dynamic =
        form == FORM_ABSOLUTE_64 ? linkage_relocation_at(&program->linkage, site) : NULL;
    if (dynamic && dynamic->rela) {
        patch_word(program, batch, &dynamic->rela->r_addend, to.value);
        if (load_le(old.data, 8) != from)
            return;
    }
    uint8_t field[8];
    memcpy(field, old.data, size);
    if (form == FORM_RELATIVE_32)
        store_le(field, size, load_le(field, size) + (to.value - from));
    else if (!change_field(program->isa, form, site, from, to, field))
        return;
    VEC_PUSH(batch->arena, &batch->patches,
             patch_at(image_offset_of(program->image, old.data), size, load_le(field, size)));
}

static void redirect_table(const Doors *doors, const JumpTable *table, PatchBatch *batch)
{
    for (uint32_t i = 0; i < table->proved_count; i++) {
        /* The verifier would take the start of a cold part for an entry, which may be hooked. */
        uint32_t part = program_function_starting_at(doors->program, table->targets[i]);
        if (part != NO_INDEX && doors->program->functions[part].parent != NO_INDEX)
            continue;
        NewAddress copy = find_forwarding(doors->code, table->targets[i]);
        if (copy.value)
            patch_field(doors, batch, table->form, table->address + (uint64_t)i * table->entry_size,
                        table->targets[i], copy);
    }
}

static void redirect_in_bodies(void *context, size_t index, Worker *worker)
{
    const Redirection *work = context;
    const Bodies *bodies = work->doors.bodies;
    PatchBatch *batch = &work->batches[index];
    batch->arena = &worker->arena;
    size_t first = index * BODIES_PER_BATCH, end = MIN(first + BODIES_PER_BATCH, bodies->all.count);
    for (size_t i = first; i < end; i++) {
        const Body *body = bodies->all.items[i];
        if (body->pin)
            continue;
        doors_open(&work->doors, body, &batch->patches, worker);
        for (uint32_t table = 0; table < body->table_count; table++)
            redirect_table(&work->doors, &body->tables[table], batch);
        arena_reset(&worker->scratch);
    }
    const Program *program = work->doors.program;
    const uint8_t *start = program->functions[bodies->all.items[first]->function].code;
    const uint8_t *last = program->functions[bodies->all.items[end - 1]->function].code;
    if (last > start)
        input_forget_passed(program->image->file, (Bytes){start, (size_t)(last - start)});
}

static void redirect_calls(void *context, size_t index, Worker *worker)
{
    const Redirection *work = context;
    const Doors *doors = &work->doors;
    const Program *program = doors->program;
    PatchBatch *batch = &work->batches[index];
    batch->arena = &worker->arena;
    const CallVec *calls = &program->references->calls.items[index];
    VEC_EACH (call, calls) {
        uint64_t site = program->code.start + call->site;
        NewAddress copy = code_direct_entry(program, doors->code, call->callee);
        if (copy.value && !cold_part_may_be_function(&program->functions[call->callee])
            && !is_pinned_at(program, doors->bodies, site)
            && patch_is_in_one_page(site, FIELD_SIZE))
            patch_field(doors, batch, FORM_BRANCH, site, program->functions[call->callee].address,
                        copy);
    }
    Bytes read = image_bytes_from(program->image, program->code.start + calls->items->site);
    if (VEC_LAST(calls)->site > calls->items->site)
        input_forget(
            program->image->file,
            (Bytes){read.data, MIN(read.size, VEC_LAST(calls)->site - calls->items->site)});
}

static void redirect_pointers(void *context, size_t index, Worker *worker)
{
    const Redirection *work = context;
    const Doors *doors = &work->doors;
    const ReferenceVec *pointers = &doors->program->references->pointers;
    PatchBatch *batch = &work->batches[index];
    batch->arena = &worker->arena;
    for (size_t i = index * POINTERS_PER_BATCH;
         i < MIN((index + 1) * POINTERS_PER_BATCH, pointers->count); i++) {
        const Reference *pointer = &pointers->items[i];
        NewAddress copy = moved_pointer(doors->program, doors->code, pointer);
        if (copy.value)
            patch_field(doors, batch, pointer->form, pointer->site, reference_target(pointer),
                        copy);
    }
}

static void run_batches(Redirection *work, size_t count, ParallelBody *body, Output *output,
                        Job *job)
{
    work->batches = ARENA_NEW(job->arena, PatchBatch, count);
    parallel_for(job, count, body, work);
    for (PatchBatch *batch = work->batches; batch < work->batches + count; batch++) {
        VEC_APPEND(output->arena, &output->patches, batch->patches.items, batch->patches.count);
        VEC_RELEASE(batch->arena, &batch->patches);
    }
}

static uint64_t moved_address(const Program *program, const Code *code, uint64_t address)
{
    NewAddress copy = moved_pointer(program, code, &(Reference){.site = address});
    return copy.value ? copy.value : address;
}

static void redirect_loader_entries(const Program *program, const Code *code, Output *output)
{
    const Image *image = program->image;
    output->entry = moved_address(program, code, output->entry);
    for (const Elf64_Dyn *entry = image->dynamic;
         entry && entry < image->dynamic + image->dynamic_count; entry++) {
        uint64_t address = moved_address(program, code, entry->d_un.d_ptr);
        if ((entry->d_tag == DT_INIT || entry->d_tag == DT_FINI) && address != entry->d_un.d_ptr)
            VEC_PUSH(output->arena, &output->patches,
                     patch_at(image_offset_of(image, &entry->d_un), 8, address));
    }
}

void code_redirect(const Program *program, const Bodies *bodies, const Code *code, Output *output,
                   Job *job)
{
    const References *references = program->references;
    job_end_stage(job);
    Redirection work = {.doors = {program, bodies, code, bitmap_create(job->arena, program->code),
                                  entry_doors_prepare(program, bodies, job)}};
    run_batches(&work, (bodies->all.count + BODIES_PER_BATCH - 1) / BODIES_PER_BATCH,
                redirect_in_bodies, output, job);
    input_forget(program->image->file, program->image->file->bytes);
    run_batches(&work, references->calls.count, redirect_calls, output, job);
    run_batches(&work, (references->pointers.count + POINTERS_PER_BATCH - 1) / POINTERS_PER_BATCH,
                redirect_pointers, output, job);
    bitmap_release(job->arena, &work.doors.replaced);
    redirect_loader_entries(program, code, output);
    code_add_symbols(program, code, output);
    input_forget(program->image->file, program->image->file->bytes);
}
