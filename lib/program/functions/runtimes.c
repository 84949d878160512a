#include "program/functions/runtimes.h"
#include "support/text.h"

#include <fnmatch.h>

static const char GO[] = "is a Go program, whose runtime looks its code up by address\n"
                         "use the Go compiler's own profile-guided optimisation (go build -pgo)";
static const char GRAAL[] = "is a GraalVM native image, whose runtime looks its code up by "
                            "address\nuse native-image's own profile-guided optimisation";
static const char INTERPRETER[] =
    "is a program interpreter, which the kernel loads by rules of its "
    "own\nleave it as it is, and optimise the programs that it loads";
static const char BOLT[] = "was written by BOLT\ngive the file as the linker wrote it";

static const struct {
    const char *section, *refusal;
    RuntimeRange range;
    ByteReader reader;
    const char *personality; /* it decodes every encoding of DWARF */
    const char *callee,
        *substitute; /* linkers may turn a call to the one into a call to the other */
} KNOWN[] = {
    {.section = ".gopclntab", GO},
    {.section = ".data.rel.ro.gopclntab", GO},
    {.section = ".go.buildinfo", GO},
    {.section = ".note.go.buildid", GO},
    {.section = ".svm_heap", GRAAL},
    {.section = ".svm_text", GRAAL},
    {.section = ".note.bolt_info", BOLT},
    {.section = ".bolt.org.text", BOLT},
    {.section = ".bolt.org.eh_frame", BOLT},

    {.range = {"v8_Default_embedded_blob_code_", "v8_Default_embedded_blob_code_size_", PIN_V8}},
    {.range = {"v8_Default_embedded_blob_code_data_", "v8_Default_embedded_blob_code_size_",
               PIN_V8}},
    {.range = {"v8_Default_embedded_blob_data_", "v8_Default_embedded_blob_size_", PIN_V8}},
    {.range = {"caml*code_begin", NULL, PIN_OCAML}},

    {.personality = "__gxx_personality_v0"},
    {.personality = "__gcc_personality_v0"},
    {.personality = "rust_eh_personality"},

    {.callee = "__morestack", "__morestack_non_split"},

    {.reader = {"memcpy", 1 | 2, 2}},
    {.reader = {"__memcpy_chk", 1 | 2, 2}},
    {.reader = {"memmove", 1 | 2, 2}},
    {.reader = {"__memmove_chk", 1 | 2, 2}},
    {.reader = {"memcmp", 1 | 2, 2}},
    {.reader = {"bcmp", 1 | 2, 2}},
    {.reader = {"write", 2, 2}},
    {.reader = {"mprotect", 1, 1}},
};

/* Linux 6.1 maps an interpreter's .bss only if it is in the last segment. Such a file can be
 * started, and needs no other. Older linkers give any library the start of .text as its entry. */
/* Linux 6.1 maps an interpreter's .bss only if it is in the last segment. Such a file can be
 * started, and needs no other. Some linkers give any library the start of .text as its entry. */
static bool is_program_interpreter(const Image *image)
{
    const Elf64_Dyn *flags = image_dynamic_entry(image, DT_FLAGS_1);
    const Section *text = image_section_named(image, ".text");
    bool has_entry =
        image->header->e_entry && (!text || image->header->e_entry != text->header->sh_addr);
    bool imports = false;
    VEC_EACH (symbol, &image->dynsym) {
        imports |= symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
        has_entry |=
            !imports && strcmp(symbol_name(&image->dynsym, symbol), "_dl_debug_state") == 0;
    }
    return image->header->e_type == ET_DYN && has_entry && !imports
           && !image_segment_of_type(image, PT_INTERP) && !image_dynamic_entry(image, DT_NEEDED)
           && !(flags && flags->d_un.d_val & DF_1_PIE);
}

const char *runtime_refusal(const Image *image)
{
    if (is_program_interpreter(image))
        return INTERPRETER;
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].section && image_section_named(image, KNOWN[i].section))
            return KNOWN[i].refusal;
    return NULL;
}

bool linker_misplaces_relocations(const Image *image)
{
    return image->header->e_machine == EM_AARCH64
           && image_section_named(image, ".note.gnu.gold-version");
}

const RuntimeRange *runtime_range_of(const char *symbol_name)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].range.start && fnmatch(KNOWN[i].range.start, symbol_name, 0) == 0)
            return &KNOWN[i].range;
    return NULL;
}

const ByteReader *byte_reader_named(const char *name)
{
    size_t length = strcspn(name, "@");
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        const ByteReader *reader = &KNOWN[i].reader;
        if (reader->name && strncmp(reader->name, name, length) == 0 && !reader->name[length])
            return reader;
    }
    return NULL;
}

const Elf64_Sym *linker_substitute_for(const SymbolTable *table, const Elf64_Sym *callee)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        if (!KNOWN[i].callee || strcmp(symbol_name(table, callee), KNOWN[i].callee) != 0)
            continue;
        VEC_EACH (symbol, table)
            if (strcmp(symbol_name(table, symbol), KNOWN[i].substitute) == 0)
                return symbol;
    }
    return NULL;
}

static bool is_known_personality(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].personality && name[0] == KNOWN[i].personality[0]
            && text_is((Bytes){(const uint8_t *)name, strcspn(name, "@")}, KNOWN[i].personality))
            return true;
    return false;
}

static bool has_known_personality_at(const SymbolTable *table, uint64_t address)
{
    VEC_EACH (symbol, table)
        if (address && symbol->st_value == address
            && is_known_personality(symbol_name(table, symbol)))
            return true;
    return false;
}

bool personality_reads_any_encoding(const Image *image, Target routine)
{
    Bytes slot = routine.is_indirect ? image_bytes_from(image, routine.address) : (Bytes){0};
    uint64_t address = slot.size >= 8 ? load_le(slot.data, 8) : routine.address;
    for (size_t i = 0; routine.is_indirect && i < image->section_count; i++) {
        RelocationTable table = section_is_loaded(&image->sections[i])
                                    ? section_relocations(&image->sections[i])
                                    : (RelocationTable){0};
        /* Linkers put the relative ones first. */
        for (size_t at = table.count; at--;) {
            size_t symbol = ELF64_R_SYM(table.items[at].r_info);
            if (table.items[at].r_offset != routine.address)
                continue;
            if (symbol && symbol < image->dynsym.count)
                return is_known_personality(
                    symbol_name(&image->dynsym, &image->dynsym.items[symbol]));
            address = (uint64_t)table.items[at].r_addend;
        }
    }
    return has_known_personality_at(&image->dynsym, address)
           || has_known_personality_at(&image->symtab, address);
}
