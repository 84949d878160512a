/* Each piece of a function is known by the function's name, and the function is still one. */
#include "elf/address_map.h"
#include "harness/rewriting.h"

#define SHUFFLE "--without-profile --block-order random --split random -q"

/* `work` calls `report` from a block that training runs, and from one that it does not. */
#define WORK                                                              \
    "__attribute__((noipa)) long work(void (*report)(void), int n) {\n"   \
    "long s = 0; for (int i = 1; i < 50; i++) s += i % 7 ? i : -s / 3;\n" \
    "report(); if (n > 1) { report(); s ^= n; } return s + 1; }\n"

#define PRINT_CALLER                                                                         \
    "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stdio.h>\n"                          \
    "static void report(void) { Dl_info info; dladdr(__builtin_return_address(0), &info);\n" \
    "puts(info.dli_sname ? info.dli_sname : \"nameless\"); }\n"

TEST(dladdr_names_the_copy_and_the_old_body)
{
    static const char *const builds[] = {"gcc", "gcc -Wl,--hash-style=sysv",
                                         "gcc -fuse-ld=lld -Wl,--hash-style=both"};
    static const char *const options[] = {"", "--move-addresses"};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        build_from_c(job, arena_format(job->arena, "%s -rdynamic", builds[i]),
                     PRINT_CALLER WORK "int main(int n, char **v) { return !work(report, n)\n"
                                       "|| dlsym(RTLD_DEFAULT, \"work\") != (void *)work; }");
        for (size_t k = 0; k < COUNT_OF(options); k++) {
            optimize_trained(job, "", options[k]);
            assert_string_equal(run(job, "strip out && ./out cold"), "work\nwork\n");
        }
    }
}

/* So few names leave no bucket empty, and a lookup for no version passes over those of V2. */
TEST(no_lookup_finds_a_piece)
{
    static const char *const linkers[] = {"bfd", "gold", "lld", "mold"};
    write_text(job, "versions", "V1 { local: *; }; V2 { global: f*; } V1;");
    write_text(job, "host.c",
               "#include <dlfcn.h>\n#include <stdio.h>\n"
               "int main(int argc, char **argv) { void *library = dlopen(argv[1], RTLD_NOW);\n"
               "for (char name[] = \"f1\"; name[1] <= '5'; name[1]++)\n"
               "printf(\"%d\", ((int (*)(void))dlsym(library, name))()); }");
    run(job, "seq 5 | sed 's/.*/int f&(void) { return &; }/' >in.c && gcc -O2 -fPIC -c in.c && "
             "gcc host.c -o host");
    for (size_t i = 0; i < COUNT_OF(linkers); i++) {
        run(job,
            "gcc -shared -fuse-ld=%s -Wl,--version-script=versions in.o -o in && "
            "rivet optimize in -o out " SHUFFLE,
            linkers[i]);
        assert_string_equal(run(job, "./host ./out"), "12345");
    }
}

TEST(a_library_has_the_exports_that_it_had_and_links_without_a_warning)
{
    static const char *const linkers[] = {"bfd", "gold", "lld", "mold"};
    build_from_c(job, "gcc -shared -fPIC",
                 WORK "__attribute__((weak)) int feeble(int n) { return n * 3; }");
    run(job, "rivet optimize in -o out " SHUFFLE);
    assert_string_equal(run(job, "nm -Dj --defined-only out"),
                        run(job, "nm -Dj --defined-only in"));
    write_text(job, "host.c",
               PRINT_CALLER "long work(void (*)(void), int); int feeble(int);\n"
                            "int main(void) { return !work(report, feeble(0)); }");
    for (size_t i = 0; i < COUNT_OF(linkers); i++)
        assert_string_equal(
            run(job, "gcc -fuse-ld=%s -Wl,--fatal-warnings host.c ./out -o host && ./host",
                linkers[i]),
            "work\n");
}

TEST(a_program_that_lists_its_exports_by_name_alone_finds_each_once)
{
    static const char *const ways[] = {"_r_debug.r_map->l_ld", "_DYNAMIC"};
    write_text(job, "in.c",
               "#include <link.h>\n#include <stdio.h>\n" WORK
               "int main(void) { Elf64_Sym *symbols; char *names; unsigned *hash;\n"
               "for (Elf64_Dyn *d = TABLE; d->d_tag; d++) {\n"
               "if (d->d_tag == DT_SYMTAB) symbols = (void *)d->d_un.d_ptr;\n"
               "if (d->d_tag == DT_STRTAB) names = (void *)d->d_un.d_ptr;\n"
               "if (d->d_tag == DT_HASH) hash = (void *)d->d_un.d_ptr; }\n"
               "for (unsigned i = 0; i < hash[1]; i++) puts(names + symbols[i].st_name); }");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        run(job,
            "gcc -O2 -s -rdynamic -Wl,--hash-style=both '-DTABLE=%s' in.c -o in && "
            "rivet optimize in -o out " SHUFFLE,
            ways[i]);
        assert_string_equal(run(job, "./out"), run(job, "./in"));
    }
}

