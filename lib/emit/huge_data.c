/* The loader writes to nearly every page of a large C++ program's vtables, and takes a fault for
 * each: a third of the time of an empty compile. One copy to huge pages costs far less, but has to
 * be made before the relocating, and the only code that a loader runs then is an ifunc's resolver.
 * So the first relocation is given one:
 *
 *     R_X86_64_RELATIVE  addend       becomes       R_X86_64_64  resolver + addend
 *
 * The resolver prepares the pages, and returns the load base. The word thus gets what it got
 * before, and the loader still applies every relocation itself. DT_RELACOUNT becomes 0, since the
 * loader does not look at the types of the relocations that it counts. The resolver's symbol is
 * local, so the relocations that name global ones get their new indices.
 *
 * An IRELATIVE relocation would need no symbol, but glibc applies those last. Its newest sources
 * put off one that names an ifunc too. The resolver then copies pages that are already relocated,
 * which gains nothing, but keeps their contents.
 *
 * Only RELRO is prepared. Nothing writes there later, so a fork never has a huge page to copy. */
#include "emit/huge_data.h"

#include "elf/exports.h"
#include "elf/versions.h"
#include "runtime/huge_pages/config.h"

enum {
    LEAST_DATA = 1 << 20, /* 256 faults; fewer cost about as much as the system calls */
    SMALL_PAGE = 4096,
    /* musl's loader has no ifuncs, and the order of relocating is known from this glibc on. */
    LEAST_GLIBC = 24
};

static bool loader_runs_resolver_first(const Image *image)
{
    const Elf64_Dyn *flags = image_dynamic_entry(image, DT_FLAGS);
    if (needed_glibc_release(image) < LEAST_GLIBC)
        return false;
    if (image_dynamic_entry(image, DT_TEXTREL) || (flags && flags->d_un.d_val & DF_TEXTREL))
        return false; /* the code may not be executable while it is relocated */
    /* Packed relocations are applied before all others. */
    return !image_dynamic_entry(image, DT_RELR);
}

/* The relative relocations with which the loader starts; none if DT_RELACOUNT counts others too. */
static RelocationTable relative_relocations(const Isa *isa, const Image *image)
{
    const Elf64_Dyn *start = image_dynamic_entry(image, DT_RELA);
    const Elf64_Dyn *counted = image_dynamic_entry(image, DT_RELACOUNT);
    const Section *section = start ? image_section_at(image, start->d_un.d_ptr) : NULL;
    if (!section || section->header->sh_addr != start->d_un.d_ptr)
        return (RelocationTable){0};
    RelocationTable all = section_relocations(section);
    size_t count = 0;
    while (count < all.count && !ELF64_R_SYM(all.items[count].r_info)
           && isa->dynamic_kind(ELF64_R_TYPE(all.items[count].r_info)) == DYNAMIC_RELATIVE)
        count++;
    return (RelocationTable){all.items, counted && counted->d_un.d_val > count ? 0 : count};
}

/* Whole pages of the file, in one segment that is writable and not executable. */
static Range relro_pages(const Isa *isa, const Image *image)
{
    const Elf64_Phdr *relro = image_segment_of_type(image, PT_GNU_RELRO);
    for (size_t i = 0; relro && i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        Range own = {segment->p_vaddr, segment->p_vaddr + segment->p_filesz};
        uint64_t start = align_up(MAX(own.start, relro->p_vaddr), isa->page_size);
        uint64_t end = MIN(own.end, relro->p_vaddr + relro->p_memsz) & -(uint64_t)isa->page_size;
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_W)
            && start + LEAST_DATA <= end)
            return (Range){start, end};
    }
    return (Range){0};
}

/* Linkers sort the relocations. A page that none writes to would stop being shared. */
static bool is_nearly_all_written(Range data, RelocationTable table)
{
    uint64_t written = 0, next = data.start;
    VEC_EACH (rela, &table)
        if (range_contains((Range){next, data.end}, rela->r_offset)) {
            written += SMALL_PAGE;
            next = align_up(rela->r_offset + 1, SMALL_PAGE);
        }
    return written >= (data.end - data.start) / 4 * 3;
}

/* A loader that runs resolvers last has by then copied these values for the running thread. */
static bool starts_in_thread_data(const Image *image, RelocationTable table)
{
    const Elf64_Phdr *tls = image_segment_of_type(image, PT_TLS);
    return tls && table.count
           && range_contains((Range){tls->p_vaddr, tls->p_vaddr + tls->p_filesz},
                             table.items->r_offset);
}

bool huge_data_applies(const Isa *isa, const Image *image)
{
    Range data = relro_pages(isa, image);
    RelocationTable table = relative_relocations(isa, image);
    return data.end && loader_runs_resolver_first(image) && exports_can_take_resolver(image)
           && is_nearly_all_written(data, table) && !starts_in_thread_data(image, table);
}

static void patch_info(Output *output, const Elf64_Rela *rela, uint64_t symbol, uint64_t type)
{
    VEC_PUSH(output->arena, &output->patches,
             patch_at(image_offset_of(output->image, &rela->r_info), sizeof rela->r_info,
                      ELF64_R_INFO(symbol, type)));
}

static void renumber_symbols(Output *output)
{
    const Image *image = output->image;
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++) {
        if (!section_is_loaded(section))
            continue;
        RelocationTable table = section_relocations(section);
        VEC_EACH (rela, &table)
            if (ELF64_R_SYM(rela->r_info) >= exports_resolver_index(image))
                patch_info(output, rela, ELF64_R_SYM(rela->r_info) + 1, ELF64_R_TYPE(rela->r_info));
    }
}

uint64_t huge_data_connect(const Isa *isa, const Runtime *runtime, Output *output)
{
    const Image *image = output->image;
    renumber_symbols(output);
    patch_info(output, relative_relocations(isa, image).items, exports_resolver_index(image),
               isa->pointer_relocation);
    const Elf64_Dyn *counted = image_dynamic_entry(image, DT_RELACOUNT);
    if (counted)
        output_replace_dynamic(output, counted, 0);
    output->resolver = runtime_symbol(runtime, "prepare_data");

    Range data = relro_pages(isa, image);
    HugePagesConfig *config = (HugePagesConfig *)runtime->config;
    config->load_base = -(int64_t)runtime->address;
    config->data_start = (int64_t)(data.start - runtime->address);
    config->data_end = (int64_t)(data.end - runtime->address);
    return data.end - data.start;
}
