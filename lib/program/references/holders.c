/* What the pointers in a section are for, as far as its name tells. */
#include "program/references/collector.h"
#include "support/text.h"

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (starts_with(name, *prefixes))
            return true;
    return false;
}

static bool holds_unwind_tables(const char *name)
{
    return strcmp(name, ".eh_frame") == 0 || strcmp(name, ".eh_frame_hdr") == 0
           || strcmp(name, ".sframe") == 0 || starts_with(name, ".gcc_except_table");
}

Holder holder_of(const Section *section)
{
    static const char *const descriptions[] = {".debug",
                                               ".zdebug",
                                               ".stab",
                                               ".gnu.build.attributes",
                                               ".gnu.debuglto_",
                                               ".stack_sizes",
                                               ".llvm_bb_addr_map",
                                               ".llvm_jump_table_sizes",
                                               ".pseudo_probe",
                                               ".callgraph",
                                               ".note.stapsdt",
                                               ".gdb_index",
                                               NULL};
    static const char *const data[] = {".data",          ".rodata", ".ldata",      ".lrodata",
                                       ".tdata",         ".got",    ".init_array", ".fini_array",
                                       ".preinit_array", ".ctors",  ".dtors",      NULL};
    static const char *const lookups[] = {".llvm_stackmaps",
                                          ".llvm_faultmaps",
                                          "__patchable_function_entries",
                                          "__mcount_loc",
                                          "xray_",
                                          "__sancov_pcs",
                                          NULL};
    if (section_is_code(section))
        return HOLDER_CODE;
    if (starts_with_any(section->name, data))
        return HOLDER_DATA;
    if (holds_unwind_tables(section->name))
        return HOLDER_UNWIND;
    /* The program can read whatever is loaded, under any name. */
    if (section_is_loaded(section))
        return starts_with_any(section->name, lookups) ? HOLDER_LOOKUP : HOLDER_CUSTOM;
    return starts_with_any(section->name, descriptions) ? HOLDER_DESCRIPTION : HOLDER_LOOKUP;
}
