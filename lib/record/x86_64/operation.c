#include "record/x86_64/operation.h"

#include <Zydis/Zydis.h>

typedef struct {
    uint8_t kind, variant;
} Meaning;

/* clang-format off */
#define IS(name, ...) [ZYDIS_MNEMONIC_##name] = {__VA_ARGS__}
#define WITH_VEX(name, ...) IS(name, __VA_ARGS__), IS(V##name, __VA_ARGS__)
#define EACH_LANE(name, kind) \
    WITH_VEX(name##B, kind, 1), WITH_VEX(name##W, kind, 2), WITH_VEX(name##D, kind, 4), \
    WITH_VEX(name##Q, kind, 8)
#define BITWISE(name, kind) \
    WITH_VEX(P##name, kind, 1), WITH_VEX(name##PS, kind, 1), WITH_VEX(name##PD, kind, 1)

static const Meaning MEANINGS[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    IS(NOP, DO_NOTHING, 0), IS(ENDBR64, DO_NOTHING, 0), IS(LFENCE, DO_NOTHING, 0),
    IS(SFENCE, DO_NOTHING, 0), IS(MFENCE, DO_NOTHING, 0),
    IS(RDTSC, DO_FORGET, 0), IS(RDTSCP, DO_FORGET, 0), IS(CPUID, DO_FORGET, 0),
    IS(JMP, DO_JUMP, 0), IS(JRCXZ, DO_JUMP_IF_NO_COUNT, 0), IS(CALL, DO_CALL, 0),
    IS(RET, DO_RETURN, 0),

    IS(MOV, DO_MOVE, 0), IS(MOVZX, DO_MOVE, 0), IS(MOVSX, DO_MOVE_SIGNED, 0),
    IS(MOVSXD, DO_MOVE_SIGNED, 0), IS(LEA, DO_ADDRESS, 0), IS(PUSH, DO_PUSH, 0), IS(POP, DO_POP, 0),
    IS(LEAVE, DO_LEAVE, 0), IS(XCHG, DO_EXCHANGE, 0), IS(XADD, DO_EXCHANGE_ADD, 0),
    IS(CMPXCHG, DO_COMPARE_EXCHANGE, 0), IS(BSWAP, DO_SWAP_BYTES, 0), IS(MOVBE, DO_SWAP_BYTES, 0),
    IS(CBW, DO_WIDEN, 2), IS(CWDE, DO_WIDEN, 4), IS(CDQE, DO_WIDEN, 8),
    IS(CWD, DO_SPREAD_SIGN, 2), IS(CDQ, DO_SPREAD_SIGN, 4), IS(CQO, DO_SPREAD_SIGN, 8),
    IS(MOVSB, DO_COPY_STRING, 1), IS(MOVSW, DO_COPY_STRING, 2), IS(MOVSQ, DO_COPY_STRING, 8),
    IS(STOSB, DO_FILL_STRING, 1), IS(STOSW, DO_FILL_STRING, 2), IS(STOSD, DO_FILL_STRING, 4),
    IS(STOSQ, DO_FILL_STRING, 8),

    IS(ADD, DO_ADD, 0), IS(ADC, DO_ADD_CARRY, 0), IS(SUB, DO_SUBTRACT, 0),
    IS(SBB, DO_SUBTRACT_BORROW, 0), IS(CMP, DO_COMPARE, 0), IS(AND, DO_AND, 0),
    IS(TEST, DO_TEST, 0), IS(OR, DO_OR, 0), IS(XOR, DO_XOR, 0), IS(INC, DO_INCREMENT, 0),
    IS(DEC, DO_DECREMENT, 0), IS(NEG, DO_NEGATE, 0), IS(NOT, DO_NOT, 0), IS(MUL, DO_MULTIPLY, 0),
    IS(IMUL, DO_MULTIPLY_SIGNED, 0), IS(DIV, DO_DIVIDE, 0), IS(IDIV, DO_DIVIDE_SIGNED, 0),

    IS(SHL, DO_SHIFT_LEFT, 0), IS(SHLX, DO_SHIFT_LEFT, 0), IS(SHR, DO_SHIFT_RIGHT, 0),
    IS(SHRX, DO_SHIFT_RIGHT, 0), IS(SAR, DO_SHIFT_SIGNED, 0), IS(SARX, DO_SHIFT_SIGNED, 0),
    IS(ROL, DO_ROTATE_LEFT, 0), IS(ROR, DO_ROTATE_RIGHT, 0), IS(RORX, DO_ROTATE_RIGHT, 0),
    IS(SHLD, DO_SHIFT_PAIR_LEFT, 0), IS(SHRD, DO_SHIFT_PAIR_RIGHT, 0),
    IS(BT, DO_BIT_TEST, 0), IS(BTS, DO_BIT_SET, 0), IS(BTR, DO_BIT_RESET, 0),
    IS(BTC, DO_BIT_FLIP, 0), IS(BSF, DO_FIRST_BIT, 0), IS(BSR, DO_LAST_BIT, 0),
    IS(TZCNT, DO_TRAILING_ZEROS, 0), IS(LZCNT, DO_LEADING_ZEROS, 0), IS(POPCNT, DO_COUNT_BITS, 0),
    IS(ANDN, DO_AND_NOT, 0), IS(BZHI, DO_KEEP_LOW_BITS, 0), IS(BLSR, DO_CLEAR_LOWEST, 0),
    IS(BLSI, DO_ISOLATE_LOWEST, 0), IS(BLSMSK, DO_MASK_TO_LOWEST, 0),

    /* Compilers copy and clear structs with these, and libc's string functions are made of them. */
    WITH_VEX(MOVAPS, DO_VECTOR_MOVE, 0), WITH_VEX(MOVUPS, DO_VECTOR_MOVE, 0),
    WITH_VEX(MOVAPD, DO_VECTOR_MOVE, 0), WITH_VEX(MOVUPD, DO_VECTOR_MOVE, 0),
    WITH_VEX(MOVDQA, DO_VECTOR_MOVE, 0), WITH_VEX(MOVDQU, DO_VECTOR_MOVE, 0),
    IS(VMOVDQU8, DO_VECTOR_MOVE, 0), WITH_VEX(MOVNTDQ, DO_VECTOR_MOVE, 0),
    IS(KMOVD, DO_VECTOR_MOVE_LOW, 4), IS(KMOVQ, DO_VECTOR_MOVE_LOW, 8),
    IS(KORTESTD, DO_MASK_OR_TEST, 4), IS(KORTESTQ, DO_MASK_OR_TEST, 8),
    IS(VPCMPB, DO_MASK_COMPARE, 1), IS(VPCMPUB, DO_MASK_COMPARE_UNSIGNED, 1),
    IS(VPCMPD, DO_MASK_COMPARE, 4), IS(VPCMPUD, DO_MASK_COMPARE_UNSIGNED, 4),
    IS(VPTESTMB, DO_MASK_TEST, 1), IS(VPTESTNMB, DO_MASK_TEST_NONE, 1),
    IS(VPTESTMD, DO_MASK_TEST, 4), IS(VPTESTNMD, DO_MASK_TEST_NONE, 4),
    IS(VPXORD, DO_VECTOR_XOR, 1), IS(VPXORQ, DO_VECTOR_XOR, 1), IS(VPTERNLOGD, DO_VECTOR_TERNARY, 1),
    IS(VMOVDQA64, DO_VECTOR_MOVE, 0), IS(VMOVDQU64, DO_VECTOR_MOVE, 0),
    WITH_VEX(MOVD, DO_VECTOR_MOVE_LOW, 4), WITH_VEX(MOVQ, DO_VECTOR_MOVE_LOW, 8),
    WITH_VEX(MOVSS, DO_VECTOR_MERGE_LOW, 4), WITH_VEX(MOVSD, DO_VECTOR_MERGE_LOW, 8),
    WITH_VEX(MOVLPS, DO_VECTOR_MERGE_LOW, 8), WITH_VEX(MOVLPD, DO_VECTOR_MERGE_LOW, 8),
    WITH_VEX(MOVHPS, DO_VECTOR_UNPACK_LOW, 8), WITH_VEX(MOVHPD, DO_VECTOR_UNPACK_LOW, 8),
    WITH_VEX(MOVLHPS, DO_VECTOR_UNPACK_LOW, 8), WITH_VEX(MOVHLPS, DO_VECTOR_HIGH_TO_LOW, 8),
    IS(VPBROADCASTB, DO_VECTOR_BROADCAST, 1), IS(VPBROADCASTW, DO_VECTOR_BROADCAST, 2),
    IS(VPBROADCASTD, DO_VECTOR_BROADCAST, 4), IS(VPBROADCASTQ, DO_VECTOR_BROADCAST, 8),
    WITH_VEX(PMOVMSKB, DO_VECTOR_SIGNS, 1), WITH_VEX(MOVMSKPS, DO_VECTOR_SIGNS, 4),
    WITH_VEX(MOVMSKPD, DO_VECTOR_SIGNS, 8),
    EACH_LANE(PEXTR, DO_VECTOR_EXTRACT), IS(VEXTRACTI128, DO_VECTOR_EXTRACT, 16),
    EACH_LANE(PINSR, DO_VECTOR_INSERT), IS(VINSERTI128, DO_VECTOR_INSERT, 16),
    WITH_VEX(PSHUFD, DO_VECTOR_SHUFFLE_LANES, 4), WITH_VEX(PSHUFLW, DO_VECTOR_SHUFFLE_LANES, 2),
    WITH_VEX(SHUFPS, DO_VECTOR_SHUFFLE_PAIR, 4), WITH_VEX(SHUFPD, DO_VECTOR_SHUFFLE_PAIR, 8),
    WITH_VEX(PSHUFB, DO_VECTOR_SHUFFLE_BYTES, 1),
    WITH_VEX(PUNPCKLBW, DO_VECTOR_UNPACK_LOW, 1), WITH_VEX(PUNPCKHBW, DO_VECTOR_UNPACK_HIGH, 1),
    WITH_VEX(PUNPCKLWD, DO_VECTOR_UNPACK_LOW, 2), WITH_VEX(PUNPCKHWD, DO_VECTOR_UNPACK_HIGH, 2),
    WITH_VEX(PUNPCKLDQ, DO_VECTOR_UNPACK_LOW, 4), WITH_VEX(PUNPCKHDQ, DO_VECTOR_UNPACK_HIGH, 4),
    WITH_VEX(PUNPCKLQDQ, DO_VECTOR_UNPACK_LOW, 8), WITH_VEX(PUNPCKHQDQ, DO_VECTOR_UNPACK_HIGH, 8),
    WITH_VEX(UNPCKLPD, DO_VECTOR_UNPACK_LOW, 8), WITH_VEX(UNPCKHPD, DO_VECTOR_UNPACK_HIGH, 8),
    BITWISE(AND, DO_VECTOR_AND), BITWISE(ANDN, DO_VECTOR_AND_NOT), BITWISE(OR, DO_VECTOR_OR),
    BITWISE(XOR, DO_VECTOR_XOR),
    EACH_LANE(PADD, DO_VECTOR_ADD), EACH_LANE(PSUB, DO_VECTOR_SUBTRACT),
    EACH_LANE(PCMPEQ, DO_VECTOR_EQUAL), EACH_LANE(PCMPGT, DO_VECTOR_GREATER),
    WITH_VEX(PMINUB, DO_VECTOR_MINIMUM, 1), WITH_VEX(PMINUD, DO_VECTOR_MINIMUM, 4),
    WITH_VEX(PTEST, DO_VECTOR_TEST, 0), IS(VZEROUPPER, DO_VECTOR_ZERO_UPPER, 0),

    WITH_VEX(ADDSD, DO_DOUBLE_ADD, 8), WITH_VEX(SUBSD, DO_DOUBLE_SUBTRACT, 8),
    WITH_VEX(MULSD, DO_DOUBLE_MULTIPLY, 8), WITH_VEX(DIVSD, DO_DOUBLE_DIVIDE, 8),
    WITH_VEX(COMISD, DO_DOUBLE_COMPARE, 8), WITH_VEX(UCOMISD, DO_DOUBLE_COMPARE, 8),
    WITH_VEX(CVTSI2SD, DO_DOUBLE_FROM_INTEGER, 8), WITH_VEX(CVTTSD2SI, DO_DOUBLE_TRUNCATE, 8),
};

/* Instructions of these kinds change nothing but their operands, and go on to the next. */
static const ZydisInstructionCategory PLAIN_CATEGORIES[] = {
    ZYDIS_CATEGORY_ADOX_ADCX, ZYDIS_CATEGORY_AES, ZYDIS_CATEGORY_AVX, ZYDIS_CATEGORY_AVX2,
    ZYDIS_CATEGORY_AVX512, ZYDIS_CATEGORY_BINARY, ZYDIS_CATEGORY_BITBYTE, ZYDIS_CATEGORY_BLEND,
    ZYDIS_CATEGORY_BMI1, ZYDIS_CATEGORY_BMI2, ZYDIS_CATEGORY_BROADCAST, ZYDIS_CATEGORY_CONVERT,
    ZYDIS_CATEGORY_DATAXFER, ZYDIS_CATEGORY_FCMOV, ZYDIS_CATEGORY_KMASK, ZYDIS_CATEGORY_LOGICAL,
    ZYDIS_CATEGORY_LOGICAL_FP, ZYDIS_CATEGORY_MMX, ZYDIS_CATEGORY_PCLMULQDQ,
    ZYDIS_CATEGORY_PREFETCH, ZYDIS_CATEGORY_ROTATE, ZYDIS_CATEGORY_SEMAPHORE, ZYDIS_CATEGORY_SHA,
    ZYDIS_CATEGORY_SSE, ZYDIS_CATEGORY_STTNI, ZYDIS_CATEGORY_VAES, ZYDIS_CATEGORY_VFMA,
    ZYDIS_CATEGORY_VPCLMULQDQ, ZYDIS_CATEGORY_X87_ALU,
};
/* clang-format on */

static bool is_plain(const ZydisDecodedInstruction *insn)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
    case ZYDIS_MNEMONIC_VZEROALL:
    case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR: return false;
    default: break;
    }
    for (size_t i = 0; i < COUNT_OF(PLAIN_CATEGORIES); i++)
        if (insn->meta.category == PLAIN_CATEGORIES[i])
            return true;
    return false;
}

static Meaning meaning_of(const ZydisDecodedInstruction *insn)
{
    uint8_t condition = insn->opcode & 15;
    Meaning meaning = MEANINGS[insn->mnemonic];
    switch (insn->meta.category) {
    case ZYDIS_CATEGORY_CMOV: return (Meaning){DO_MOVE_IF, condition};
    case ZYDIS_CATEGORY_SETCC: return (Meaning){DO_SET_IF, condition};
    case ZYDIS_CATEGORY_COND_BR:
        return insn->opcode >= 0x70 && insn->opcode <= 0x8f ? (Meaning){DO_JUMP_IF, condition}
                                                            : meaning;
    case ZYDIS_CATEGORY_STRINGOP:
        /* This one shares its name with a move of a double. */
        return insn->mnemonic == ZYDIS_MNEMONIC_MOVSD ? (Meaning){DO_COPY_STRING, 4} : meaning;
    default: return meaning.kind == DO_STOP && is_plain(insn) ? (Meaning){DO_FORGET, 0} : meaning;
    }
}

static OperandPlace place_of_register(ZydisRegister name)
{
    const ZydisMachineMode mode = ZYDIS_MACHINE_MODE_LONG_64;
    uint8_t size = (uint8_t)(ZydisRegisterGetWidth(mode, name) / 8);
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(mode, name);
    bool is_high = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
    if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
        return (OperandPlace){is_high ? PLACE_HIGH_BYTE : PLACE_GPR,
                              (uint8_t)(whole - ZYDIS_REGISTER_RAX), size};
    if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
        return (OperandPlace){PLACE_VECTOR, (uint8_t)(whole - ZYDIS_REGISTER_ZMM0), size};
    if (name >= ZYDIS_REGISTER_K0 && name <= ZYDIS_REGISTER_K7)
        return (OperandPlace){PLACE_VECTOR, (uint8_t)(FIRST_MASK + name - ZYDIS_REGISTER_K0), 8};
    return (OperandPlace){PLACE_NONE, 0, 0};
}

static uint8_t address_register(ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_EIP)
        return ADDRESS_FROM_NEXT;
    return name == ZYDIS_REGISTER_NONE ? ADDRESS_NO_REGISTER : place_of_register(name).number;
}

