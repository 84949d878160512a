#include "emit/runtime_image.h"

#include "support/architectures.h"

/* lib/runtime/build.cmake makes the files. */
#define EMBED(name)                                                                   \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n"                          \
            ".incbin \"" RUNTIME_FOLDER "/" #name "\"\n" #name "_end:\n.popsection"); \
    extern __attribute__((visibility("hidden"))) const uint8_t name[], name##_end[]
#define EMBEDDED(name) ((Bytes){name, (uintptr_t)name##_end - (uintptr_t)name})

#define EMBED_RUNTIMES(name, elf_name, llvm_name) \
    EMBED(runtime_##name);                        \
    EMBED(huge_pages_##name);
#define LIST_RUNTIMES(name, elf_name, llvm_name)                 \
    {EM_##elf_name, RUNTIME_COUNTING, EMBEDDED(runtime_##name)}, \
        {EM_##elf_name, RUNTIME_HUGE_PAGES, EMBEDDED(huge_pages_##name)},

EACH_ARCHITECTURE(EMBED_RUNTIMES)

static bool open_embedded(Bytes bytes, Image *image, Job *job)
{
    InputFile *file = ARENA_NEW(job->arena, InputFile, 1);
    *file = (InputFile){.path = "rivet's runtime", .bytes = bytes, .descriptor = -1};
    return image_parse(file, image, job);
}

static uint64_t linked_address(const Image *image, const char *name)
{
    const SymbolTable *table = &image->symtab;
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(symbol_name(table, &table->items[i]), name) == 0)
            return table->items[i].st_value;
    return 0;
}

uint64_t runtime_symbol(const Runtime *runtime, const char *name)
{
    return linked_address(&runtime->image, name) + runtime->bias;
}

bool runtime_add_frames(const Runtime *runtime, Frames *frames, Job *job)
{
    Frames own;
    if (!frames->fde_count)
        return true;
    if (!frames_read(&runtime->image, &own, job))
        return false;
    Cie *cies = ARENA_NEW(job->arena, Cie, frames->cie_count + own.cie_count);
    Fde *fdes = ARENA_NEW(job->arena, Fde, frames->fde_count + own.fde_count);
    memcpy(cies, frames->cies, frames->cie_count * sizeof *cies);
    memcpy(fdes, frames->fdes, frames->fde_count * sizeof *fdes);
    for (size_t i = 0; i < own.cie_count; i++) {
        own.cies[i].index += (uint32_t)frames->cie_count;
        cies[own.cies[i].index] = own.cies[i];
    }
    for (size_t i = 0; i < own.fde_count; i++) {
        Fde *fde = &fdes[frames->fde_count++];
        *fde = own.fdes[i];
        fde->start += runtime->bias;
        fde->end += runtime->bias;
    }
    frames->cies = cies;
    frames->cie_count += own.cie_count;
    frames->fdes = fdes;
    return true;
}

bool runtime_open(uint16_t machine, RuntimeKind kind, Runtime *runtime, Job *job)
{
    const struct {
        uint16_t machine;
        RuntimeKind kind;
        Bytes file;
    } runtimes[] = {EACH_ARCHITECTURE(LIST_RUNTIMES)};
    *runtime = (Runtime){0};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i].machine == machine && runtimes[i].kind == kind)
            return open_embedded(runtimes[i].file, &runtime->image, job);
    return job_fail(job, "this rivet was built without its runtime for ELF machine %u\nreport this",
                    machine);
}

bool runtime_add(const Isa *isa, RuntimeKind kind, Output *output, Runtime *runtime, Job *job)
{
    if (!runtime_open(isa->machine, kind, runtime, job))
        return false;
    const Section *text = image_section_named(&runtime->image, ".text");
    runtime->config = arena_copy(job->arena, text->bytes.data, text->bytes.size, 1);
    NewSection section = {.name = RUNTIME_SECTION,
                          .area = AREA_CODE,
                          .type = SHT_PROGBITS,
                          .alignment = text->header->sh_addralign,
                          .bytes = {(const uint8_t *)runtime->config, text->bytes.size}};
    runtime->address = output_add_section(output, section);
    runtime->bias = runtime->address - text->header->sh_addr;

    const SymbolTable *table = &runtime->image.symtab;
    for (const Elf64_Sym *symbol = table->items; symbol < table->items + table->count; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            VEC_PUSH(output->arena, &output->symbols,
                     (NewSymbol){"rivet.runtime.", symbol_name(table, symbol),
                                 symbol->st_value + runtime->bias, symbol->st_size, STT_FUNC});
    return true;
}
