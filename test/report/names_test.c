#include "harness/harness.h"
#include "report/names.h"

TEST(cxx_and_rust_names_are_demangled)
{
    static const char *const pairs[][2] = {
        {"main", "main"},
        {"_Zbad", "_Zbad"},
        {"_ZN4shop5priceEPKc", "shop::price(char const*)"},
        {"_Z3sumIJicEEvDpT_.cold", "void sum<int, char>(int, char) (.cold)"},
        {"_RNvMsr_NtCs3ssYzQotkvD_3std4pathNtB5_7PathBuf3new", "<std::path::PathBuf>::new"},
        {"_ZN3std2rt10lang_start28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
         "std::rt::lang_start::{{closure}}"},
        {"_ZN42_$LT$$RF$T$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE",
         "<&T as core::fmt::Debug>::fmt"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_string_equal(readable_name(job->arena, pairs[i][0]), pairs[i][1]);
}

/* Each parameter is a pair of the one before. */
static const char *doubling_cxx_name(Job *job, int doublings)
{
    Buffer name = {.arena = job->arena};
    buffer_puts(&name, "_Z1f1PIiiE");
    for (int i = 0; i < doublings; i++) {
        char digit = (char)(i < 10 ? '0' + i : 'A' + i - 10);
        buffer_printf(&name, "S_IS%c_S%c_E", digit, digit);
    }
    return buffer_text(&name);
}

/* Each generic argument is a tuple of two references to the one before. */
static const char *doubling_rust_name(Job *job, int doublings)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    Buffer name = {.arena = job->arena};
    buffer_puts(&name, "_RIC1fTuuE");
    for (size_t previous = strlen("IC1f"); doublings--;) {
        char high = digits[(previous - 1) / 62], low = digits[(previous - 1) % 62];
        previous = name.size - strlen("_R");
        buffer_printf(&name, "TB%c%c_B%c%c_E", high, low, high, low);
    }
    buffer_puts(&name, "E");
    return buffer_text(&name);
}

TEST(name_that_would_fill_the_memory_stays_mangled)
{
    assert_string_equal(readable_name(job->arena, doubling_cxx_name(job, 1)),
                        "f(P<int, int>, P<P<int, int>, P<int, int>>)");
    assert_int_equal(strlen(readable_name(job->arena, doubling_cxx_name(job, 10))), 1000);
    assert_string_equal(readable_name(job->arena, doubling_cxx_name(job, 36)),
                        doubling_cxx_name(job, 36));
    assert_string_equal(readable_name(job->arena, doubling_rust_name(job, 1)),
                        "f::<((), ()), (((), ()), ((), ()))>");
    assert_string_equal(readable_name(job->arena, doubling_rust_name(job, 50)),
                        doubling_rust_name(job, 50));
}

RUN_CASES(CASE(cxx_and_rust_names_are_demangled),
          CASE(name_that_would_fill_the_memory_stays_mangled))
