/* The code that --huge-pages runs first. It is trusted to be right, if it is rivet's own. */
#include "emit/huge_pages.h"
#include "verify/proof.h"

bool verify_start_up(Proof *proof, Job *job)
{
    const Section *section = image_section_named(proof->output, RUNTIME_SECTION);
    const Section *code = image_section_named(proof->output, NEW_CODE_SECTION);
    Runtime runtime;
    if (!section)
        return true;
    if (!runtime_open(proof->machine->number, RUNTIME_HUGE_PAGES, &runtime, job))
        return false;
    const Section *known = image_section_named(&runtime.image, ".text");
    const size_t skipped = sizeof(HugePagesConfig);
    uint64_t address = section->header->sh_addr;
    uint64_t end = address + proof_read(proof->output, address + offsetof(HugePagesConfig, end), 8);
    if (section->bytes.size != known->bytes.size || (code && end != section_range(code).end)
        || memcmp(section->bytes.data + skipped, known->bytes.data + skipped,
                  known->bytes.size - skipped)
               != 0) {
        differs(proof_own_checker(proof), address,
                "this is not the start-up code that this version of rivet writes");
        return true;
    }
    proof->start_up = address + runtime_symbol(&runtime, "start") - known->header->sh_addr;
    proof->after_start_up =
        address + proof_read(proof->output, address + offsetof(HugePagesConfig, next), 8);
    return true;
}
