#include "rivet/verify.h"

#include "verify/verify.h"

static bool verify(Job *job, const void *given)
{
    RivetVerifyOptions options;
    if (!job_read_options(job, given, &options, sizeof options))
        return false;
    if (!options.input || !options.output)
        return job_fail(job, "verifying takes two files\nset both `input` and `output`");
    return verify_rewrite(&(VerifyRequest){options.input, options.output, options.output,
                                           .checks_lines = options.debug_info},
                          job);
}

RivetResult *rivet_verify(const RivetVerifyOptions *options, const RivetSettings *settings)
{
    return job_run(settings, verify, options);
}
