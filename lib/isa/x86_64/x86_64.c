#include "isa/x86_64/x86_64.h"

const Isa X86_64 = {
    "x86-64",                       /* name */
    EM_X86_64,                      /* machine */
    "x86_64-linux-gnu",             /* triple */
    "",                             /* features */
    4096,                           /* page_size */
    1,                              /* insn_alignment */
    false,                          /* has_one_insn_size */
    5,                              /* door_size */
    INT32_MAX,                      /* jump_reach */
    false,                          /* needs_branch_stubs */
    NULL,                           /* code_symbol */
    GNU_PROPERTY_X86_FEATURE_1_AND, /* feature_property */
    /* frame_abi */
    {
        7,    /* stack_pointer */
        16,   /* program_counter */
        0,    /* signing_state */
        1,    /* instruction_unit */
        true, /* pushes_return_address */
    },
    &x86_counting,
    false, /* gold_misplaces_relocations */
    x86_register_role,
    x86_decode,
    x86_operation,
    /* convention */
    {
        4,                  /* stack */
        5,                  /* frame */
        NO_REGISTER,        /* link */
        {7, 6, 2, 1, 8, 9}, /* arguments: rdi, rsi, rdx, rcx, r8, r9 */
        0x0005,             /* results: rax, rdx */
        0xf038,             /* preserved: rbx, rsp, rbp, r12 to r15 */
    },
    x86_adjust,
    x86_encode,
    x86_encode_through_slot,
    x86_encode_table_load,
    NULL, /* encode_link */
    x86_fill_padding,
    x86_fill_traps,
    x86_stub_slot,
    x86_relocation_name,
    x86_dynamic_kind,
    R_X86_64_64, /* pointer_relocation */
    x86_classify,
    x86_retarget,
    x86_scan,
    false, /* splits_addresses */
    NULL,  /* scatters_addresses */
    NULL,  /* is_page_end_hazard */
    x86_may_branch_short,
    130,  /* short_reach */
    NULL, /* checks_landings */
};
