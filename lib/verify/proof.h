/* What the verifier's checks share: the two files, what has been learnt of them, and the
 * differences found. docs/verify.md gives the argument that the checks add up to. */
#ifndef RIVET_VERIFY_PROOF_H
#define RIVET_VERIFY_PROOF_H

#include "elf/address_map.h"
#include "support/bitmap.h"
#include "support/map.h"
#include "verify/frames.h"
#include "verify/machine/machine.h"
#include "verify/verify.h"

#include <inttypes.h>

/* Prints a uint64_t. */
#define HEX "0x%" PRIx64

/* Facts about an address of the output, which any thread may set. */
typedef enum {
    MARK_FUNCTION,      /* a function of the input starts here, so pointers to it may be compared */
    MARK_PROVED_ENTRY,  /* a symbol, a call or a pointer leads here */
    MARK_COPIED,        /* a function that has a copy starts here */
    MARK_BYPASSED,      /* a call or a case that led here now goes straight to the copy */
    MARK_ADDRESS_TAKEN, /* code takes this address */
    MARK_DISTANCE,      /* a relocated 32-bit distance lies here */
    MARK_TABLE_ENTRY,   /* a jump goes through the word here */
    MARK_HELD,          /* a word of data, other than in a private jump table, names this place */
    MARK_LOOKED_UP,     /* data names this code as a side table does, and not as a label */
    MARK_HOLDS_LABEL,   /* the word here names a place inside a function that has a copy */
    MARK_MOVED,         /* pointers to the function here now lead to its copy */
    MARK_CALLED,        /* a copy calls this old address */
    MARK_LOADER_SET,    /* the loader overwrites the word here */
    MARK_EXPLAINED,     /* if this old byte has changed, that has been checked */
    MARK_ENTERED,       /* control may arrive here other than from the instruction before */
    MARK_MAY_BE_ENTERED, /* bytes lead here, if they are what they look like */
    MARK_COVERED, /* an old byte, other than the first, of instructions that a door replaced */
    MARK_CHECKED, /* a new instruction that has been checked starts here */
    MARK_COUNT,
} ProofMark;

typedef struct {
    uint64_t address; /* in the output */
    const char *text;
} Difference;

/* A place in the output that held the address `original`, and now holds `value`. */
typedef struct {
    uint64_t original, value, site;
    uint64_t mask; /* the bits of the address that it holds */
} Pointer;

typedef enum {
    TALLY_INSTRUCTIONS,
    TALLY_BRANCHES,
    TALLY_DOORS,
    TALLY_POINTERS,
    TALLY_TABLE_ENTRIES,
    TALLY_FRAMES,
    TALLY_DIFFERENCES,
    TALLY_COUNT,
} ProofTally;

/* Code at `user` jumps through the entries from `start` on. */
typedef struct {
    uint64_t start, end, user;
    uint8_t entry_size; /* 4 for distances from `start`, 8 for addresses */
} DispatchTable;

typedef VEC(DispatchTable) DispatchTableVec;
typedef VEC(FoundReference) FoundReferenceVec;

typedef struct Checker Checker;

typedef struct {
    const Image *input, *output;
    const Machine *machine;
    AddressMap map;  /* a hint: nothing that it says is believed unchecked */
    bool trusts_map; /* for what only a debug file's symbols, which are not at hand, could prove */
    bool is_from_earlier_release;
    VEC(Range) code; /* the input's executable sections, sorted; neighbours are joined */
    Range old_code;  /* from the first of them to the end of the last; data may lie between */
    IntMap bounds;   /* the ends of the code, and of its sections, that a program can name */
    const Section **counterparts; /* by the index of a loaded input section: the output's */
    VEC(Range) vacated;           /* where the sections that have moved were */
    VEC(Range) symbols;           /* of code symbols and unwind records, sorted; some have no end */
    VEC(Range) functions;         /* the same, joined where they overlap */
    FrameList old_frames, new_frames;
    bool has_relocations;
    bool looks_up_frames; /* its runtime asks the unwinder where a frame's function starts */
    FoundReferenceVec code_pointers; /* fields of old instructions that point to code, by site */
    IntMap fold_at;     /* by the first working instruction of a folded function: its index */
    IntMap bound_stubs; /* if the map binds calls, by stub: the dynamic symbol that it is taken to
                           lead to */
    IntMap own_table_distances; /* of each table that a copy has of its own, from the old one */
    uint64_t start_up, after_start_up; /* added code that runs first, and where it goes on */
    uint64_t resolver;        /* added code that gives the load base to a relocation, or 0 */
    Bitmap marks[MARK_COUNT]; /* by offset in the output file */
    VEC(Checker) checkers;    /* by Worker.index, then one for the job's own thread */
} Proof;

