/* The dynamic symbols: each name binds as it did, and dladdr names code as it did. The output may
 * have more symbols than the input, if no lookup by name can find them: a local one for the
 * resolver of --huge-pages, and at the end aliases, which are undefined. */
#include "support/sort.h"
#include "verify/equivalence.h"

enum { HASH_WORD = 4, ENDS_CHAIN = 1 };

int64_t proof_export_tag(const Section *section)
{
    switch (section_is_loaded(section) ? section->header->sh_type : SHT_NULL) {
    case SHT_DYNSYM: return DT_SYMTAB;
    case SHT_STRTAB: return DT_STRTAB;
    case SHT_GNU_versym: return DT_VERSYM;
    case SHT_HASH: return DT_HASH;
    case SHT_GNU_HASH: return DT_GNU_HASH;
    default: return DT_NULL;
    }
}

static uint64_t symbol_site(const Image *image, size_t index)
{
    return image->dynsym.section->header->sh_addr + index * sizeof(Elf64_Sym);
}

/* The loader asks of a symbol's section only whether it is none, or absolute. */
static bool is_in_section(const Image *image, const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < image->section_count;
}

static bool symbol_holds(Checker *checker, size_t index)
{
    const Proof *proof = checker->proof;
    size_t new_index = proof_symbol_index(proof, index);
    const Elf64_Sym *symbol = &proof->output->dynsym.items[new_index];
    Elf64_Sym expected = proof->input->dynsym.items[index];
    if (!is_in_section(proof->input, &expected))
        return memcmp(symbol, &expected, sizeof expected) == 0;
    const Section *old = &proof->input->sections[expected.st_shndx];
    const Section *section = proof->counterparts[expected.st_shndx];
    if (!section) { /* it is not loaded, or has been rebuilt */
        if (symbol->st_name != expected.st_name || symbol->st_info != expected.st_info)
            return false;
        if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
            return true; /* no name binds to it */
        if (section_is_loaded(old) && proof_is_vacated(proof, expected.st_value))
            return false; /* what it names is no longer there */
        return symbol->st_value == expected.st_value;
    }
    if (!section_is_code(section) || ELF64_ST_TYPE(expected.st_info) == STT_SECTION) {
        if (ELF64_ST_TYPE(expected.st_info) != STT_TLS)
            expected.st_value = proof_moved(proof, expected.st_value);
    } else if (!proof_pointer_holds(checker, symbol_site(proof->output, new_index),
                                    symbol->st_value, expected.st_value)) {
        return false;
    } else if (symbol->st_value != expected.st_value) {
        section = image_section_at(proof->output, symbol->st_value);
        if (!section || symbol->st_size > section_range(section).end - symbol->st_value)
            return false;
        expected.st_value = symbol->st_value;
        expected.st_size = symbol->st_size;
        checker->tallies[TALLY_POINTERS]++;
    }
    expected.st_shndx = (uint16_t)(section - proof->output->sections);
    return memcmp(symbol, &expected, sizeof expected) == 0;
}

static size_t first_alias(const Proof *proof)
{
    return proof->input->dynsym.count + proof_adds_symbol(proof);
}

static uint64_t version_of(const Section *versions, size_t index)
{
    size_t size = sizeof(Elf64_Versym);
    return versions && fits_within(index * size, size, versions->bytes.size)
               ? load_le(versions->bytes.data + index * size, size)
               : VER_NDX_GLOBAL;
}

static bool is_named_function(const Image *image, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_size
           && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL && is_in_section(image, symbol);
}

static uint32_t gnu_hash(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    return hash;
}

static uint64_t word_at(Bytes table, size_t index)
{
    return fits_within(index * HASH_WORD, HASH_WORD, table.size)
               ? load_le(table.data + index * HASH_WORD, HASH_WORD)
               : 0;
}

/* Where the arrays of a .gnu.hash are, in words. */
typedef struct {
    size_t buckets, chains;
    size_t first_symbol;
} GnuHash;

enum { GNU_BUCKETS, GNU_FIRST_SYMBOL, GNU_BLOOM_WORDS, GNU_HEADER_WORDS = 4 };

