/* A C face on LLVM's reader of .eh_frame. It takes one record at a time, since LLVM's view of a
 * whole section keeps every instruction of every record in memory. */
#ifndef RIVET_LLVM_DWARF_FRAMES_H
#define RIVET_LLVM_DWARF_FRAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A record, with its length field. */
typedef struct {
    const uint8_t *data;
    size_t size;
    uint64_t address;
} DwarfRecord;

/* An expression is given as a digest, in place of the last operand. No-ops are left out. */
typedef struct {
    uint64_t opcode; /* DW_CFA_*, without an operand in its low bits */
    uint64_t operands[2];
} DwarfCfi;

typedef struct {
    char augmentation[8];
    uint64_t code_factor, data_factor, return_column;
    uint64_t personality_field; /* the address of the pointer, or 0 */
    uint8_t personality_encoding, lsda_encoding, address_encoding;
    size_t instruction_count;
} DwarfCie;

typedef struct {
    uint64_t start, size, lsda;
    size_t instructions_offset;
} DwarfFde;

/* `instructions` has room for one for each byte. These return false if LLVM cannot read them. */
bool dwarf_read_cie(DwarfRecord record, DwarfCie *cie, DwarfCfi *instructions);
bool dwarf_read_fde(DwarfRecord record, const DwarfCie *cie, DwarfFde *fde);
bool dwarf_read_cfi(const uint8_t *data, size_t size, DwarfCfi *instructions, size_t *count);

#ifdef __cplusplus
}
#endif

#endif
