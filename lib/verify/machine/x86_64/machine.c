#include "verify/machine/x86_64/x86_64.h"

#include <dwarf.h>

enum { DWARF_RSP = 7, DWARF_RIP = 16 };
static const uint8_t FRAME_ON_ENTRY[] = {DW_CFA_def_cfa, DWARF_RSP, 8, DW_CFA_offset | DWARF_RIP,
                                         1};

static const char REGISTER_NAMES[] =
    "RAX RCX RDX RBX RSP RBP RSI RDI R8 R9 R10 R11 R12 R13 R14 R15 R16 R17 R18 "
    "R19 R20 R21 R22 R23 R24 R25 R26 R27 R28 R29 R30 R31 ";

const Machine verify_x86_64 = {
    EM_X86_64,          /* number */
    "x86_64-linux-gnu", /* triple */
    "",                 /* features */
    "RIP",              /* pc_name */
    "EFLAGS",           /* flags_name */
    REGISTER_NAMES,
    0xf028,             /* preserved_registers: rbx, rbp, r12 to r15 */
    4,                  /* stack_register */
    NO_REGISTER,        /* link_register */
    11,                 /* split_stack_register */
    false,              /* splits_addresses */
    1,                  /* alignment */
    1,                  /* first_field: after the opcode */
    5,                  /* last_field: after a prefix, REX, the opcode, ModRM and SIB */
    R_X86_64_RELATIVE,  /* relative_relocation */
    R_X86_64_64,        /* pointer_relocation */
    R_X86_64_IRELATIVE, /* ifunc_relocation */
    R_X86_64_JUMP_SLOT, /* jump_slot_relocation */
    &x86_64_capstone,
    {FRAME_ON_ENTRY, sizeof FRAME_ON_ENTRY},
    x86_64_decode,
    x86_64_writes,
    x86_64_operation,
    x86_64_decode_expansion,
    x86_64_passes_on,
    x86_64_padding_size,
    x86_64_trap_size,
    x86_64_landing_size,
    x86_64_skippable_prefix_size,
    x86_64_is_plain_return,
    x86_64_is_system_call,
    x86_64_stub_slot,
    x86_64_goes_where_stub_does,
    x86_64_reads_other_table,
    x86_64_reference,
    x86_64_holds,
    x86_64_read_field,
    x86_64_find_pc_address,
    x86_64_find_call,
};