/* What one thread has found. */
struct Checker {
    const Proof *proof;
    Arena *arena;
    Disassembler *disassembler;
    const Span *return_site; /* of the inlined copy that it is checking, or NULL */
    VEC(Difference) differences;
    AddressVec doubted; /* for Doubts.old_code */
    VEC(Pointer) pointers, moved_labels;
    FoundReferenceVec code_pointers;
    FoundReferenceVec table_takers; /* instructions that may take the address of a jump table */
    FoundReferenceVec label_words;  /* data that names a place in the code */
    FoundReferenceVec taken_bounds;
    FoundReferenceVec
        label_takers; /* instructions that may take the address of a table of labels */
    AddressVec copied_system_calls; /* the old address that follows each */
    bool names_end_of_code;
    VEC(Range) doors; /* the old instructions that each one covers */
    uint64_t tallies[TALLY_COUNT];
};

/* Reads a file through LLVM. NULL on failure. */
const Image *proof_read_file(const char *path, const char *name, Job *job);

/* Makes the marks and the checkers, once the two files are set. */
bool proof_prepare(Proof *proof, Job *job);

/* The checker for the body of a parallel loop, and for the job's own thread. */
static inline Checker *proof_checker(const Proof *proof, const Worker *worker)
{
    return &proof->checkers.items[worker->index];
}

static inline Checker *proof_own_checker(const Proof *proof)
{
    return VEC_LAST(&proof->checkers);
}

/* Addresses that are not in the output file have no marks. */
void proof_mark(const Proof *proof, ProofMark mark, uint64_t address, size_t size);
bool proof_marked(const Proof *proof, ProofMark mark, uint64_t address);

/* The first such address from `start` on, or `end`. The two are in one section. */
uint64_t proof_next_mark(const Proof *proof, ProofMark mark, uint64_t start, uint64_t end);
uint64_t proof_next_unmarked(const Proof *proof, ProofMark mark, uint64_t start, uint64_t end);

