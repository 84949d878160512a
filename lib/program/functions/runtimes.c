#include "program/functions/runtimes.h"

#include <fnmatch.h>

static const char GO[] = "is a Go program, whose runtime looks its code up by address\n"
                         "use the Go compiler's own profile-guided optimisation (go build -pgo)";
static const char GRAAL[] = "is a GraalVM native image, whose runtime looks its code up by "
                            "address\nuse native-image's own profile-guided optimisation";
static const char BOLT[] = "was written by BOLT\ngive the file as the linker wrote it";

static const struct {
    const char *section, *refusal;
    RuntimeRange range;
    ByteReader reader;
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

    {.reader = {"memcpy", 1 | 2, 2}},
    {.reader = {"__memcpy_chk", 1 | 2, 2}},
    {.reader = {"memmove", 1 | 2, 2}},
    {.reader = {"__memmove_chk", 1 | 2, 2}},
    {.reader = {"memcmp", 1 | 2, 2}},
    {.reader = {"bcmp", 1 | 2, 2}},
    {.reader = {"write", 2, 2}},
    {.reader = {"mprotect", 1, 1}},
};

const char *runtime_refusal(const Image *image)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (KNOWN[i].section && image_section_named(image, KNOWN[i].section))
            return KNOWN[i].refusal;
    return NULL;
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
