#include "program/functions/runtimes.h"

#include "isa/isa.h"
#include "support/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char GO[] = "is a Go program, whose runtime looks its code up by address\n"
                         "use the Go compiler's own profile-guided optimisation (go build -pgo)";
static const char GRAAL[] = "is a GraalVM native image, whose runtime looks its code up by "
                            "address\nuse native-image's own profile-guided optimisation";
static const char INTERPRETER[] =
    "is a program interpreter, which the kernel loads by rules of its "
    "own\nleave it as it is, and optimise the programs that it loads";
static const char MONO[] = "is an ahead-of-time image of Mono, which looks its code up by address "
                           "and reads it\nleave it as it is, and optimise the mono program";
static const char JULIA[] = "is an image of compiled Julia code, whose runtime looks that up by "
                            "address\nleave it as it is, and optimise Julia's own libraries";
static const char DART[] = "is a snapshot of compiled Dart code, whose runtime looks that up by "
                           "address\nleave it as it is";
static const char SELF_TEST[] = "checks its own bytes against a stored checksum\nleave it as it is";
static const char HEAP_IMAGE[] =
    "is the saved image of a process, whose heap goes on where new code would lie\n"
    "optimise the program that saved it, and save the image again";
static const char BOLT[] = "was written by BOLT\ngive the file as the linker wrote it";

typedef struct {
    /* A marker is a section's name, a pattern for an exported or imported symbol, or a text in
     * .rodata. All three survive `strip`. A row with several needs them all. */
    const char *section, *refusal, *symbol, *text;
    Lookups lookups;             /* the first row that applies counts */
    const char *checksum_suffix; /* of a file beside it, with or without a dot before the name */
    bool is_common_suffix;       /* so it counts only if the program holds that text */
    RuntimeRange range;
    ByteReader reader;
    const char *personality; /* it decodes every encoding of DWARF */
    const char *callee,
        *substitute; /* linkers may turn a call to the one into a call to the other */
} Known;

static const Known KNOWN[] = {
    {.section = ".gopclntab", GO},
    {.section = ".data.rel.ro.gopclntab", GO},
    {.section = ".go.buildinfo", GO},
    {.section = ".note.go.buildid", GO},
    {.section = ".svm_heap", GRAAL},
    {.section = ".svm_text", GRAAL},
    {.section = ".note.bolt_info", BOLT},
    {.section = ".bolt.org.text", BOLT},
    {.section = ".bolt.org.eh_frame", BOLT},
    {.refusal = MONO, .symbol = "mono_aot_*_info"},
    {.refusal = JULIA, .symbol = "jl_system_image_data"},
    {.refusal = DART, .symbol = "_kDart*SnapshotInstructions"},
    {.section = ".note.fdo.integrity", SELF_TEST}, /* libgcrypt */
    {.refusal = SELF_TEST,
     .symbol = "OSSL_provider_init",
     .text = "module-mac"}, /* OpenSSL's FIPS module */

    /* Rust's backtraces start after the frame of the function that makes them. */
    {.section = ".rustc", .lookups = LOOKS_UP_OWN_ADDRESS},
    {.text = "RUST_BACKTRACE", .lookups = LOOKS_UP_OWN_ADDRESS},
    {.symbol = "_Unwind_FindEnclosingFunction", .lookups = LOOKS_UP_ANY_POINTER},

    {.checksum_suffix = ".chk"},  /* NSS */
    {.checksum_suffix = ".hmac"}, /* fipscheck, GnuTLS and others */
    {.checksum_suffix = ".checksum", true},
    {.checksum_suffix = ".crc", true},
    {.checksum_suffix = ".hash", true},
    {.checksum_suffix = ".md5", true},
    {.checksum_suffix = ".sha1", true},
    {.checksum_suffix = ".sha256", true},
    {.checksum_suffix = ".sha512", true},
    {.checksum_suffix = ".sig", true},
    {.checksum_suffix = ".sum", true},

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

static bool is_zeroed(Bytes bytes)
{
    return !bytes.data[0] && memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0;
}

static bool has_text(const Image *image, const char *text)
{
    const Section *section = image_section_named(image, ".rodata");
    return section && section->bytes.size
           && memmem(section->bytes.data, section->bytes.size, text, strlen(text));
}

/* A runtime's own program may import what its images export, so only a refusal needs a definition.
 */
static bool has_symbol(const Image *image, const Known *known)
{
    const SymbolTable *tables[] = {&image->dynsym, &image->symtab};
    for (size_t i = 0; i < (known->refusal ? COUNT_OF(tables) : 1); i++) {
        VEC_EACH (symbol, tables[i]) {
            const char *name = symbol_name(tables[i], symbol);
            if ((symbol->st_shndx == SHN_UNDEF) == !known->refusal
                && strncmp(name, known->symbol, 2) == 0 && fnmatch(known->symbol, name, 0) == 0)
                return true;
        }
    }
    return false;
}

static bool is_marked(const Image *image, const Known *known)
{
    return (!known->section || image_section_named(image, known->section))
           && (!known->symbol || has_symbol(image, known))
           && (!known->text || has_text(image, known->text));
}

/* unexec, which GCL and older Emacs use, writes the heap as a further .data, or into .bss. */
static bool is_heap_image(const Image *image)
{
    size_t data_count = 0;
    for (const Section *section = image->sections; section < image->sections + image->section_count;
         section++) {
        data_count += strcmp(section->name, ".data") == 0;
        if (strcmp(section->name, ".bss") == 0 && section->bytes.size && !is_zeroed(section->bytes))
            return true;
    }
    return data_count > 1;
}

/* Linux 6.1 maps an interpreter's .bss only if it is in the last segment. Such a file can be
 * started, and needs no other. Some linkers give any library the start of .text as its entry. */
static bool is_program_interpreter(const Image *image)
{
    const Section *text = image_section_named(image, ".text");
    bool has_entry =
        image->header->e_entry && (!text || image->header->e_entry != text->header->sh_addr);
    bool imports = false;
    VEC_EACH (symbol, &image->dynsym) {
        imports |= symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
        has_entry |=
            !imports && strcmp(symbol_name(&image->dynsym, symbol), "_dl_debug_state") == 0;
    }
    if (image->header->e_type != ET_DYN || !has_entry)
        return false;
    if (imports || image_dynamic_entry(image, DT_NEEDED))
        return false; /* nothing is there before the loader to bind its symbols */
    if (image_segment_of_type(image, PT_INTERP))
        return false;                /* it asks for a loader itself */
    return !image_is_program(image); /* a static PIE is none */
}

const char *runtime_refusal(const Image *image)
{
    if (is_program_interpreter(image))
        return INTERPRETER;
    if (is_heap_image(image))
        return HEAP_IMAGE;
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].refusal && is_marked(image, &KNOWN[i]))
            return KNOWN[i].refusal;
    return NULL;
}