/* False for an address that the emulator cannot form. */
static bool take_address(const ZydisDecodedOperand *operand, EmulatedInsn *operation)
{
    operation->has_address = true;
    operation->base = address_register(operand->mem.base);
    operation->index = address_register(operand->mem.index);
    operation->scale = operand->mem.scale;
    operation->displacement = (int32_t)operand->mem.disp.value;
    operation->is_thread_local =
        operand->mem.segment == ZYDIS_REGISTER_FS && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        operation->written_memory_size = (uint8_t)(operand->size / 8);
    return operand->mem.type != ZYDIS_MEMOP_TYPE_VSIB && operand->mem.segment != ZYDIS_REGISTER_GS
           && operand->size <= 512 && fits_signed(operand->mem.disp.value, 32);
}

static bool note_written_register(ZydisRegister name, EmulatedInsn *operation)
{
    OperandPlace place = place_of_register(name);
    if (place.kind == PLACE_VECTOR)
        operation->written_vectors |= UINT64_C(1) << place.number;
    else if (place.kind != PLACE_NONE)
        operation->written_gprs |= 1U << place.number;
    ZydisRegisterClass class = ZydisRegisterGetClass(name);
    return class != ZYDIS_REGCLASS_SEGMENT && class != ZYDIS_REGCLASS_CONTROL
           && class != ZYDIS_REGCLASS_DEBUG;
}

