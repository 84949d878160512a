#include "llvm/mc.h"

#include "support/architectures.h"
#include "llvm/bad_alloc.h"

#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCDisassembler/MCSymbolizer.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>

#include <mutex>

namespace
{

// The disassembler offers each address-like operand to a symbolizer, with its place in the bytes.
// A memory displacement comes before an immediate, so the earliest field is the one wanted.
class FieldRecorder : public llvm::MCSymbolizer
{
  public:
    explicit FieldRecorder(llvm::MCContext &context) : MCSymbolizer(context, nullptr)
    {
    }

    bool tryAddingSymbolicOperand(llvm::MCInst & /*insn*/, llvm::raw_ostream & /*comments*/,
                                  int64_t /*value*/, uint64_t /*address*/, bool /*is_branch*/,
                                  uint64_t field_offset, uint64_t field_size,
                                  uint64_t /*insn_size*/) override
    {
        if (field_size != 0 && (size == 0 || field_offset < offset)) {
            offset = static_cast<uint8_t>(field_offset);
            size = static_cast<uint8_t>(field_size);
        }
        return false;
    }

    void tryAddingPcLoadReferenceComment(llvm::raw_ostream & /*comments*/, int64_t /*value*/,
                                         uint64_t /*address*/) override
    {
    }

    uint8_t offset = 0, size = 0;
};

#define REGISTER_TARGET(name, elf_name, llvm_name) \
    LLVMInitialize##llvm_name##TargetInfo();       \
    LLVMInitialize##llvm_name##TargetMC();         \
    LLVMInitialize##llvm_name##Disassembler();

void register_targets()
{
    EACH_ARCHITECTURE(REGISTER_TARGET);
}

uint16_t properties_of(const llvm::MCInstrDesc &description)
{
    bool is_pc_relative =
        llvm::any_of(description.operands(), [](const llvm::MCOperandInfo &operand) {
            return operand.OperandType == llvm::MCOI::OPERAND_PCREL;
        });
    return (is_pc_relative ? MC_PC_RELATIVE : 0) | (description.isCall() ? MC_CALL : 0)
           | (description.isReturn() ? MC_RETURN : 0) | (description.isBranch() ? MC_BRANCH : 0)
           | (description.isConditionalBranch() ? MC_CONDITIONAL : 0)
           | (description.isIndirectBranch() ? MC_INDIRECT : 0)
           | (description.mayLoad() ? MC_LOADS : 0) | (description.mayStore() ? MC_STORES : 0)
           | (description.hasUnmodeledSideEffects() ? MC_SIDE_EFFECTS : 0);
}

} // namespace

struct McDecoder {
    llvm::MCTargetOptions options;
    std::unique_ptr<llvm::MCRegisterInfo> registers;
    std::unique_ptr<llvm::MCAsmInfo> assembly;
    std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
    std::unique_ptr<llvm::MCInstrInfo> instructions;
    std::unique_ptr<llvm::MCContext> context;
    std::unique_ptr<llvm::MCDisassembler> disassembler;
    std::unique_ptr<llvm::MCInstPrinter> printer;
    FieldRecorder *fields = nullptr; // owned by the disassembler
    llvm::raw_null_ostream comments;
    llvm::MCInst insn;

    // The size of the instruction now in `insn`, or 0.
    size_t decode(const uint8_t *bytes, size_t size, uint64_t address)
    {
        uint64_t length = 0;
        insn.clear();
        // Even after a failure, the AArch64 disassembler inserts the operands that the opcode
        // implies.
        insn.setOpcode(0);
        fields->offset = fields->size = 0;
        auto status = disassembler->getInstruction(insn, length, {bytes, size}, address, comments);
        return status == llvm::MCDisassembler::Fail || length > size ? 0 : length;
    }
};