static GnuHash gnu_hash_layout(Bytes table)
{
    size_t buckets = GNU_HEADER_WORDS + 2 * word_at(table, GNU_BLOOM_WORDS);
    return (GnuHash){buckets, buckets + word_at(table, GNU_BUCKETS),
                     word_at(table, GNU_FIRST_SYMBOL)};
}

/* The aliases are the chain of a bucket that was empty, or they lengthen the last chain. */
static bool extends_gnu_hash(const Proof *proof, Bytes before, Bytes after)
{
    const SymbolTable *symbols = &proof->output->dynsym;
    size_t old_count = proof->input->dynsym.count, aliases = symbols->count - first_alias(proof);
    GnuHash old = gnu_hash_layout(before);
    size_t old_end = old.chains + old_count - old.first_symbol;
    if (old.first_symbol >= old_count || after.size != (old_end + aliases) * HASH_WORD)
        return false;
    bool lack_chain = aliases;
    for (size_t i = 0; i < old_end; i++) {
        uint64_t expected = word_at(before, i);
        bool is_bucket = i >= old.buckets && i < old.chains;
        if (i == GNU_FIRST_SYMBOL || is_bucket)
            expected = proof_symbol_index(proof, expected);
        if (lack_chain && is_bucket && !expected && word_at(after, i) == first_alias(proof)) {
            lack_chain = false;
            continue;
        }
        if (lack_chain && i + 1 == old_end)
            expected &= ~(uint64_t)ENDS_CHAIN;
        if (word_at(after, i) != expected)
            return false;
    }
    for (size_t i = 0; i < aliases; i++) {
        uint32_t hash = gnu_hash(symbol_name(symbols, &symbols->items[first_alias(proof) + i]));
        if (word_at(after, old_end + i) != ((hash & ~(uint32_t)ENDS_CHAIN) | (i + 1 == aliases)))
            return false;
    }
    return true;
}

/* Whether a lookup of an alias's name comes to a definition that it must take, or to the end of its
 * chain, before it comes to the aliases. */
static bool is_out_of_reach(const Proof *proof, Bytes table, const Section *versions,
                            const Elf64_Sym *alias)
{
    const SymbolTable *symbols = &proof->output->dynsym;
    GnuHash layout = gnu_hash_layout(table);
    uint64_t bucket = gnu_hash(symbol_name(symbols, alias)) % MAX(word_at(table, GNU_BUCKETS), 1);
    for (size_t i = word_at(table, layout.buckets + bucket); i && i < first_alias(proof); i++) {
        if (symbols->items[i].st_name == alias->st_name
            && is_named_function(proof->output, &symbols->items[i])
            && version_of(versions, i) <= VER_NDX_GLOBAL)
            return true;
        if (word_at(table, layout.chains + i - layout.first_symbol) & ENDS_CHAIN)
            return true;
    }
    return false;
}

static void check_aliases(Checker *checker)
{
    const Image *output = checker->proof->output;
    const Section *hash = image_section_of_type(output, SHT_GNU_HASH);
    const Section *versions = image_section_of_type(output, SHT_GNU_versym);
    for (size_t i = first_alias(checker->proof); i < output->dynsym.count; i++) {
        const Elf64_Sym *alias = &output->dynsym.items[i];
        bool is_weak_import = alias->st_info == ELF64_ST_INFO(STB_WEAK, STT_FUNC)
                              && alias->st_shndx == SHN_UNDEF
                              && version_of(versions, i) == VER_NDX_GLOBAL;
        if (!is_weak_import
            || (hash && !is_out_of_reach(checker->proof, hash->bytes, versions, alias)))
            differs(checker, symbol_site(output, i), "a name may bind to the added symbol %s",
                    symbol_name(&output->dynsym, alias));
    }
}

