#include "harness/harness.h"

static void replay(Job *job, const char *script)
{
    run(job, "bash -x \"$SOURCE\"/test/tools/pipelines/%s", script);
}

TEST(cpython_pipeline_runs_unchanged)
{
    replay(job, "cpython.sh");
}

TEST(python_build_standalone_pipeline_runs_unchanged)
{
    replay(job, "cpython.sh standalone");
}

TEST(rust_pipeline_runs_unchanged)
{
    replay(job, "rust.sh");
}

TEST(julia_pipeline_runs_unchanged)
{
    replay(job, "julia.sh");
}

TEST(clang_pipeline_runs_unchanged)
{
    replay(job, "clang.sh");
}

TEST(clang_pipeline_with_perf_runs_unchanged)
{
    if (shell(job, "perf record --no-buildid-cache -e cpu-clock:u -o probe.data true").status)
        skip_test();
    replay(job, "clang.sh perf");
}

RUN_CASES(CASE(cpython_pipeline_runs_unchanged),
          CASE(python_build_standalone_pipeline_runs_unchanged), CASE(rust_pipeline_runs_unchanged),
          CASE(julia_pipeline_runs_unchanged), CASE(clang_pipeline_runs_unchanged),
          CASE(clang_pipeline_with_perf_runs_unchanged))
