/* More dynamic symbols, so that dladdr can name every piece of a function.
 *
 * A symbol is one range, and a function now has several: its old body, and each fragment of its
 * copy. dladdr walks all the symbols in the hash table and goes by their ranges. Binding goes by
 * hash first. So each further piece gets a symbol of the same name, with a hash that is wrong:
 *
 *     .dynsym      ...  f (the copy's entry)  ...  f (old body)  f (second fragment)
 *     .gnu.hash    ...  hash("f")             ...  ~hash("f")    ~hash("f")          the last chain
 *
 * In .hash, they are counted and are in no chain. Every old symbol keeps its index, so relocations
 * and versions are as they were.
 *
 * The loader finds the symbols by a tag, and linkers by their section. GNU ld never ends if a
 * versioned name comes twice, so the added ones are a section of their own, right behind.
 * A resolver has no name, and a relocation needs it, so it comes first and is part of .dynsym. */
#include "elf/exports.h"

enum { WORD = 4, GNU_HEADER = 4 * WORD, BLOOM_WORD = 8, ENDS_CHAIN = 1 };

static uint64_t word_of(const Section *section, size_t index)
{
    return fits_within(index * WORD, WORD, section->bytes.size)
               ? load_le(section->bytes.data + index * WORD, WORD)
               : 0;
}

static uint64_t first_hashed(const Section *gnu_hash)
{
    return word_of(gnu_hash, 1);
}

/* The offset that the entry of a symbol has, or would have, in a table. */
static uint64_t entry_offset(const Section *section, uint64_t symbol)
{
    switch (section->header->sh_type) {
    case SHT_DYNSYM: return symbol * sizeof(Elf64_Sym);
    case SHT_GNU_versym: return symbol * sizeof(Elf64_Versym);
    case SHT_HASH: return (2 + word_of(section, 0) + symbol) * WORD;
    default:
        return GNU_HEADER + word_of(section, 2) * BLOOM_WORD
               + (word_of(section, 0) + symbol - first_hashed(section)) * WORD;
    }
}

static int64_t export_table_tag(const Section *section)
{
    switch (section->header->sh_type) {
    case SHT_DYNSYM: return DT_SYMTAB;
    case SHT_GNU_versym: return DT_VERSYM;
    case SHT_HASH: return DT_HASH;
    case SHT_GNU_HASH: return DT_GNU_HASH;
    default: return DT_NULL;
    }
}

static bool is_export_table(const Image *image, const Section *section)
{
    const Elf64_Dyn *entry = image_dynamic_entry(image, export_table_tag(section));
    return entry && entry->d_un.d_ptr == section->header->sh_addr && section_is_loaded(section);
}

bool is_extended_table(const Output *output, const Section *section)
{
    return output->extends_exports && is_export_table(output->image, section)
           && (output->adds_resolver || section->header->sh_type != SHT_GNU_versym);
}

bool symbol_is_named_by_dladdr(const Image *image, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_size
           && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL && symbol->st_shndx < image->section_count
           && section_is_code(&image->sections[symbol->st_shndx]);
}

static size_t first_named_by_dladdr(const Image *image)
{
    const SymbolTable *table = &image->dynsym;
    size_t first = 0;
    while (first < table->count && !symbol_is_named_by_dladdr(image, &table->items[first]))
        first++;
    return first;
}

/* `hashed` is a symbol that must be in the hash table. */
static bool has_usual_tables(const Image *image, size_t hashed)
{
    const SymbolTable *table = &image->dynsym;
    if (hashed >= table->count || !is_export_table(image, table->section))
        return false;
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (is_export_table(image, section)
            && ((section->header->sh_type == SHT_GNU_HASH && first_hashed(section) > hashed)
                || entry_offset(section, table->count) > section->bytes.size))
            return false;
    return true;
}

bool exports_can_be_extended(const Image *image)
{
    return has_usual_tables(image, first_named_by_dladdr(image));
}

bool exports_can_take_resolver(const Image *image)
{
    const Section *versions = image_section_of_type(image, SHT_GNU_versym);
    size_t count = image->dynsym.count, first = first_named_by_dladdr(image);
    return versions && is_export_table(image, versions)
           && has_usual_tables(image, first < count ? first : count - 1);
}

static void extend_chain(const Output *output, const Section *old, uint8_t *entries)
{
    enum { HASH_OF_NO_NAME = 5381 };
    entries[-WORD] &= (uint8_t)~ENDS_CHAIN;
    if (output->adds_resolver) {
        store_le(entries, WORD, ~(uint64_t)(HASH_OF_NO_NAME | ENDS_CHAIN));
        entries += WORD;
    }
    VEC_EACH (alias, &output->aliases) {
        uint64_t hash = load_le(old->bytes.data + entry_offset(old, alias->index), WORD);
        store_le(entries, WORD, ~(hash | ENDS_CHAIN));
        entries += WORD;
    }
    entries[-WORD] |= ENDS_CHAIN;
}

static uint8_t *extend_table(Output *output, const Section *old)
{
    uint32_t type = old->header->sh_type;
    size_t count = output->image->dynsym.count + output->adds_resolver;
    size_t loaded_count = type == SHT_GNU_versym ? count : count + output->aliases.count;
    size_t kept = entry_offset(old, output->image->dynsym.count);
    size_t size = entry_offset(old, loaded_count);
    uint8_t *bytes = arena_alloc(output->arena, size, 1);
    memcpy(bytes, old->bytes.data, kept);
    if (type == SHT_GNU_HASH)
        extend_chain(output, old, bytes + kept);
    if (type == SHT_HASH)
        store_le(bytes + WORD, WORD, loaded_count);
    if (type == SHT_GNU_versym)
        store_le(bytes + kept, sizeof(Elf64_Versym), VER_NDX_GLOBAL);
    uint64_t address = output_find_room(output, size, sizeof(uint64_t));
    size_t own_size = type == SHT_DYNSYM ? entry_offset(old, count) : size;
    output_add_section(output, (NewSection){.name = old->name,
                                            .area = AREA_READ_ONLY,
                                            .type = type,
                                            .entry_size = old->header->sh_entsize,
                                            .alignment = sizeof(uint64_t),
                                            .address = address,
                                            .bytes = {bytes, own_size}});
    if (own_size < size)
        output_add_section(output, (NewSection){.name = ALIAS_SECTION,
                                                .area = AREA_READ_ONLY,
                                                .alignment = sizeof(uint64_t),
                                                .address = address + own_size,
                                                .bytes = {bytes + own_size, size - own_size}});
    return bytes;
}

Elf64_Sym *exports_extend(Output *output)
{
    const Image *image = output->image;
    Elf64_Sym *symbols = (Elf64_Sym *)extend_table(output, image->dynsym.section);
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (section != image->dynsym.section && is_extended_table(output, section))
            extend_table(output, section);
    return symbols;
}
