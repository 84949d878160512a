/* The code that --huge-pages runs first. It is trusted to be right, if it is rivet's own. */
#include "runtime/huge_pages/config.h"
#include "verify/proof.h"
#include "verify/shared.h"

/* What a field of the configuration leads to. */
static uint64_t configured(const Proof *proof, uint64_t config, size_t offset)
{
    return config + proof_read(proof->output, config + offset, sizeof(int64_t));
}

/* The copies of prepared pages are writable, and not executable. */
static bool is_plain_data(const Image *image, Range range)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_W)
            && segment->p_vaddr <= range.start && range.start < range.end
            && range.end <= segment->p_vaddr + segment->p_filesz)
            return true;
    }
    return false;
}

/* With a wrong one, the code would silently stay on small pages. */
static void check_checksum(const Proof *proof, uint64_t config)
{
    Bytes code = image_bytes_from(proof->output, config);
    uint64_t size = configured(proof, config, offsetof(HugePagesConfig, end)) - config;
    CodeChecksum checksum = {0};
    for (size_t at = sizeof(HugePagesConfig); at + 8 <= MIN(size, code.size); at += 8)
        code_checksum_add(&checksum, load_le(code.data + at, 8));
    if (code_checksum_value(checksum)
        != proof_read(proof->output, config + offsetof(HugePagesConfig, checksum), 8))
        differs(proof_own_checker(proof), config,
                "the start-up code has the wrong checksum for the new code");
}

bool verify_start_up(Proof *proof, Job *job)
{
    StartUpCode known;
    if (!known_start_up_code(proof->output, &known, job))
        return false;
    const Section *section = known.section;
    const Section *code = known.copies;
    if (!section)
        return true;
    const size_t skipped = sizeof(HugePagesConfig);
    uint64_t address = section->header->sh_addr;
    bool has_same_code = section->bytes.size == known.expected.size
                         && memcmp(section->bytes.data + skipped, known.expected.data + skipped,
                                   known.expected.size - skipped)
                                == 0;
    uint64_t end = configured(proof, address, offsetof(HugePagesConfig, end));
    if (!has_same_code || (code && end != section_range(code).end)) {
        differs(proof_own_checker(proof), address,
                "this is not the start-up code that this version of rivet writes");
        return true;
    }
    if (code)
        check_checksum(proof, address);
    proof->start_up = known.start;
    proof->after_start_up = configured(proof, address, offsetof(HugePagesConfig, next));
    if (!proof_adds_symbol(proof))
        return true;
    proof->resolver = known.prepare_data;
    if (configured(proof, address, offsetof(HugePagesConfig, load_base))
        || !is_plain_data(proof->input,
                          (Range){configured(proof, address, offsetof(HugePagesConfig, data_start)),
                                  configured(proof, address, offsetof(HugePagesConfig, data_end))}))
        differs(proof_own_checker(proof), address,
                "the start-up code has the wrong place for the file or its data");
    return true;
}
