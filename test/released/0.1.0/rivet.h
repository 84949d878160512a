/* The declarations of include/rivet in version 0.1.0. Never edit them. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    RIVET_EVENT_STEP,
    RIVET_EVENT_WARNING,
} RivetEvent;

typedef struct {
    size_t size;
    void (*listener)(void *listener_data, RivetEvent event, const char *text);
    void *listener_data;
    unsigned threads;
    bool measure_steps;
} RivetSettings;

typedef struct {
    const char *const *items;
    size_t count;
} RivetStrings;

typedef struct RivetResult RivetResult;
const char *rivet_result_error(const RivetResult *result);
const char *rivet_result_summary(const RivetResult *result);
const char *rivet_result_json(const RivetResult *result);
const char *rivet_result_times(const RivetResult *result);
void rivet_result_free(RivetResult *result);
const char *rivet_version(void);

typedef enum {
    RIVET_ORDER_BEST,
    RIVET_ORDER_ORIGINAL,
    RIVET_ORDER_REVERSE,
    RIVET_ORDER_RANDOM,
} RivetOrder;

typedef enum {
    RIVET_SPLIT_COLD,
    RIVET_SPLIT_NONE,
    RIVET_SPLIT_ALL,
    RIVET_SPLIT_RANDOM,
} RivetSplit;

typedef struct {
    size_t size;
    const char *input;
    const char *output;
    RivetStrings profiles;
    double min_match;
    RivetStrings skip_functions;
    RivetStrings only_functions;
    RivetStrings passes;
    const char *debug_file;
    uint64_t seed;
    RivetOrder block_order;
    RivetOrder function_order;
    RivetSplit split;
    bool without_profile;
    bool huge_pages;
    bool skip_debug_info;
    bool verify;
    bool bolt_marker;
} RivetOptimizeOptions;

RivetResult *rivet_optimize(const RivetOptimizeOptions *options, const RivetSettings *settings);

typedef struct {
    size_t size;
    const char *input;
    const char *output;
    const char *profile_path;
    RivetStrings skip_functions;
    RivetStrings only_functions;
    bool literal_path;
    bool append_pid;
    bool atomic;
    bool skip_debug_info;
    bool bolt_marker;
} RivetInstrumentOptions;

RivetResult *rivet_instrument(const RivetInstrumentOptions *options, const RivetSettings *settings);

typedef enum {
    RIVET_FORMAT_DEFAULT,
    RIVET_FORMAT_FDATA,
    RIVET_FORMAT_RIVET,
    RIVET_FORMAT_YAML,
} RivetProfileFormat;

typedef struct {
    size_t size;
    const char *input;
    const char *output;
    RivetStrings profiles;
    double min_match;
    const char *yaml_output;
    const char *recorded_binary;
    RivetProfileFormat format;
    uint32_t pid;
    bool ignore_build_id;
    bool ignore_branches;
} RivetConvertOptions;

RivetResult *rivet_convert(const RivetConvertOptions *options, const RivetSettings *settings);

typedef struct {
    size_t size;
    const char *output;
    RivetStrings profiles;
    const double *weights;
    RivetStrings subtract;
    RivetProfileFormat format;
} RivetMergeOptions;

RivetResult *rivet_merge(const RivetMergeOptions *options, const RivetSettings *settings);

typedef struct {
    size_t size;
    const char *input;
    RivetStrings profiles;
    const char *function;
    const char *html;
    unsigned top;
    bool dot;
} RivetReportOptions;

RivetResult *rivet_report(const RivetReportOptions *options, const RivetSettings *settings);

typedef struct {
    size_t size;
    const char *input;
} RivetCheckOptions;

RivetResult *rivet_check(const RivetCheckOptions *options, const RivetSettings *settings);

typedef struct {
    size_t size;
    const char *input;
    const char *output;
} RivetVerifyOptions;

RivetResult *rivet_verify(const RivetVerifyOptions *options, const RivetSettings *settings);

typedef enum {
    RIVET_PROFILER_BEST,
    RIVET_PROFILER_INSTRUMENT,
    RIVET_PROFILER_SAMPLE,
} RivetProfiler;

typedef struct {
    size_t size;
    const RivetOptimizeOptions *optimize;
    RivetStrings command;
    const char *save_profile;
    RivetProfiler profiler;
    bool atomic;
    bool stdout_to_stderr;
} RivetAutoOptions;

RivetResult *rivet_auto(const RivetAutoOptions *options, const RivetSettings *settings);