static McDecoder *create_decoder(const char *triple_name, const char *features)
{
    // LLVM's registry of targets is process-wide, and is filled once.
    static std::once_flag registered;
    std::call_once(registered, register_targets);

    // Since LLVM 22, targets take a parsed triple.
    const std::conditional_t<LLVM_VERSION_MAJOR >= 22, llvm::Triple, std::string> triple(
        triple_name);
    std::string error;
    const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
    if (target == nullptr)
        return nullptr;
    auto decoder = std::make_unique<McDecoder>();
    decoder->registers.reset(target->createMCRegInfo(triple));
    decoder->assembly.reset(target->createMCAsmInfo(*decoder->registers, triple, decoder->options));
    decoder->subtarget.reset(target->createMCSubtargetInfo(triple, "", features));
    decoder->instructions.reset(target->createMCInstrInfo());
    decoder->context =
        std::make_unique<llvm::MCContext>(llvm::Triple(triple), decoder->assembly.get(),
                                          decoder->registers.get(), decoder->subtarget.get());
    decoder->disassembler.reset(
        target->createMCDisassembler(*decoder->subtarget, *decoder->context));
    auto fields = std::make_unique<FieldRecorder>(*decoder->context);
    decoder->fields = fields.get();
    decoder->disassembler->setSymbolizer(std::move(fields));
    decoder->printer.reset(target->createMCInstPrinter(
        llvm::Triple(triple), 0, *decoder->assembly, *decoder->instructions, *decoder->registers));
    decoder->printer->setPrintBranchImmAsAddress(true);
    decoder->printer->setPrintImmHex(true);
    return decoder.release();
}

McDecoder *mc_create(const char *triple, const char *features)
{
    return catch_bad_alloc([&] { return create_decoder(triple, features); });
}

void mc_destroy(McDecoder *decoder)
{
    delete decoder;
}

bool mc_decode(McDecoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
               McInsn *insn)
{
    insn->size = static_cast<uint8_t>(
        catch_bad_alloc([&] { return decoder->decode(bytes, size, address); }));
    if (insn->size == 0)
        return false;
    const llvm::MCInstrDesc &description = decoder->instructions->get(decoder->insn.getOpcode());
    insn->opcode = decoder->insn.getOpcode();
    insn->properties = properties_of(description);
    insn->def_count = static_cast<uint8_t>(description.getNumDefs());
    insn->implicit_uses = description.implicit_uses().data();
    insn->implicit_use_count = static_cast<uint8_t>(description.implicit_uses().size());
    insn->implicit_defs = description.implicit_defs().data();
    insn->implicit_def_count = static_cast<uint8_t>(description.implicit_defs().size());
    insn->displacement_offset = decoder->fields->offset;
    insn->displacement_size = decoder->fields->size;
    insn->operand_count =
        static_cast<uint8_t>(std::min<unsigned>(decoder->insn.getNumOperands(), MC_MAX_OPERANDS));
    insn->register_operands = 0;
    for (unsigned i = 0; i < insn->operand_count; i++) {
        const llvm::MCOperand &operand = decoder->insn.getOperand(i);
        if (operand.isReg()) {
            insn->register_operands |= 1U << i;
            insn->operands[i] = llvm::MCRegister(operand.getReg()).id();
        } else {
            insn->operands[i] = operand.isImm() ? operand.getImm() : 0;
        }
    }
    return true;
}

static size_t print(McDecoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    char *text, size_t capacity)
{
    size_t length = decoder->decode(bytes, size, address);
    std::string printed;
    llvm::raw_string_ostream stream(printed);
    // x86 branches count from their end, and the printer wants the address that they count from.
    bool counts_from_end = decoder->subtarget->getTargetTriple().isX86();
    if (length != 0)
        decoder->printer->printInst(&decoder->insn, address + (counts_from_end ? length : 0), "",
                                    *decoder->subtarget, stream);
    std::replace(printed.begin(), printed.end(), '\t', ' ');
    (void)snprintf(text, capacity, "%s", llvm::StringRef(printed).trim().str().c_str());
    return length;
}

size_t mc_print(McDecoder *decoder, const uint8_t *bytes, size_t size, uint64_t address, char *text,
                size_t capacity)
{
    return catch_bad_alloc([&] { return print(decoder, bytes, size, address, text, capacity); });
}

const char *mc_opcode_name(const McDecoder *decoder, uint32_t opcode)
{
    return decoder->instructions->getName(opcode).data();
}

const char *mc_register_name(const McDecoder *decoder, uint32_t number)
{
    return decoder->registers->getName(number);
}

uint32_t mc_register_count(const McDecoder *decoder)
{
    return decoder->registers->getNumRegs();
}

bool mc_registers_overlap(const McDecoder *decoder, uint32_t first, uint32_t second)
{
    return first != 0 && second != 0 && decoder->registers->regsOverlap(first, second);
}