Lookups runtime_lookups(const Image *image)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].lookups && is_marked(image, &KNOWN[i]))
            return KNOWN[i].lookups;
    return LOOKS_UP_NONE;
}

/* NAME.chk, .NAME.hmac, and the same with NAME cut at any dot, as in libfreebl3.chk. */
static const char *checksum_file_of(const char *path, const char *suffix, Arena *arena)
{
    const char *name = base_name(path);
    for (size_t length = strlen(name); length; length--) {
        for (int dots = 0; dots <= 1 && (!name[length] || name[length] == '.'); dots++) {
            const char *sibling = arena_format(arena, "%.*s%.*s%.*s%s", (int)(name - path), path,
                                               dots, ".", (int)length, name, suffix);
            if (strcmp(sibling, path) != 0 && access(sibling, F_OK) == 0)
                return sibling;
        }
    }
    return NULL;
}

const char *runtime_checksum_file(const Image *image, Arena *arena)
{
    char real_path[PATH_MAX];
    const char *paths[] = {image->path, realpath(image->path, real_path)};
    for (const Known *known = KNOWN; known < KNOWN + COUNT_OF(KNOWN); known++) {
        for (size_t i = 0; known->checksum_suffix && i < COUNT_OF(paths) && paths[i]; i++) {
            const char *found = checksum_file_of(paths[i], known->checksum_suffix, arena);
            if (found && (!known->is_common_suffix || has_text(image, known->checksum_suffix)))
                return found;
        }
    }
    return NULL;
}

bool linker_misplaces_relocations(const Image *image)
{
    const Isa *isa = isa_of_machine(image->header->e_machine);
    return isa && isa->gold_misplaces_relocations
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

/* A routine that the file defines may be the program's own, under any name. */
static bool is_known_personality(const Image *image, const Elf64_Sym *symbol)
{
    const char *name = symbol_name(&image->dynsym, symbol);
    for (size_t i = 0; symbol->st_shndx == SHN_UNDEF && i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].personality && strcmp(name, KNOWN[i].personality) == 0)
            return true;
    return false;
}

/* An import has an address if a stub stands for it. */
static bool has_known_personality_at(const Image *image, uint64_t address)
{
    VEC_EACH (symbol, &image->dynsym)
        if (address && symbol->st_value == address && is_known_personality(image, symbol))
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
                return is_known_personality(image, &image->dynsym.items[symbol]);
            address = (uint64_t)table.items[at].r_addend;
        }
    }
    return has_known_personality_at(image, address);
}