/* Records a difference at an address of the output, and returns false. */
bool differs(Checker *checker, uint64_t address, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same, for one that is due to the code at `cause`, and not to the code at `address`. */
bool differs_for(Checker *checker, uint64_t cause, uint64_t address, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* The old address that an address of the output is a copy of; any other is itself. */
uint64_t proof_origin(const Proof *proof, uint64_t address);

/* Where the output has what the input had at an address of a section. */
uint64_t proof_moved(const Proof *proof, uint64_t address);

/* Whether an address of the input is in a section that has left its place. */
bool proof_is_vacated(const Proof *proof, uint64_t address);

/* Whether .dynsym has one more local symbol, which must then be Proof.resolver. */
static inline bool proof_adds_symbol(const Proof *proof)
{
    const Section *before = proof->input->dynsym.section, *after = proof->output->dynsym.section;
    return before && after && after->header->sh_info == MAX(before->header->sh_info, 1) + 1;
}

/* The index that a dynamic symbol of the input has in the output. */
static inline uint64_t proof_symbol_index(const Proof *proof, uint64_t index)
{
    return index
           + (proof_adds_symbol(proof)
              && index + 1 >= proof->output->dynsym.section->header->sh_info);
}

/* The dynamic tag that leads to a table with an entry for each dynamic symbol; else DT_NULL. */
int64_t proof_export_tag(const Section *section);

/* The sum over all checkers. */
uint64_t proof_tally(const Proof *proof, ProofTally tally);

/* An instruction as text, for a message. */
const char *proof_disassemble(Checker *checker, const Image *image, uint64_t address);

/* Writes the summary and the JSON, and fails the job if there is a difference. `doubts` may be
 * NULL. */
bool proof_report(const Proof *proof, Doubts *doubts, Job *job);

static inline bool proof_decode(const Checker *checker, const Image *image, uint64_t address,
                                Instruction *instruction)
{
    return checker->proof->machine->decode(checker->disassembler, image_bytes_from(image, address),
                                           address, instruction);
}

/* The output's bytes from an address to the end of its span. */
static inline Bytes span_rest(const Proof *proof, const Span *span, uint64_t address)
{
    Bytes bytes = image_bytes_from(proof->output, address);
    return (Bytes){bytes.data, MIN(bytes.size, span_end(span) - address)};
}

/* Decodes within a span of new code, where several instructions may stand for one. */
bool proof_decode_span(const Checker *checker, const Span *span, uint64_t address,
                       Instruction *instruction);

/* A little-endian number at an address; 0 if it is not in the file. */
static inline uint64_t proof_read(const Image *image, uint64_t address, size_t size)
{
    Bytes bytes = image_bytes_from(image, address);
    return bytes.size >= size ? load_le(bytes.data, size) : 0;
}

/* The last range of Proof.code that starts at or before an address; empty if there is none. */
Range proof_code_before(const Proof *proof, uint64_t address);

/* Whether an address is in the input's code. */
static inline bool proof_is_code(const Proof *proof, uint64_t address)
{
    return range_contains(proof->old_code, address)
           && (proof->code.count == 1 || address < proof_code_before(proof, address).end);
}

/* The same, or just past its end, where a label or a return address may be. */
static inline bool proof_is_near_code(const Proof *proof, uint64_t address)
{
    return proof_is_code(proof, address) || proof_is_code(proof, address - 1);
}

/* Where a distance of the input leads that lies at `site` and counts from `base`. */
static inline uint64_t proof_distance_target(const Image *image, uint64_t site, uint64_t base)
{
    return base + (uint64_t)sign_extend(proof_read(image, site, 4), 32);
}

/* Whether the output has other bytes than the input in a range of old addresses. */
bool proof_has_changed(const Proof *proof, uint64_t address, uint64_t size);

/* The function at an old address; empty if there is none. */
Range proof_function_at(const Proof *proof, uint64_t address);

/* Takes note of a word of data that holds an address. */
void proof_note_word(Checker *checker, uint64_t site, uint64_t target);

/* Takes note of an instruction that surely takes an address, and of one that may take a table's. */
void proof_note_taker(Checker *checker, const FoundReference *taker);
void proof_note_table_taker(Checker *checker, const FoundReference *taker);

/* The address of the word that a pointer is stored in: a relocation's addend is stored elsewhere.
 */
uint64_t proof_place_of(const Proof *proof, const Pointer *pointer);

void proof_find_code(Proof *proof, Arena *arena);
void proof_find_bounds(Proof *proof, Arena *arena);

/* The checks, in the order in which they run. The others need the first to have found nothing. */
void verify_headers(Proof *proof);
bool verify_start_up(Proof *proof, Job *job);
void proof_bind_stubs(Proof *proof, Job *job);
void verify_folds(Proof *proof, Job *job);
bool verify_frame_records(Proof *proof, Job *job);
void verify_functions(Proof *proof, Job *job);
void verify_exports(const Proof *proof, Job *job);
void verify_dynamic_tables(const Proof *proof, Job *job);
void verify_references(Proof *proof, Job *job);
void proof_guess_takers(const Proof *proof, Job *job);
void verify_tables(const Proof *proof, Job *job);
void verify_bounds(const Proof *proof, Job *job);
void verify_side_tables(const Proof *proof, Job *job);
void verify_copies(const Proof *proof, Job *job);
void verify_unwinding(const Proof *proof, Job *job);
void verify_old_bytes(const Proof *proof, Job *job);
void verify_pointers(const Proof *proof, Job *job);
void verify_entries(const Proof *proof);
void verify_address_uses(const Proof *proof, Job *job);
bool verify_lines(const Proof *proof, Job *job);

#endif
