/* More dynamic symbols, so that dladdr can name every piece of an exported function.
 *
 * A symbol is one range, and a function now has several: its old body, and each piece of its copy.
 * dladdr walks all the symbols in the hash table and goes by their ranges. So each further piece
 * gets an alias, a symbol of the same name, at the end of the table:
 *
 *     address  size  FUNC  GLOBAL  .text  f      the export
 *     ...
 *     address  size  FUNC  WEAK    UND    f      a piece of its copy
 *
 * An alias is no second definition, which GNU ld would warn of and a list of exports would show.
 * It is an undefined symbol with an address, as that of a PLT stub may be, and dladdr takes those.
 * So would a lookup by name, which therefore must never reach one. In .gnu.hash the aliases get a
 * bucket that was empty, so that none of their names leads there. If there is no such bucket, they
 * lengthen the last chain, where each comes after its export. A lookup may pass over an export that
 * has a version, so such an export of that chain gets no aliases.
 *
 * Nothing in the dynamic section gives the number of symbols, so some programs take .dynsym to end
 * where .dynstr starts. The strings therefore move along with the table.
 *
 * The resolver of emit/huge_data.c is a local symbol. Those come before all others, so it moves
 * the others up by one. */
#include "elf/exports.h"

enum { WORD = 4, ENDS_CHAIN = 1 };

/* The words with which the two kinds of hash table start. */
enum { BUCKET_COUNT, CHAIN_COUNT, HASH_HEADER_WORDS };
enum { FIRST_HASHED = 1, BLOOM_SIZE, GNU_HEADER_WORDS = 4 };

static const struct {
    uint32_t type;
    int64_t tag;
} TABLES[] = {{SHT_DYNSYM, DT_SYMTAB},
              {SHT_GNU_versym, DT_VERSYM},
              {SHT_HASH, DT_HASH},
              {SHT_GNU_HASH, DT_GNU_HASH}};

static uint64_t word_of(const Section *section, size_t index)
{
    return fits_within(index * WORD, WORD, section->bytes.size)
               ? load_le(section->bytes.data + index * WORD, WORD)
               : 0;
}

/* The index of the word that is a hash table's first bucket. */
static uint64_t first_bucket(const Section *section)
{
    return section->header->sh_type == SHT_HASH
               ? HASH_HEADER_WORDS
               : GNU_HEADER_WORDS + word_of(section, BLOOM_SIZE) * (sizeof(uint64_t) / WORD);
}

/* The offset that the entry of a symbol has, or would have, in a table. */
static uint64_t entry_offset(const Section *section, uint64_t symbol)
{
    uint32_t type = section->header->sh_type;
    if (type == SHT_DYNSYM)
        return symbol * sizeof(Elf64_Sym);
    if (type == SHT_GNU_versym)
        return symbol * sizeof(Elf64_Versym);
    uint64_t unhashed = type == SHT_GNU_HASH ? word_of(section, FIRST_HASHED) : 0;
    return (first_bucket(section) + word_of(section, BUCKET_COUNT) + symbol - unhashed) * WORD;
}

/* .dynstr, if it comes after .dynsym; else NULL. */
static const Section *following_names(const Image *image)
{
    const Section *symbols = image->dynsym.section;
    const Section *names = symbols ? &image->sections[symbols->header->sh_link] : NULL;
    const Elf64_Dyn *entry = image_dynamic_entry(image, DT_STRTAB);
    if (!names || !entry || entry->d_un.d_ptr != names->header->sh_addr)
        return NULL;
    return names->header->sh_addr > symbols->header->sh_addr ? names : NULL;
}

static bool is_export_table(const Image *image, const Section *section)
{
    if (section->header->sh_type == SHT_STRTAB)
        return section == following_names(image);
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        if (section->header->sh_type != TABLES[i].type || !section_is_loaded(section))
            continue;
        const Elf64_Dyn *entry = image_dynamic_entry(image, TABLES[i].tag);
        return entry && entry->d_un.d_ptr == section->header->sh_addr
               && section == image_section_of_type(image, TABLES[i].type);
    }
    return false;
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
static bool is_usual_table(const Image *image, const Section *section, size_t hashed)
{
    if (!section || !is_export_table(image, section))
        return false;
    if (section->header->sh_type == SHT_GNU_HASH
        && (word_of(section, FIRST_HASHED) > hashed
            || word_of(section, FIRST_HASHED) < exports_resolver_index(image)))
        return false;
    return entry_offset(section, image->dynsym.count) <= section->bytes.size;
}

