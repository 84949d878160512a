/* The addresses of code that the loader computes, from the dynamic relocations. */
#include "program/references/collector.h"
#include "support/parallel.h"

enum { BATCH_SIZE = 1 << 15 };

static void collect_relocation(Collector *collector, Holder holder,
                               const DynamicRelocation *relocation)
{
    const Program *program = collector->program;
    const Elf64_Rela *rela = relocation->rela;
    uint64_t site = relocation->address;
    DynamicKind kind =
        rela ? program->isa->dynamic_kind(ELF64_R_TYPE(rela->r_info)) : DYNAMIC_RELATIVE;
    const Elf64_Sym *symbol = linkage_symbol(&program->linkage, rela);
    if (holder == HOLDER_CODE)
        collect_pin(collector, site, PIN_TEXT_RELOCATION);
    /* The loader ignores the addend of a stub's slot, where `ld -z mark-plt` puts the stub's place.
     * The slot follows .dynsym, and only the stub reads it. */
    if (kind == DYNAMIC_JUMP_SLOT)
        return;
    if (kind == DYNAMIC_RELATIVE || kind == DYNAMIC_IFUNC) {
        Bytes word = image_bytes_from(program->image, site);
        uint64_t target = rela             ? (uint64_t)rela->r_addend
                          : word.size >= 8 ? load_le(word.data, 8)
                                           : 0;
        bool can_change = holder != HOLDER_CODE && word.size >= 8;
        if (holder != HOLDER_UNWIND)
            collect_reference(collector, holder, can_change ? FORM_ABSOLUTE_64 : FORM_FIXED, site,
                              target);
        return;
    }
    if (!symbol || symbol->st_shndx == SHN_UNDEF)
        return; /* it leads to another file */
    if (kind == DYNAMIC_TLS)
        return; /* the symbol's value is an offset, and not an address */
    if (rela->r_addend || holder == HOLDER_LOOKUP) {
        collect_disguised_address(collector, symbol->st_value);
        collect_reference(collector, holder, FORM_FIXED, site,
                          symbol->st_value + (uint64_t)rela->r_addend);
    } else if (kind == DYNAMIC_SYMBOL && range_contains(program->code, symbol->st_value)) {
        bitmap_add(&collector->shared->holds_code, site);
        bitmap_add(&collector->shared->named, symbol->st_value);
    }
}

static void collect_batch(void *context, size_t index, Worker *worker)
{
    Collector *collector = (Collector *)context + index;
    const Program *program = collector->program;
    const DynamicRelocation *relocations = program->linkage.relocations.items;
    size_t end = MIN((index + 1) * BATCH_SIZE, program->linkage.relocations.count);
    const Section *section = NULL;
    Holder holder = HOLDER_DATA;
    collector->worker = worker;
    for (size_t i = index * BATCH_SIZE; i < end; i++) {
        if (!section || !range_contains(section_range(section), relocations[i].address)) {
            section = image_section_at(program->image, relocations[i].address);
            holder = section ? holder_of(section) : HOLDER_LOOKUP;
        }
        collect_relocation(collector, holder, &relocations[i]);
    }
}

void collect_loader_references(const Program *program, const References *references,
                               CollectorVec *collectors, Job *job)
{
    size_t count = (program->linkage.relocations.count + BATCH_SIZE - 1) / BATCH_SIZE;
    parallel_for(job, count, collect_batch,
                 collectors_add(collectors, count, program, references, job));
}