/* The memory that stack and string instructions imply is left to their own code. */
static bool take_effects(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operands,
                         EmulatedInsn *operation)
{
    enum { NO_BASE = 5 };
    const ZydisAccessedFlags *flags = insn->cpu_flags;
    /* With 32-bit addresses, Zydis takes this form to have a base if REX.B is set. */
    if (insn->address_width == 32 && !insn->raw.modrm.mod && insn->raw.sib.base == NO_BASE)
        return false;
    operation->written_flags =
        (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & STATUS_FLAGS;
    /* For some vector tests, Zydis lists only the flags that carry the result. */
    if (operation->written_flags
        && (operation->kind == DO_FORGET || operation->kind >= DO_VECTOR_MOVE))
        operation->written_flags = STATUS_FLAGS;
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY
            && (i < insn->operand_count_visible || operation->kind == DO_FORGET)
            && !take_address(operand, operation))
            return false;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER
            && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE
            && !note_written_register(operand->reg.value, operation))
            return false;
    }
    return true;
}

/* False for the forms with this prefix that are not modelled. */
static bool adapt_to_evex(const ZydisDecodedInstruction *insn, EmulatedInsn *operation)
{
    enum { IS_EQUAL = 0, IS_GREATER = 6 };
    EmulatedKind kind = operation->kind;
    if (kind == DO_VECTOR_EQUAL || kind == DO_VECTOR_GREATER) {
        operation->kind = DO_MASK_COMPARE;
        operation->immediate = kind == DO_VECTOR_EQUAL ? IS_EQUAL : IS_GREATER;
    }
    if (insn->raw.evex.b)
        return false; /* it broadcasts an operand, or has a rounding of its own */
    if (kind == DO_VECTOR_MOVE_LOW)
        return !operation->mask;
    return kind == DO_VECTOR_MOVE || kind == DO_VECTOR_BROADCAST
           || (kind >= DO_MASK_COMPARE && kind < DO_DOUBLE_ADD);
}

