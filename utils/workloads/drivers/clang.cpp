// The whole of clang behind a small main(). Takes the options of clang++ and one
// source file, and writes the object to standard output.
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/Utils.h>
#include <clang/FrontendTool/Utils.h>
#include <llvm/Passes/PassPlugin.h>
#include <llvm/Support/TargetSelect.h>

// Debian's archives refer to Polly, which is packaged separately.
llvm::PassPluginLibraryInfo getPollyPluginInfo()
{
    return {LLVM_PLUGIN_API_VERSION, "none", "0", [](llvm::PassBuilder &) {}};
}

int main(int argc, char **argv)
{
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();

    // Fixed paths, so that headers are found wherever this file is copied.
    std::vector<const char *> args = {LLVM_ROOT "/bin/clang++", "-resource-dir",
                                      LLVM_ROOT "/lib/clang/19"};
    args.insert(args.end(), argv + 1, argv + argc);
    std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(args);
    if (!invocation)
        return 2;
    invocation->getFrontendOpts().ProgramAction = clang::frontend::EmitObj;
    invocation->getFrontendOpts().OutputFile = "-";

    clang::CompilerInstance compiler;
    compiler.setInvocation(invocation);
    compiler.createDiagnostics();
    return clang::ExecuteCompilerInvocation(&compiler) ? 0 : 1;
}
