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

Holder holder_of(const Section *section)
{
    static const char *const unwind[] = {".eh_frame", ".gcc_except_table", ".sframe", NULL};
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
    if (starts_with_any(section->name, unwind))
        return HOLDER_UNWIND;
    if (starts_with_any(section->name, descriptions))
        return HOLDER_DESCRIPTION;
    return section_is_loaded(section) && !starts_with_any(section->name, lookups) ? HOLDER_CUSTOM
                                                                                  : HOLDER_LOOKUP;
}
