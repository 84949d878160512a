#include "bolt_options.h"

#define SETS(member) OBEYED, .offset = offsetof(BoltOptions, member)

static const LlvmOption OPTIONS[] = {
    {"o", TAKES_TEXT, SETS(output)},
    {"data b", TAKES_TEXT, SETS(data)},
    {"skip-funcs", TAKES_LIST, SETS(skipped.patterns)},
    {"skip-funcs-file", TAKES_TEXT, SETS(skipped.pattern_file)},
    {"funcs", TAKES_LIST, SETS(only.patterns)},
    {"funcs-file", TAKES_TEXT, SETS(only.pattern_file)},
    {"funcs-no-regex", TAKES_LIST, SETS(only.names)},
    {"funcs-file-no-regex", TAKES_TEXT, SETS(only.name_file)},
    {"reorder-blocks", TAKES_TEXT, SETS(reorder_blocks),
     ONE_OF("none", "reverse", "normal", "branch-predictor", "cache", "cache+", "ext-tsp",
            "cluster-shuffle")},
    {"reorder-functions", TAKES_TEXT, SETS(reorder_functions),
     ONE_OF("none", "exec-count", "hfsort", "hfsort+", "cdsort", "pettis-hansen", "random",
            "user")},
    {"split-functions", TAKES_OPTIONAL, SETS(split_functions),
     ONE_OF("0", "1", "2", "3", "true", "True", "TRUE", "false", "False", "FALSE")},
    {"split-strategy", TAKES_TEXT, SETS(split_strategy),
     ONE_OF("profile2", "cdsplit", "random2", "randomN", "all")},
    {"bolt-seed", TAKES_NUMBER, SETS(seed)},
    {"stale-threshold", TAKES_NUMBER, SETS(stale_threshold)},
    {"rivet-passes", TAKES_LIST, SETS(passes)},
    {"rivet-move-addresses", TAKES_BOOL, SETS(move_addresses)},
    {"rivet-no-verify no-verify", TAKES_BOOL, SETS(no_verify)},
    {"function-order", TAKES_TEXT, SETS(function_order)},
    {"generate-function-order", TAKES_TEXT, SETS(generated_order)},
    {"generate-link-sections", TAKES_TEXT, SETS(generated_sections)},
    {"plt", TAKES_TEXT, SETS(plt), ONE_OF("none", "hot", "all")},
    {"hugify", TAKES_BOOL, SETS(hugify)},
    {"update-debug-sections", TAKES_BOOL, SETS(update_debug_sections)},
    {"instrument", TAKES_BOOL, SETS(instrument)},
    {"instrumentation-file", TAKES_TEXT, SETS(instrumentation_file)},
    {"instrumentation-file-append-pid", TAKES_BOOL, SETS(append_pid)},
    {"aggregate-only", TAKES_BOOL, SETS(aggregate_only)},
    {"p perfdata", TAKES_TEXT, SETS(perf_data)},
    {"w", TAKES_TEXT, SETS(yaml_output)},
    {"profile-format", TAKES_TEXT, SETS(profile_format), ONE_OF("fdata", "yaml")},
    {"ba basic-events nl", TAKES_BOOL, SETS(basic_events)},
    {"pid", TAKES_NUMBER, SETS(pid)},
    {"ignore-build-id", TAKES_BOOL, SETS(ignore_build_id)},
    {"thread-count", TAKES_NUMBER, SETS(thread_count)},
    {"no-threads", TAKES_BOOL, SETS(no_threads)},
    {"time-rewrite time-opts time-build time-aggr", TAKES_BOOL, SETS(time)},

    {"split-all-cold split-eh reorder-functions-use-hot-size lite relocs no-huge-pages enable-bat "
     "infer-stale-profile pa instrumentation-no-counters-clear "
     "instrumentation-wait-forks",
     TAKES_BOOL, .treatment = IMPLIED},
    /* The summary always compares before and after. */
    {"dyno-stats dyno-stats-all print-cache-metrics", TAKES_BOOL, .treatment = IMPLIED},
    {"instrumentation-binpath", TAKES_TEXT, .treatment = IMPLIED},
    {"jump-tables", TAKES_TEXT, IMPLIED, ONE_OF("none", "basic", "move", "split", "aggressive")},

    {"icf", TAKES_OPTIONAL, IGNORED, ONE_OF("all", "1", "safe", "none", "0"),
     .advice = "-rivet-passes=fold-copies"},
    {"inline-all inline-ap inline-small-functions", TAKES_BOOL, .treatment = IMPLIED},
    {"indirect-call-promotion icp", TAKES_TEXT, IGNORED,
     ONE_OF("none", "calls", "jump-tables", "all")},
    {"frame-opt", TAKES_TEXT, IGNORED, ONE_OF("none", "hot", "all")},
    /* These are hidden even from --help-hidden. */
    {"aarch64-relaxation alt-inst-has-padlen always-convert-to-ranges auth-traps-on-failure "
     "cmov-conversion "
     "cmov-conversion-convert-rbp-stack-mem-operand cmov-conversion-convert-stack-mem-operand "
     "debug-skeleton-cu "
     "dot-tooltip-code dump-alt-instructions dump-data dump-linux-exceptions dump-orc "
     "dump-para-sites dump-pci-fixups "
     "dump-smp-locks dump-static-calls dump-static-keys experimental-shrink-wrapping "
     "fail-on-invalid-padding "
     "ignore-lto-suffix ignore-unchanged "
     "long-jump-labels loop-inversion-opt mark-funcs print-instruction-comments print-mappings "
     "skip-non-simple "
     "stale-matching-even-flow-distribution stale-matching-join-islands "
     "stale-matching-rebalance-unknown "
     "stale-matching-with-pseudo-probes tail-duplication-const-copy-propagation three-way-branch",
     TAKES_BOOL, .treatment = IGNORED},
    {"alt-inst-feature-size call-power call-scale cdsort-cache-entries cdsort-cache-size "
     "cdsort-distance-power "
     "cdsort-frequency-scale cdsort-max-chain-size cmov-conversion-bias-threshold "
     "cmov-conversion-misprediction-threshold "
     "ext-tsp-backward-distance ext-tsp-backward-weight-cond ext-tsp-backward-weight-uncond "
     "ext-tsp-chain-split-threshold "
     "ext-tsp-fallthrough-weight-cond ext-tsp-fallthrough-weight-uncond ext-tsp-forward-distance "
     "ext-tsp-forward-weight-cond "
     "ext-tsp-forward-weight-uncond ext-tsp-max-chain-size ext-tsp-max-merge-density-ratio "
     "funcs-file-fop funcs-fop jump-power "
     "profile-density-cutoff-hot profile-density-threshold r11-availability "
     "stale-matching-cost-block-dec "
     "stale-matching-cost-block-inc stale-matching-cost-block-unknown-inc "
     "stale-matching-cost-jump-dec "
     "stale-matching-cost-jump-inc stale-matching-cost-jump-unknown-ft-inc "
     "stale-matching-cost-jump-unknown-inc stoke-out "
     "tail-duplication-cache-backward-weight tail-duplication-max-cache-distance "
     "tail-duplication-maximum-duplication "
     "tail-duplication-minimum-duplication tail-duplication-minimum-offset",
     TAKES_TEXT, .treatment = IGNORED},
    {"peepholes", TAKES_TEXT, IGNORED,
     ONE_OF("none", "double-jumps", "tailcall-traps", "useless-branches", "all")},
    {"align-blocks-min-size align-blocks-threshold align-functions align-functions-max-bytes "
     "align-text block-alignment cold-threshold cu-processing-batch-size debug-thread-count "
     "dyno-stats-scale execution-count-threshold icp-calls-remaining-percent-threshold "
     "icp-calls-topn icp-calls-total-percent-threshold icp-jt-remaining-percent-threshold "
     "icp-jt-topn icp-jt-total-percent-threshold icp-mp-threshold icp-top-callsites icp-topn "
     "indirect-call-promotion-calls-topn indirect-call-promotion-jump-tables-topn "
     "indirect-call-promotion-mispredict-threshold indirect-call-promotion-topn inline-limit "
     "inline-max-iters inline-small-functions-bytes instrumentation-max-size "
     "instrumentation-sleep-time lite-threshold-count lite-threshold-pct max-data-relocations "
     "max-samples name-similarity-function-matching-threshold "
     "percentile-for-profile-quality-check print-dyno-opcode-stats print-function-statistics "
     "reorder-data-max-bytes reorder-data-max-symbols report-bad-layout shrink-wrapping-threshold "
     "split-align-threshold split-threshold stale-matching-max-func-size "
     "stale-matching-min-matched-block tasks-per-thread top-called-limit "
     "top-functions-for-profile-quality-check tsp-threshold v",
     TAKES_NUMBER, .treatment = IGNORED},
    {"align-macro-fusion bolt-id comp-dir-override dwarf-output-path force-inline "
     "hot-text-move-sections icp-funcs memcpy1-spec print-only print-only-file "
     "print-pseudo-probes print-sorted-by print-sorted-by-order reorder-data reorder-data-algo "
     "reorder-skip-symbols reorder-symbols runtime-hugify-lib runtime-instrumentation-lib "
     "runtime-lib-init-hook sctc-mode skip-inline tail-duplication",
     TAKES_TEXT, .treatment = IGNORED},
    {"align-blocks allow-stripped assume-abi bolt-info cg-from-perf-data "
     "cg-ignore-recursive-calls cg-use-split-hot-size check-encoding clone-constant-island "
     "compact-code-model conservative-instrumentation create-debug-names-section "
     "elim-link-veneers eliminate-unreachable equalize-bb-counts filter-mem-profile "
     "fix-block-counts fix-func-counts force-data-relocations force-patch frame-opt-rm-stores "
     "group-stubs hot-data hot-functions-at-end hot-text icp-eliminate-loads icp-inline "
     "icp-jt-targets icp-jump-tables-targets icp-old-code-sequence icp-use-mp "
     "ignore-interrupt-lbr impute-trace-fall-through indirect-call-promotion-use-mispredicts "
     "infer-fall-throughs inline-memcpy "
     "instrument-calls instrument-hot-only iterative-guess jt-footprint-optimize-for-icache "
     "jt-footprint-reduction keep-aranges keep-nops keep-tmp match-profile-with-function-hash "
     "match-with-call-graph min-branch-clusters no-inline no-lse-atomics no-scan "
     "parse-mem-profile preserve-blocks-alignment print-adr-ldr-relaxation "
     "print-after-branch-fixup print-after-jt-footprint-reduction print-after-lowering "
     "print-aliases print-all print-all-options print-cfg print-clusters print-debug-info "
     "print-disasm print-dyno-stats-only print-estimate-edge-counts print-exceptions "
     "print-finalized print-fix-relaxations print-fix-riscv-calls print-fop print-globals "
     "print-icf print-icp print-inline print-jump-tables print-large-functions print-longjmp "
     "print-loops print-mem-data print-normalized print-optimize-bodyless print-options print-orc "
     "print-output-address-range print-peepholes print-plt print-pointer-auth-cfi-analyzer "
     "print-pointer-auth-cfi-fixup print-profile print-profile-stats print-regreassign "
     "print-relocations print-reordered print-reordered-data print-reordered-functions "
     "print-retpoline-insertion print-sctc print-sdt print-sections print-simplify-rodata-loads "
     "print-split print-stoke print-uce print-unknown print-veneer-elimination "
     "profile-ignore-hash profile-use-dfs profile-write-pseudo-probes reg-reassign "
     "reorder-data-inplace report-stale sequential-disassembly shorten-instructions show-density "
     "simplify-conditional-tail-calls simplify-rodata-loads strict strip-rep-ret terminal-trap "
     "terminal-x86-hlt use-aggr-reg-reassign use-compact-aligner use-edge-counts use-gnu-stack "
     "use-old-text verify-cfg x86-align-branch-boundary-hot-only x86-strip-redundant-address-size",
     TAKES_BOOL, .treatment = IGNORED},

    {"insert-retpolines retpoline-lfence", TAKES_BOOL, REFUSED,
     .advice = "have the compiler insert them"},
    {"remove-symtab", TAKES_BOOL, REFUSED, .advice = "run strip on the output"},
    {"trap-old-code", TAKES_BOOL, REFUSED, .advice = "the old code still runs: leave it out"},
    {"dump-dot-all", TAKES_BOOL, REFUSED, .advice = "use `rivet report --function NAME --dot`"},
    {"dump-dot-func", TAKES_TEXT, REFUSED, .advice = "use `rivet report --function NAME --dot`"},
    {"log-file", TAKES_TEXT, REFUSED, .advice = "redirect the output instead"},
    {"trap-avx512 stoke update-branch-protection spe", TAKES_BOOL, .treatment = REFUSED},
    {"asm-dump", TAKES_OPTIONAL, .treatment = REFUSED},
    {"break-funcs custom-allocation-vma data2 dump-cg dwp "
     "itrace max-funcs pad-funcs pad-funcs-before perf-script-events",
     TAKES_TEXT, .treatment = REFUSED},
    {0},
};

BoltOptions parse_bolt_options(const char *tool_name, const char *usage, char **arguments)
{
    BoltOptions options = {.stale_threshold = 100, .update_debug_sections = true};
    LlvmTool tool = {tool_name, usage, OPTIONS};
    RivetStrings operands = parse_llvm_options(&tool, arguments, &options);
    if (!operands.count)
        fail(STATUS_FAILED, "no input binary\nusage: %s", usage);
    if (operands.count > 2)
        fail(STATUS_FAILED, "unexpected argument '%s'\nusage: %s", operands.items[2], usage);
    /* BOLT silently drops a second operand, so scripts with `-icf all` in them are in use. */
    if (operands.count == 2)
        say("warning", format_text("the argument '%s' is ignored, as it is by BOLT\n"
                                   "if it is an option's value, join the two with =",
                                   operands.items[1]));
    if (!options.output && !options.yaml_output)
        fail(STATUS_FAILED, "-o is missing\nusage: %s", usage);
    options.input = operands.items[0];
    return options;
}