static bool take_operands(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operands,
                          EmulatedInsn *operation)
{
    unsigned count = 0;
    for (unsigned i = 0; i < insn->operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        OperandPlace place = {PLACE_MEMORY, 0, (uint8_t)(operand->size / 8)};
        if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            operation->immediate = operand->imm.value.s;
            place = (OperandPlace){PLACE_IMMEDIATE, 0, 8};
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            place = place_of_register(operand->reg.value);
        }
        if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK) {
            operation->mask = place.number == FIRST_MASK ? 0 : place.number;
            operation->mask_lane = (uint8_t)(operands[0].element_size / 8);
            operation->clears_masked = insn->avx.mask.mode == ZYDIS_MASK_MODE_ZEROING;
            continue;
        }
        if (place.kind == PLACE_IMMEDIATE && operation->kind >= DO_VECTOR_MOVE)
            continue;
        if (place.kind == PLACE_NONE || count == COUNT_OF(operation->operands))
            return false;
        operation->operands[count++] = place;
    }
    return insn->encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX || adapt_to_evex(insn, operation);
}

/* Gives two inputs to the forms that name one, or else the kind that they amount to. */
static void complete_inputs(const ZydisDecodedInstruction *insn, EmulatedInsn *operation)
{
    OperandPlace *operands = operation->operands;
    if (operation->kind < DO_VECTOR_MERGE_LOW || operands[2].kind != PLACE_NONE)
        return;
    bool is_store = operands[0].kind == PLACE_MEMORY;
    bool is_scalar_load = operands[1].kind == PLACE_MEMORY && insn->opcode == 0x10;
    if (operation->kind == DO_VECTOR_MERGE_LOW && (is_store || is_scalar_load)) {
        operation->kind = DO_VECTOR_MOVE_LOW;
    } else if (is_store) {
        operation->kind = DO_VECTOR_EXTRACT;
        operation->immediate = 1;
    } else {
        operands[2] = operands[1];
        operands[1] = operands[0];
    }
}