/* The names that a reader of the file has for an address, as Ruby's crash reporter finds them. */
static const char *names_at(Job *job, uint64_t address)
{
    return run(job,
               "llvm-nm-19 -S -t d --defined-only out | "
               "awk '$1 <= %lu && %lu < $1 + $2 && NF == 4 { print $4 }' | sort -u",
               address, address);
}

TEST(symtab_has_the_plain_name_for_every_piece_also_of_a_stripped_input)
{
    static const char *const builds[] = {"", "-s"};
    write_text(job, "in.c", WORK);
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        Image in, out;
        RewriteNote note;
        run(job,
            "gcc -O2 -shared -fPIC %s in.c -o in && rivet optimize in -o out --only work " SHUFFLE,
            builds[i]);
        assert_true(image_open("in", &in, job) && image_open("out", &out, job)
                    && rewrite_note_read(&out, &note, job));
        assert_true(note.map.fragment_count > 0);
        for (size_t k = 0; k < note.map.fragment_count; k++) {
            const Fragment *fragment = &note.map.fragments[k];
            assert_string_equal(names_at(job, fragment->range.start), "work\n");
            assert_string_equal(names_at(job, fragment->range.end - 1), "work\n");
            assert_string_equal(names_at(job, fragment->old.end - 1), "work\n");
        }
    }
}

TEST(a_suppression_still_matches_a_cold_block)
{
    write_text(job, "in.c",
               "#include <stdlib.h>\n"
               "const char *__lsan_default_suppressions(void) { return \"leak:^load$\"; }\n"
               "void *volatile sink;\n"
               "__attribute__((noipa)) int load(int n) { if (n) { sink = malloc(9); sink = 0; } "
               "return n + 1; }\n"
               "int main(int argc, char **argv) { return !load(argc > 1); }");
    run(job, "gcc -O2 -fsanitize=leak in.c -o in && printf 'no_lbr\\n1 load 0 50\\n' >profile && "
             "rivet optimize in -p profile -o out");
    assert_int_not_equal(address_of(job, "out", "load"), address_of(job, "in", "load"));
    assert_contains(run(job, "LSAN_OPTIONS= ./out leak 2>&1"), "Suppressions used");
}

/* With so many exports, direct calls do not pass through the old entry. */
static void write_many_exports(Job *job)
{
    run(job,
        "seq 600 | sed 's/.*/.globl g&; .type g&, @function; g&: ret; .size g&, 1/' >many.s && "
        "echo '.section .note.GNU-stack' >>many.s");
}

static const char *count_hits(Job *job)
{
    return run(job, "gdb -nx -q -batch -ex 'break work' -ex 'ignore 1 99' -ex run "
                    "-ex 'info breakpoints' ./out 2>&1");
}

TEST(a_breakpoint_by_name_fires_once_for_each_call)
{
    static const char *const builds[] = {"", "-Wl,--emit-relocs", "-s -rdynamic -no-pie",
                                         "-s -rdynamic many.s", "-rdynamic many.s -fcf-protection"};
    write_text(job, "in.c",
               "int calls; static void report(void) { calls++; }\n" WORK
               "long (*volatile pointer)(void (*)(void), int) = POINTER;\n"
               "int main(void) { for (int i = 0; i < 5; i++) { work(report, i);\n"
               "if (pointer) pointer(report, i); else work(report, 2 - i); } }");
    write_many_exports(job);
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        for (size_t is_address_taken = 0; is_address_taken < 2; is_address_taken++) {
            run(job, "gcc -O2 -DPOINTER=%s in.c %s -o in && rivet optimize in -o out " SHUFFLE,
                is_address_taken ? "work" : "0", builds[i]);
            assert_contains(count_hits(job), "already hit 10 times");
        }
    }
}

/* The door of `report`, which has one byte, lies in the padding before `work`. */
TEST(a_breakpoint_by_name_damages_no_door)
{
    write_text(job, "in.c",
               "static void report(void) {}\n" WORK "int main(void) { work(report, 0); }");
    write_many_exports(job);
    run(job, "gcc -O2 -s -rdynamic -no-pie many.s in.c -o in && rivet optimize in -o out " SHUFFLE);
    assert_contains(count_hits(job), "exited normally");
}