static bool has_usual_tables(const Image *image, size_t hashed)
{
    if (hashed >= image->dynsym.count || !image_dynamic_entry(image, DT_SYMTAB))
        return false;
    for (size_t i = 0; i < COUNT_OF(TABLES); i++)
        if (image_dynamic_entry(image, TABLES[i].tag)
            && !is_usual_table(image, image_section_of_type(image, TABLES[i].type), hashed))
            return false;
    return true;
}

bool exports_can_be_extended(const Image *image)
{
    return has_usual_tables(image, first_named_by_dladdr(image));
}

bool is_copied_with_exports(const Image *image, const Section *section, bool adds_resolver)
{
    if (!is_export_table(image, section))
        return false;
    uint32_t type = section->header->sh_type;
    return type == SHT_DYNSYM || type == SHT_STRTAB || adds_resolver
           || exports_can_be_extended(image);
}

static bool sections_cover_relocations(const Image *image, int64_t start_tag, int64_t size_tag)
{
    const Elf64_Dyn *start = image_dynamic_entry(image, start_tag);
    const Elf64_Dyn *size = image_dynamic_entry(image, size_tag);
    for (uint64_t at = 0; start && size && at < size->d_un.d_val;) {
        const Section *section = image_section_at(image, start->d_un.d_ptr + at);
        if (!section || section->header->sh_type != SHT_RELA
            || section->header->sh_addr != start->d_un.d_ptr + at)
            return false;
        at += section->bytes.size;
    }
    return true;
}

bool exports_can_take_resolver(const Image *image)
{
    size_t count = image->dynsym.count, first = first_named_by_dladdr(image);
    for (size_t i = 0; i < image->section_count; i++)
        if (section_is_loaded(&image->sections[i])
            && section_has_foreign_relocations(&image->sections[i]))
            return false;
    return has_usual_tables(image, first < count ? first : count - 1)
           && sections_cover_relocations(image, DT_RELA, DT_RELASZ)
           && sections_cover_relocations(image, DT_JMPREL, DT_PLTRELSZ);
}

/* The index of its word; 0 if there is none. */
static uint64_t empty_bucket(const Section *gnu_hash)
{
    uint64_t first = first_bucket(gnu_hash);
    for (uint64_t i = first; i < first + word_of(gnu_hash, BUCKET_COUNT); i++)
        if (!word_of(gnu_hash, i))
            return i;
    return 0;
}

static const Section *export_table(const Image *image, uint32_t type)
{
    const Section *section = image_section_of_type(image, type);
    return section && is_export_table(image, section) ? section : NULL;
}

/* Drops the aliases that a lookup by name could reach. */
static void drop_reachable_aliases(Output *output)
{
    const Section *hash = export_table(output->image, SHT_GNU_HASH);
    const Section *versions = export_table(output->image, SHT_GNU_versym);
    if (!hash || !versions || empty_bucket(hash))
        return;
    uint64_t last_chain = 0;
    for (uint64_t i = 0; i < word_of(hash, BUCKET_COUNT); i++)
        last_chain = MAX(last_chain, word_of(hash, first_bucket(hash) + i));
    size_t kept = 0;
    VEC_EACH (alias, &output->aliases)
        if (alias->index < last_chain
            || load_le(versions->bytes.data + entry_offset(versions, alias->index),
                       sizeof(Elf64_Versym))
                   <= VER_NDX_GLOBAL)
            output->aliases.items[kept++] = *alias;
    output->aliases.count = kept;
}

static uint64_t new_index(const Output *output, uint64_t index)
{
    return index + (output->adds_resolver && index >= exports_resolver_index(output->image));
}

static uint64_t alias_index(const Output *output, const SymbolAlias *alias)
{
    return output->image->dynsym.count + output->adds_resolver
           + (uint64_t)(alias - output->aliases.items);
}

/* For the words of a hash table that are indices of symbols. */
static void renumber(const Output *output, uint8_t *words, uint64_t count)
{
    for (uint8_t *word = words; word < words + count * WORD; word += WORD)
        store_le(word, WORD, new_index(output, load_le(word, WORD)));
}