/* Far and 16-bit transfers, and strings with an unusual address. */
static bool is_exotic(const ZydisDecodedInstruction *insn, const EmulatedInsn *operation)
{
    switch (operation->kind) {
    case DO_COPY_STRING:
    case DO_FILL_STRING:
        return operation->has_short_address
               || insn->attributes & (ZYDIS_ATTRIB_HAS_SEGMENT | ZYDIS_ATTRIB_HAS_REPNE);
    case DO_PUSH:
    case DO_POP:
    case DO_LEAVE: return insn->operand_width != 64;
    default:
        return operation_ends_run(operation)
               && (insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR
                   || (insn->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !insn->raw.rex.W));
    }
}

EmulatedInsn operation_decode(Bytes code)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &insn, operands)))
        return (EmulatedInsn){.kind = DO_STOP};

    Meaning meaning = meaning_of(&insn);
    EmulatedInsn operation = {.kind = meaning.kind,
                              .variant = meaning.variant,
                              .length = insn.length,
                              .has_short_address = insn.address_width != 64,
                              .is_repeated = (insn.attributes & ZYDIS_ATTRIB_HAS_REP) != 0,
                              .clears_upper = insn.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY};
    if (operation.kind == DO_STOP || operation.kind == DO_NOTHING)
        return operation;
    if (!take_effects(&insn, operands, &operation) || is_exotic(&insn, &operation))
        operation.kind = DO_STOP;
    else if (operation.kind != DO_FORGET && !take_operands(&insn, operands, &operation))
        operation.kind = is_plain(&insn) ? DO_FORGET : DO_STOP;
    complete_inputs(&insn, &operation);
    return operation;
}