/* bcc and bpftrace take the first symbol that has the name. */
TEST(the_first_symbol_of_a_name_is_the_entry)
{
    build_from_c(job, "gcc",
                 "static void report(void) {}\n" WORK "int main(void) { work(report, 0); }");
    run(job, "rivet optimize in -o out " SHUFFLE);
    assert_string_equal(run(job, "llvm-nm-19 -p out | awk '$3 == \"work\" && !n++ { print $1 }'"),
                        run(job, "llvm-nm-19 -g out | awk '$3 == \"work\" { print $1 }'"));
}

TEST(verify_rejects_an_added_symbol_that_a_name_could_bind_to)
{
    Image out;
    build_from_c(job, "gcc -shared -fPIC", WORK);
    run(job, "rivet optimize in -o out " SHUFFLE);
    assert_true(image_open("out", &out, job));
    uint64_t last = section_range(out.dynsym.section).end - sizeof(Elf64_Sym);
    const uint64_t places[] = {
        last + offsetof(Elf64_Sym, st_shndx), last + offsetof(Elf64_Sym, st_info),
        last + offsetof(Elf64_Sym, st_value) + 1,
        section_range(image_section_named(&out, ".gnu.hash")).end - sizeof(uint32_t)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        flip_bits(job, "out", "bad", places[i], 1);
        assert_contains(shell(job, "rivet verify in bad").err, "not a faithful rewrite");
    }
}

TEST(a_host_may_take_the_symbols_of_a_library_to_end_at_their_strings)
{
    write_text(job, "in.c", WORK);
    write_text(job, "host.c",
               "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <link.h>\n#include <stdio.h>\n"
               "int main(int count, char **words) { Elf64_Sym *symbol; char *names;\n"
               "struct link_map *map = dlopen(words[1], RTLD_NOW);\n"
               "for (Elf64_Dyn *d = map->l_ld; d->d_tag; d++) {\n"
               "if (d->d_tag == DT_SYMTAB) symbol = (void *)d->d_un.d_ptr;\n"
               "if (d->d_tag == DT_STRTAB) names = (void *)d->d_un.d_ptr; }\n"
               "for (; (char *)symbol < names; symbol++)\n"
               "if (symbol->st_shndx) puts(names + symbol->st_name); }");
    run(job, "gcc host.c -o host && gcc -O2 -shared -fPIC in.c -o in && "
             "rivet optimize in -o out " SHUFFLE);
    assert_contains(run(job, "./host ./out"), "work");
    assert_string_equal(run(job, "./host ./out"), run(job, "./host ./in"));
}

TEST(dynsym_still_ends_at_dynstr_in_a_program_that_exports_nothing)
{
    static const char *const links[] = {"-pie", "-no-pie", "-fuse-ld=gold"};
    write_text(job, "in.c",
               "#include <link.h>\n#include <stdio.h>\n"
               "int main(void) { Elf64_Sym *symbol; char *names;\n"
               "for (Elf64_Dyn *d = _DYNAMIC; d->d_tag; d++) {\n"
               "if (d->d_tag == DT_SYMTAB) symbol = (void *)d->d_un.d_ptr;\n"
               "if (d->d_tag == DT_STRTAB) names = (void *)d->d_un.d_ptr; }\n"
               "for (; (char *)(symbol + 1) <= names; symbol++) puts(names + symbol->st_name); }");
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        run(job, "gcc -O2 %s in.c -o in && rivet optimize in -o out " SHUFFLE, links[i]);
        assert_contains(run(job, "./in"), "puts");
        assert_string_equal(run(job, "./out"), run(job, "./in"));
    }
}

RUN_CASES(CASE(dladdr_names_the_copy_and_the_old_body), CASE(no_lookup_finds_a_piece),
          CASE(a_library_has_the_exports_that_it_had_and_links_without_a_warning),
          CASE(a_program_that_lists_its_exports_by_name_alone_finds_each_once),
          CASE(symtab_has_the_plain_name_for_every_piece_also_of_a_stripped_input),
          CASE(a_suppression_still_matches_a_cold_block),
          CASE(a_breakpoint_by_name_fires_once_for_each_call),
          CASE(a_breakpoint_by_name_damages_no_door), CASE(the_first_symbol_of_a_name_is_the_entry),
          CASE(verify_rejects_an_added_symbol_that_a_name_could_bind_to),
          CASE(a_host_may_take_the_symbols_of_a_library_to_end_at_their_strings),
          CASE(dynsym_still_ends_at_dynstr_in_a_program_that_exports_nothing))
