#include "isa/aarch64/aarch64.h"

const Isa AARCH64 = {
    "AArch64",                          /* name */
    EM_AARCH64,                         /* machine */
    "aarch64-linux-gnu",                /* triple */
    "+all",                             /* features */
    64 << 10,                           /* page_size */
    A64_WORD,                           /* insn_alignment */
    true,                               /* has_one_insn_size */
    A64_WORD,                           /* door_size */
    128 << 20,                          /* jump_reach */
    true,                               /* needs_branch_stubs */
    "$x",                               /* code_symbol */
    GNU_PROPERTY_AARCH64_FEATURE_1_AND, /* feature_property */
    /* frame_abi */
    {
        31,       /* stack_pointer */
        32,       /* program_counter */
        34,       /* signing_state */
        A64_WORD, /* instruction_unit */
        false,    /* pushes_return_address */
    },
    &a64_counting,
    true, /* gold_misplaces_relocations */
    a64_register_role,
    a64_decode,
    a64_operation,
    /* convention */
    {
        31,                 /* stack */
        29,                 /* frame */
        30,                 /* link */
        {0, 1, 2, 3, 4, 5}, /* arguments */
        0x3,                /* results: x0, x1 */
        0xbff80000,         /* preserved: x19 to x29, and sp */
    },
    a64_adjust,
    a64_encode,
    a64_encode_through_slot,
    a64_encode_table_load,
    a64_encode_link,
    a64_fill_padding,
    a64_fill_traps,
    a64_stub_slot,
    a64_relocation_name,
    a64_dynamic_kind,
    R_AARCH64_ABS64, /* pointer_relocation */
    a64_classify,
    a64_retarget,
    a64_scan,
    true, /* splits_addresses */
    a64_scatters_addresses,
    a64_is_page_end_hazard,
    a64_may_branch_short,
    0, /* short_reach */
    a64_checks_landings,
};
