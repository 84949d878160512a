#include "emit/huge_pages.h"

bool huge_pages_can_start(const Image *image, Job *job)
{
    if (image_is_program(image) || image_dynamic_entry(image, DT_INIT))
        return true;
    job_warn(job,
             "%s has no DT_INIT, so its code stays on small pages\n"
             "link it with the compiler's start files, or with -Wl,-init",
             image->path);
    return false;
}

void huge_pages_connect(const Runtime *runtime, const Code *code, Output *output)
{
    const Image *image = output->image;
    uint64_t start = runtime_symbol(runtime, "start");
    uint64_t next = output->entry;
    if (image_is_program(image))
        output->entry = start;
    else
        next = output_replace_dynamic(output, image_dynamic_entry(image, DT_INIT), start);
    HugePagesConfig *config = (HugePagesConfig *)runtime->config;
    config->next = (int64_t)(next - runtime->address);
    config->end = (int64_t)(code->address + code->bytes.size - runtime->address);
}
