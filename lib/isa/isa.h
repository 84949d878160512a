/* The table of operations behind which each architecture sits. No other folder names an opcode or
 * a relocation number. */
#ifndef RIVET_ISA_ISA_H
#define RIVET_ISA_ISA_H

#include "isa/insn.h"
#include "isa/operation.h"
#include "isa/relocation.h"
#include "llvm/mc.h"

/* One old instruction may become several new ones. A field that can be retargeted is 32 bits on
 * every architecture. */
enum { MAX_ENCODING_SIZE = 32, FIELD_SIZE = 4 };

/* Bits of Decoder.roles, beyond bit N for general register N. */
#define ROLE_FLAGS (UINT64_C(1) << 32)
#define ROLE_STACK (UINT64_C(1) << 33)
#define ROLE_PC (UINT64_C(1) << 34)

/* The sizes of a decoder's two caches, as powers of two. */
enum { KNOWN_INSN_BITS = 13, KNOWN_OPERATION_BITS = 12 };

/* An instruction that was decoded before. What the key holds is up to the architecture. */
typedef struct {
    uint64_t key;
    Insn insn;
} KnownInsn;

typedef struct {
    uint64_t key;
    Operation operation;
} KnownOperation;

/* For one thread at a time. */
typedef struct {
    const Isa *isa;
    McDecoder *mc;
    const uint64_t *roles; /* by LLVM's register number: what the register is a part of */
    KnownInsn *known;
    KnownOperation *known_operations;
} Decoder;

/* An instruction to encode. */
typedef struct {
    const Insn *insn;     /* the old one; NULL for a plain jump */
    const uint8_t *bytes; /* its bytes */
    uint64_t address, target;
    bool inverted;        /* branch on the opposite condition */
    size_t min_size;      /* sizes only grow while branches are relaxed */
    bool may_be_indirect; /* if no direct branch reaches */
    Bytes stub; /* the code that the old one leads to, if the new one goes through its slot */
} Encoding;

/* An instruction that reads an entry of a table of addresses, and is to read another table. */
typedef struct {
    const Insn *insn;
    const uint8_t *bytes;
    int64_t distance; /* from the old table to the new */
} TableRedirection;

/* Bytes that look like a reference for which the assembler needed no relocation. FORM_PAGE is for
 * half of an address, whose other half was not found. FORM_RELATIVE_32 is for what may be the
 * memory operand of any instruction. */
typedef struct {
    uint64_t site, target;
    Form form;
} Candidate;

typedef VEC(Candidate) CandidateVec;

typedef struct {
    Bytes code;
    Range own;    /* its addresses */
    Range reach;  /* of the targets that matter */
    uint64_t got; /* from which the large code model counts */
                  /* Also find the references that relocations would show, such as those between
                   * sections. */
    bool lacks_relocations;
    bool is_at_fixed_address; /* so a plain number may be an address */
} ScanRequest;

/* A machine's DWARF register numbers, and the size that its instructions are a multiple of. */
typedef struct {
    uint8_t stack_pointer, program_counter;
    uint8_t signing_state; /* the pseudo-register of return address signing, or 0 */
    uint8_t instruction_unit;
    bool pushes_return_address;
} FrameAbi;

typedef struct CountingIsa CountingIsa;

/* An architecture fills this in by position, with no member's name in the initialiser. Only then
 * does the compiler refuse a table that lacks a member. */
struct Isa {
    const char *name;
    uint16_t machine;
    const char *triple, *features; /* for LLVM */
    uint32_t page_size;            /* the largest that a kernel may use */
    uint8_t insn_alignment;
    bool has_one_insn_size; /* which is that alignment, so a field is a whole instruction */
    uint8_t door_size;      /* of the jump that is patched into old code */

    uint32_t jump_reach; /* of that jump, and of a call */

    /* Conditional branches are short, and leave their cluster by way of a jump at its end. */
    bool needs_branch_stubs;
    const char *code_symbol; /* that must mark the start of code, or NULL */

    uint32_t feature_property; /* the GNU property that says what a file is fit for */

    FrameAbi frame_abi;
    const CountingIsa *counting;

    /* gold gives wrong offsets to the relocations of a section that holds a table of stubs. */
    bool gold_misplaces_relocations;

    uint64_t (*register_role)(const char *llvm_name);

    /* False if the bytes are not an instruction. */
    bool (*decode)(Decoder *decoder, Bytes code, uint64_t address, Insn *insn);

