/* What capstone makes of an instruction. The rewriter and the verifier both decode with LLVM, so a
 * length or a branch that LLVM gets wrong would pass unseen without another reader. */
#include "verify/machine/disassembler.h"

#include <capstone/capstone.h>
#include <pthread.h>
#include <stdlib.h>

struct CapstoneDialect {
    cs_arch arch;
    cs_mode mode;
    /* The address that the instruction just read computes from its own, if it does. */
    bool (*target)(const SecondOpinion *opinion, uint64_t *target);
};

struct SecondOpinion {
    const CapstoneDialect *dialect;
    bool is_ready;
    csh handle;
    cs_insn read;
    cs_detail detail;
};

/* capstone sorts some of its tables on first use, with no lock of its own. */
static pthread_mutex_t first_use = PTHREAD_MUTEX_INITIALIZER;

static bool ask(SecondOpinion *opinion, Bytes code, uint64_t address)
{
    size_t size = MIN(code.size, LONGEST_INSTRUCTION);
    opinion->read.detail = &opinion->detail;
    return cs_disasm_iter(opinion->handle, &code.data, &size, &address, &opinion->read);
}

static void close_handle(void *argument)
{
    SecondOpinion *opinion = argument;
    if (opinion->handle)
        cs_close(&opinion->handle);
}

/* capstone 4 does not check all of its allocations, so the build makes it call these two in place
 * of malloc and calloc. */
void *second_opinion_malloc(size_t size);
void *second_opinion_calloc(size_t count, size_t size);

static void *checked(void *memory)
{
    if (!memory && can_give_up())
        give_up();
    return memory;
}

void *second_opinion_malloc(size_t size)
{
    return checked(malloc(size));
}

void *second_opinion_calloc(size_t count, size_t size)
{
    return checked(calloc(count, size));
}

static void start(void *context)
{
    static const uint8_t any_instruction[] = {0x01, 0xc0, 0x00, 0x91};
    SecondOpinion *opinion = context;
    cs_err error = cs_open(opinion->dialect->arch, opinion->dialect->mode, &opinion->handle);
    opinion->is_ready = !error && !cs_option(opinion->handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (opinion->is_ready)
        ask(opinion, (Bytes){any_instruction, sizeof any_instruction}, 0);
}

SecondOpinion *second_opinion_open(const Machine *machine, Job *job)
{
    SecondOpinion *opinion = ARENA_NEW(job->arena, SecondOpinion, 1);
    opinion->dialect = machine->capstone;
    job_defer(job, close_handle, opinion);
    pthread_mutex_lock(&first_use);
    bool had_memory = run_recoverably(start, opinion);
    pthread_mutex_unlock(&first_use);
    if (!had_memory)
        give_up();
    if (!opinion->is_ready)
        job_fail(job, "capstone lacks this processor\nbuild rivet with a capstone that has it");
    return opinion->is_ready ? opinion : NULL;
}

static bool is_in_group(const cs_detail *detail, cs_group_type group)
{
    return memchr(detail->groups, (int)group, detail->groups_count);
}

static bool x86_target(const SecondOpinion *opinion, uint64_t *target)
{
    const cs_x86 *x86 = &opinion->detail.x86;
    for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
         operand++) {
        if (operand->type == X86_OP_MEM
            && (operand->mem.base == X86_REG_RIP || operand->mem.base == X86_REG_EIP)) {
            *target = opinion->read.address + opinion->read.size + (uint64_t)operand->mem.disp;
            return true;
        }
        if (operand->type == X86_OP_IMM && is_in_group(&opinion->detail, CS_GRP_BRANCH_RELATIVE)) {
            *target = (uint64_t)operand->imm;
            return true;
        }
    }
    return false;
}

static bool aarch64_target(const SecondOpinion *opinion, uint64_t *target)
{
    const cs_arm64 *arm64 = &opinion->detail.arm64;
    if (!arm64->op_count || arm64->operands[arm64->op_count - 1].type != ARM64_OP_IMM)
        return false;
    *target = (uint64_t)arm64->operands[arm64->op_count - 1].imm;
    switch (opinion->read.id) {
    case ARM64_INS_ADR:
    case ARM64_INS_ADRP: return true;
    case ARM64_INS_LDR:
    case ARM64_INS_LDRSW:
    case ARM64_INS_PRFM: return !strchr(opinion->read.op_str, '[');
    default: return is_in_group(&opinion->detail, CS_GRP_BRANCH_RELATIVE);
    }
}

const CapstoneDialect x86_64_capstone = {CS_ARCH_X86, CS_MODE_64, x86_target};
const CapstoneDialect aarch64_capstone = {CS_ARCH_ARM64, CS_MODE_ARM, aarch64_target};

bool second_opinion_differs(SecondOpinion *opinion, Bytes code, const Instruction *instruction)
{
    if (!ask(opinion, code, instruction->address))
        return false;
    const cs_detail *detail = &opinion->detail;
    uint64_t target = 0;
    bool has_target = opinion->dialect->target(opinion, &target);
    bool transfers = is_in_group(detail, CS_GRP_JUMP) || is_in_group(detail, CS_GRP_CALL)
                     || is_in_group(detail, CS_GRP_RET)
                     || is_in_group(detail, CS_GRP_BRANCH_RELATIVE);
    bool must_transfer = instruction->use == USE_CONTROL || instruction->flow == FLOW_INDIRECT_JUMP;
    bool may_transfer = instruction->flow != FLOW_NEXT;
    if (opinion->read.size != instruction->size)
        return true;
    if (transfers ? !may_transfer : must_transfer)
        return true;
    if (has_target != (instruction->use != USE_NONE))
        return true;
    return has_target && target != instruction->target;
}