/* Each chain is as it was, but that aliases may be in one if loaders use .gnu.hash instead. */
static bool extends_hash(const Proof *proof, Bytes before, Bytes after)
{
    enum { BUCKETS, CHAINS, HEADER_WORDS };
    const Image *output = proof->output;
    size_t chains = HEADER_WORDS + word_at(before, BUCKETS), count = output->dynsym.count;
    if (after.size != (chains + count) * HASH_WORD || word_at(after, CHAINS) != count
        || word_at(after, BUCKETS) != word_at(before, BUCKETS))
        return false;
    for (size_t i = HEADER_WORDS; i < chains; i++)
        if (word_at(after, i) != proof_symbol_index(proof, word_at(before, i)))
            return false;
    size_t aliases_left = image_dynamic_entry(output, DT_GNU_HASH) ? count - first_alias(proof) : 0;
    for (size_t i = 0; i < proof->input->dynsym.count; i++) {
        size_t next = word_at(after, chains + proof_symbol_index(proof, i));
        for (; aliases_left && next >= first_alias(proof) && next < count; aliases_left--)
            next = word_at(after, chains + next);
        if (next != proof_symbol_index(proof, word_at(before, chains + i)))
            return false;
    }
    return true;
}

static bool extends_versions(const Proof *proof, const Section *before, const Section *after)
{
    const SymbolTable *symbols = &proof->output->dynsym;
    for (size_t i = 0; i < proof->input->dynsym.count; i++)
        if (version_of(after, proof_symbol_index(proof, i)) != version_of(before, i))
            return false;
    if (proof_adds_symbol(proof)
        && version_of(after, symbols->section->header->sh_info - 1) != VER_NDX_LOCAL)
        return false;
    return after->bytes.size == symbols->count * sizeof(Elf64_Versym);
}

static bool table_holds(const Proof *proof, const Section *before, const Section *after)
{
    Bytes old = before->bytes;
    Bytes own = after->bytes;
    if (before->header->sh_type == SHT_DYNSYM)
        return after == proof->output->dynsym.section;
    bool is_same = own.size == old.size && memcmp(own.data, old.data, own.size) == 0;
    if (before->header->sh_type == SHT_STRTAB)
        return is_same;
    if (is_same && proof->output->dynsym.count == proof->input->dynsym.count)
        return true;
    if (before->header->sh_type == SHT_GNU_versym)
        return extends_versions(proof, before, after);
    return before->header->sh_type == SHT_GNU_HASH ? extends_gnu_hash(proof, old, own)
                                                   : extends_hash(proof, old, own);
}

static void check_table(Checker *checker, const Section *before)
{
    const Proof *proof = checker->proof;
    const Elf64_Dyn *entry = image_dynamic_entry(proof->input, proof_export_tag(before));
    const Elf64_Phdr *dynamic = image_segment_of_type(proof->input, PT_DYNAMIC);
    const Section *after = image_section_named(proof->output, before->name);
    if (!after || after->header->sh_type != before->header->sh_type
        || !table_holds(proof, before, after)) {
        differs(checker, after ? after->header->sh_addr : before->header->sh_addr,
                "%s does not bind names as it did", before->name);
    } else if (entry && entry->d_un.d_ptr == before->header->sh_addr) {
        uint64_t site = dynamic->p_vaddr + (uint64_t)(entry - proof->input->dynamic) * sizeof *entry
                        + offsetof(Elf64_Dyn, d_un);
        proof_mark(proof, MARK_EXPLAINED, site, sizeof entry->d_un);
        if (proof_read(proof->output, site, sizeof entry->d_un) != after->header->sh_addr)
            differs(checker, site, "dynamic tag %#" PRIx64 " does not lead to %s",
                    (uint64_t)entry->d_tag, before->name);
    }
}

/* What dladdr gives for a range of code. */
typedef struct {
    uint64_t start, end;
    uint32_t name;
} NamedRange;

typedef VEC(NamedRange) NamedRanges;

/* The symbols from `first_alias` on are undefined, and count too. */
static NamedRanges named_code(const Image *image, size_t first_alias, Arena *arena)
{
    NamedRanges all = {0};
    VEC_EACH (symbol, &image->dynsym)
        if (is_named_function(image, symbol) || symbol >= image->dynsym.items + first_alias)
            VEC_PUSH(arena, &all,
                     (NamedRange){symbol->st_value, symbol->st_value + symbol->st_size,
                                  symbol->st_name});
    SORT_BY(arena, all.items, all.count, start);
    return all;
}