    /* For an instruction that has been decoded; `bytes` are its own. */
    Operation (*operation)(Decoder *decoder, const Insn *insn, const uint8_t *bytes);
    Convention convention;

    /* Writes a copy of an instruction that has the same size and reaches `target`, if it can. */
    bool (*adjust)(const Encoding *encoding, uint8_t *out);

    /* Writes the shortest form of a direct branch, or of an instruction that has a target. Returns
     * its size, or 0 if no form reaches. */
    size_t (*encode)(const Encoding *encoding, uint8_t out[MAX_ENCODING_SIZE]);

    /* Writes a direct call or jump as one that does its stub's work, with the slot at `target`.
     * The size does not depend on addresses, and is 0 for a stub that it does not know. */
    size_t (*encode_through_slot)(const Encoding *encoding, uint8_t out[MAX_ENCODING_SIZE]);

    /* Writes the load or jump anew. The size does not depend on the distance, and is 0 for an
     * instruction that does not hold its table's address. */
    size_t (*encode_table_load)(const TableRedirection *redirection,
                                uint8_t out[MAX_ENCODING_SIZE]);

    /* Writes one instruction that points the link register `distance` bytes past itself; NULL if
     * calls push the return address. */
    void (*encode_link)(uint32_t distance, uint8_t *out);

    void (*fill_padding)(uint8_t *out, size_t size);
    void (*fill_traps)(uint8_t *out, size_t size);

    /* The GOT slot through which the PLT stub at `address` jumps, and the stub's size; or false. */
    bool (*stub_slot)(Bytes code, uint64_t address, uint64_t *slot, uint32_t *size);

    const char *(*relocation_name)(uint32_t type); /* NULL if it is unknown */
    DynamicKind (*dynamic_kind)(uint32_t type);
    uint32_t pointer_relocation; /* the type that stores a symbol's address plus the addend */
    RelocationFinding (*classify)(const RelocationSite *site);

    /* Changes the FIELD_SIZE bytes at `site`, which an instruction form holds `from` in, to hold
     * `to`. False if that is out of reach. */
    bool (*retarget)(Form form, uint64_t site, uint64_t from, uint64_t to, uint32_t *field);

    /* Finds the long branches that leave the code, and the addresses that it computes or reads
     * from. It may find some that are not there, but misses no branch, and no address that
     * Isa.retarget could change. */
    void (*scan)(const ScanRequest *request, CandidateVec *found, Arena *arena);
    /* An address is made by two instructions that may lie anywhere, so `scan` can miss one. */
    bool splits_addresses;
    /* Whether `code` makes fixed addresses from pieces that `scan` does not join; or NULL. */
    bool (*scatters_addresses)(Bytes code);
    /* Whether code must not start in the last 8 bytes of a page; or NULL. What follows `code` is
     * unknown. */
    bool (*is_page_end_hazard)(Bytes code);

    /* Whether `code` may hold a short branch that lands in `targets`. `scan` leaves such branches
     * out. */
    bool (*may_branch_short)(Bytes code, uint64_t address, Range targets);
    uint32_t short_reach;

    /* Whether a far call, which is indirect, must arrive at a landing mark. NULL if none is far. */
    bool (*checks_landings)(const Image *image);
};

/* By e_machine. NULL for a machine that rivet does not handle. */
const Isa *isa_of_machine(uint16_t machine);

/* Fails the job for other machines. */
const Isa *isa_of(const Image *image, Job *job);

/* The bits of a file's Isa.feature_property. */
uint32_t isa_features(const Isa *isa, const Image *image);

/* One decoder for each of the job's threads, until the job ends. NULL on failure. */
Decoder **decoders_create(const Isa *isa, Job *job);

/* Whether the bytes are all traps or all zeros, as linkers put between functions. */
bool is_filler(const Isa *isa, Bytes bytes);

/* LLVM's view of a decoded instruction, past the prefixes that it takes for instructions. */
void decode_with_llvm(Decoder *decoder, const Insn *insn, const uint8_t *bytes, McInsn *mc);

/* Whether LLVM knows that an instruction passes control, or counts from its own address. */
bool depends_on_address(const McInsn *insn);

/* The roles of the registers that an instruction reads, and writes. */
uint64_t registers_read(const Decoder *decoder, const McInsn *insn);
uint64_t registers_written(const Decoder *decoder, const McInsn *insn);

/* A pointer may also have a tag above its 48 bits of address. */
static inline uint64_t without_tag(uint64_t pointer)
{
    return pointer & ((UINT64_C(1) << 48) - 1);
}

#endif
