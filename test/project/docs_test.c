#include "harness/harness.h"

TEST(links_between_pages_lead_somewhere)
{
    const char *broken =
        run(job, "cd \"$SOURCE\"; grep -oE '\\]\\([^):#]+[)#]' *.md docs/*.md | tr -d '])#' |"
                 "while IFS=':(' read -r page _ target; do"
                 "  test -e \"$(dirname $page)/$target\" || echo \"$page: $target\"; done");
    assert_string_equal(broken, "");
}

TEST(readme_lists_every_page)
{
    assert_string_equal(run(job, "cd \"$SOURCE\"; for page in docs/*.md; do"
                                 "  grep -qF \"($page)\" README.md || echo $page; done"),
                        "");
}

RUN_CASES(CASE(links_between_pages_lead_somewhere), CASE(readme_lists_every_page))