/* The symbols that start last at or before an address, of which dladdr takes one. */
static NamedRanges names_at(const NamedRanges *all, uint64_t address)
{
    size_t end = LOWER_BOUND(all->items, all->count, start, address + 1);
    size_t first = end ? LOWER_BOUND(all->items, end, start, all->items[end - 1].start) : 0;
    return (NamedRanges){all->items + first, .count = end - first};
}

/* How far from an address on the output has one of the names. */
static uint64_t named_until(const NamedRanges *after, uint64_t address, NamedRanges names)
{
    NamedRanges found = names_at(after, address);
    uint64_t end = address;
    VEC_EACH (own, &found) {
        VEC_EACH (old, &names)
            if (own->name == old->name) {
                end = MAX(end, own->end);
                break;
            }
        if (end > address)
            break;
    }
    return end;
}

static void check_names(Checker *checker, const NamedRanges *after, Range range, NamedRanges names)
{
    for (uint64_t address = range.start, end; address < range.end; address = end) {
        end = named_until(after, address, names);
        if (end == address) {
            const SymbolTable *table = &checker->proof->input->dynsym;
            differs(checker, address, "dladdr no longer names this code %s",
                    symbol_name(table, &(Elf64_Sym){.st_name = names.items->name}));
            return;
        }
    }
}

/* A function may have no aliases at all, where they could do harm. An inlined copy is named after
 * its caller, which goes on in the next fragment. */
static void check_dladdr(Checker *checker, Arena *arena)
{
    const Proof *proof = checker->proof;
    NamedRanges before = named_code(proof->input, proof->input->dynsym.count, arena);
    NamedRanges after = named_code(proof->output, first_alias(proof), arena);
    IntMap aliased = {0};
    for (size_t i = first_alias(proof); i < proof->output->dynsym.count; i++)
        *int_map_slot(arena, &aliased, proof->output->dynsym.items[i].st_name) = 0;
    for (size_t i = 0; i < proof->map.fragment_count; i++) {
        const Fragment *fragment = &proof->map.fragments[i];
        Range function = fragment[fragment_return_site(&proof->map, fragment) != NULL].old;
        NamedRanges names = names_at(&before, function.start);
        bool has_aliases = false;
        VEC_EACH (named, &names)
            has_aliases |= int_map_get(&aliased, named->name) != NO_INDEX;
        if (!has_aliases || names.items->end < function.end)
            continue;
        check_names(checker, &after, fragment->range, names);
        check_names(checker, &after, function, names);
    }
}

static bool resolver_holds(const Proof *proof)
{
    const Image *output = proof->output;
    if (!proof->resolver)
        return false;
    Elf64_Sym expected = {
        .st_info = ELF64_ST_INFO(STB_LOCAL, STT_GNU_IFUNC),
        .st_shndx = (uint16_t)(image_section_at(output, proof->resolver) - output->sections),
        .st_value = proof->resolver};
    const Elf64_Sym *symbol = &output->dynsym.items[output->dynsym.section->header->sh_info - 1];
    return memcmp(symbol, &expected, sizeof expected) == 0;
}

void verify_exports(const Proof *proof, Job *job)
{
    Checker *checker = proof_own_checker(proof);
    const SymbolTable *before = &proof->input->dynsym;
    const SymbolTable *after = &proof->output->dynsym;
    if (after->count < first_alias(proof) || (proof_adds_symbol(proof) && !resolver_holds(proof))) {
        differs(checker, proof->old_code.start, ".dynsym has other symbols than it had");
        return;
    }
    for (size_t i = 0; i < proof->input->section_count; i++)
        if (proof_export_tag(&proof->input->sections[i]) != DT_NULL)
            check_table(checker, &proof->input->sections[i]);
    for (size_t i = 0; i < before->count; i++) {
        size_t index = proof_symbol_index(proof, i);
        if (!symbol_holds(checker, i))
            differs(checker, symbol_site(proof->output, index),
                    "the symbol %s, now " HEX ", does not stand for what it did",
                    symbol_name(before, &before->items[i]), after->items[index].st_value);
    }
    check_aliases(checker);
    check_dladdr(checker, job->arena);
}