/* The names of the aliases are in the Bloom filter already. */
static void extend_gnu_hash(const Output *output, const Section *old, uint8_t *bytes)
{
    size_t size = entry_offset(old, output->image->dynsym.count);
    memcpy(bytes, old->bytes.data, size);
    renumber(output, bytes + (size_t)FIRST_HASHED * WORD, 1);
    renumber(output, bytes + first_bucket(old) * WORD, word_of(old, BUCKET_COUNT));
    uint8_t *last = bytes + size - WORD;
    uint64_t bucket = empty_bucket(old);
    VEC_EACH (alias, &output->aliases) {
        if (bucket && alias == output->aliases.items)
            store_le(bytes + bucket * WORD, WORD, alias_index(output, alias));
        else
            *last &= (uint8_t)~ENDS_CHAIN;
        last += WORD;
        memcpy(last, old->bytes.data + entry_offset(old, alias->index), WORD);
        *last |= ENDS_CHAIN;
    }
}

/* The resolver's entry stays zero: it is in no chain, and its version is VER_NDX_LOCAL. */
static void copy_entries(const Output *output, const Section *old, uint8_t *bytes)
{
    size_t index = exports_resolver_index(output->image);
    size_t before = entry_offset(old, index);
    memcpy(bytes, old->bytes.data, before);
    memcpy(bytes + entry_offset(old, new_index(output, index)), old->bytes.data + before,
           entry_offset(old, output->image->dynsym.count) - before);
}

/* dladdr goes by the count alone, so the aliases need be in no chain. But where there is a
 * .gnu.hash, which loaders then use instead, the two tables must hold the same symbols. */
static void extend_hash(const Output *output, const Section *old, uint8_t *bytes)
{
    uint64_t count = output->image->dynsym.count + output->adds_resolver;
    copy_entries(output, old, bytes);
    store_le(bytes + (size_t)CHAIN_COUNT * WORD, WORD, count + output->aliases.count);
    renumber(output, bytes + first_bucket(old) * WORD, word_of(old, BUCKET_COUNT) + count);
    if (!export_table(output->image, SHT_GNU_HASH))
        return;
    VEC_EACH (alias, &output->aliases) {
        uint8_t *link = bytes + entry_offset(old, new_index(output, alias->index));
        memcpy(bytes + entry_offset(old, alias_index(output, alias)), link, WORD);
        store_le(link, WORD, alias_index(output, alias));
    }
}

static void extend_versions(const Output *output, const Section *old, uint8_t *bytes)
{
    copy_entries(output, old, bytes);
    VEC_EACH (alias, &output->aliases)
        store_le(bytes + entry_offset(old, alias_index(output, alias)), sizeof(Elf64_Versym),
                 VER_NDX_GLOBAL);
}

static uint8_t *extend_table(Output *output, const Section *old)
{
    uint32_t type = old->header->sh_type;
    /* .gnu.hash has no entry for a local symbol. */
    size_t added = output->aliases.count + (output->adds_resolver && type != SHT_GNU_HASH);
    size_t size = entry_offset(old, output->image->dynsym.count + added);
    uint8_t *bytes = arena_alloc(output->arena, size, 1);
    if (type == SHT_GNU_HASH)
        extend_gnu_hash(output, old, bytes);
    else if (type == SHT_HASH)
        extend_hash(output, old, bytes);
    else if (type == SHT_GNU_versym)
        extend_versions(output, old, bytes);
    output_add_section(output, (NewSection){.name = old->name,
                                            .area = AREA_READ_ONLY,
                                            .type = type,
                                            .entry_size = old->header->sh_entsize,
                                            .alignment = sizeof(uint64_t),
                                            .bytes = {bytes, size}});
    return bytes;
}

Elf64_Sym *exports_extend(Output *output)
{
    const Image *image = output->image;
    drop_reachable_aliases(output);
    Elf64_Sym *symbols = (Elf64_Sym *)extend_table(output, image->dynsym.section);
    const Section *names = following_names(image);
    if (names)
        output_add_section(output, (NewSection){.name = names->name,
                                                .area = AREA_READ_ONLY,
                                                .type = SHT_STRTAB,
                                                .alignment = 1,
                                                .bytes = names->bytes});
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++)
        if (section != image->dynsym.section && section != names
            && is_copied_with_exports(image, section, output->adds_resolver))
            extend_table(output, section);
    return symbols;
}
