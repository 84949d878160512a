/* The operations of AArch64; isa/isa.h says what each does. */
#ifndef RIVET_ISA_AARCH64_H
#define RIVET_ISA_AARCH64_H

#include "isa/isa.h"

extern const Isa AARCH64;
extern const CountingIsa a64_counting;

#define A64_NOP UINT32_C(0xd503201f)
#define A64_BRK UINT32_C(0xd4200000)
#define A64_B UINT32_C(0x14000000)
#define A64_ADRP UINT32_C(0x90000000)
#define A64_ADD_IMMEDIATE UINT32_C(0x91000000)
#define A64_BR UINT32_C(0xd61f0000)
#define A64_BLR UINT32_C(0xd63f0000)

enum { A64_WORD = 4, A64_IP0 = 16, A64_ZERO_REGISTER = 31 };

/* The instructions that hold a distance from themselves. */
typedef enum {
    SHAPE_OTHER,
    SHAPE_JUMP,
    SHAPE_CALL,
    SHAPE_CONDITION, /* b.cond */
    SHAPE_COMPARE,   /* cbz, cbnz */
    SHAPE_TEST,      /* tbz, tbnz */
    SHAPE_ADR,
    SHAPE_ADRP,
    SHAPE_LITERAL,
} A64Shape;

static inline uint32_t bits_of(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((UINT32_C(1) << count) - 1);
}

static inline uint64_t page_of(uint64_t address)
{
    return address & ~UINT64_C(0xfff);
}

static inline bool shape_is_branch(A64Shape shape)
{
    return shape >= SHAPE_JUMP && shape <= SHAPE_TEST;
}

static inline bool a64_is_bti(uint32_t word)
{
    return (word & 0xffffff3f) == 0xd503241f;
}

static inline bool a64_is_add_immediate(uint32_t word)
{
    return (word & 0x7f800000) == 0x11000000;
}

/* A load or store with an unsigned, scaled offset. */
static inline bool a64_is_offset_access(uint32_t word)
{
    return (word & 0x3b000000) == 0x39000000;
}

A64Shape a64_shape(uint32_t word);

/* These two are for shapes other than SHAPE_OTHER. */
uint64_t a64_target(uint32_t word, uint64_t address);
bool a64_set_target(uint32_t *word, uint64_t address, uint64_t target);

uint64_t a64_register_role(const char *llvm_name);
bool a64_decode(Decoder *decoder, Bytes code, uint64_t address, Insn *insn);
Operation a64_operation(Decoder *decoder, const Insn *insn, const uint8_t *bytes);

bool a64_adjust(const Encoding *encoding, uint8_t *out);
size_t a64_encode(const Encoding *encoding, uint8_t out[MAX_ENCODING_SIZE]);
size_t a64_encode_through_slot(const Encoding *encoding, uint8_t out[MAX_ENCODING_SIZE]);
void a64_encode_link(uint32_t distance, uint8_t *out);
size_t a64_encode_table_load(const TableRedirection *redirection, uint8_t out[MAX_ENCODING_SIZE]);
void a64_fill_padding(uint8_t *out, size_t size);
void a64_fill_traps(uint8_t *out, size_t size);
bool a64_retarget(Form form, uint64_t site, uint64_t from, uint64_t to, uint32_t *field);

bool a64_stub_slot(Bytes code, uint64_t address, uint64_t *slot, uint32_t *size);
void a64_scan(const ScanRequest *request, CandidateVec *found, Arena *arena);
bool a64_scatters_addresses(Bytes code);
bool a64_may_branch_short(Bytes code, uint64_t address, Range targets);
bool a64_checks_landings(const Image *image);

/* Where the linker's veneer at `address` leads; 0 if there is none. */
uint64_t a64_veneer_target(Bytes code, uint64_t address);

const char *a64_relocation_name(uint32_t type);
DynamicKind a64_dynamic_kind(uint32_t type);
RelocationFinding a64_classify(const RelocationSite *site);

bool a64_is_page_end_hazard(Bytes code);

#endif
