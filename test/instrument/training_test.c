/* In training, only loading sees the instrumented copy, and the command runs as without rivet. */
#include "instrument/training.h"

TEST(every_kind_of_program_is_counted_exactly)
{
    static const char *const compilers[] = {"gcc -no-pie", "musl-gcc", "musl-gcc -static",
                                            "gcc -fuse-ld=lld", "gcc -w -static-pie"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        build_trainee(job, "gcc");
        run(job, "%s -O2 " PROGRAMS "/trainee.c -o files/app", compilers[i]);
        /* Without randomisation, the heap starts just where the new segments go. */
        run_as(job, false,
               "rivet auto app -q -o out --save-profile saved -- sh -c './app; setarch -R ./app'\n"
               "[[ $(leaves saved) == 200 ]]");
    }
}

TEST(every_way_of_starting_a_program_is_counted)
{
    build_trainee(job, "gcc");
    run_as_each_user(
        job, "ln app other; printf '#!%s/app\\n' $PWD > script; chmod +x script\n"
             "rivet auto app -q -o out --save-profile saved -- sh -ec './app exec; ./other\n"
             "  ./script; env -i ./app; /lib64/ld-linux-x86-64.so.2 ./app\n"
             "  setarch -R ./app heap; unshare -Urmpf ./app'\n"
             "[[ $(leaves saved) == 800 ]]");
}

TEST(reads_and_paths_are_the_originals)
{
    static const char *const compilers[] = {"gcc", "musl-gcc"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        build_trainee(job, compilers[i]);
        run_as_each_user(
            job, "./app plugin copy paths mapping > plain\n"
                 "rivet auto --all --under . -q -o out -- ./app plugin copy paths mapping > seen\n"
                 "cmp plain seen; test -f out$PWD/app; test -f out$PWD/plugin.so");
    }
}

TEST(a_library_keeps_its_origin)
{
    build_trainee(job, "gcc");
    write_text(job, "files/empty.c", "");
    run(job, "cd files; mkdir lib deps; gcc -shared empty.c -o deps/libdep.so && "
             "gcc -O2 -shared -fPIC -DPLUGIN " PROGRAMS "/trainee.c -o lib/libapi.so "
             "-Wl,--no-as-needed -Ldeps -ldep '-Wl,-rpath,$ORIGIN/../deps' && "
             "echo 'void work(void); int main(void) { work(); }' | "
             "gcc -xc - -o host -Llib -lapi '-Wl,-rpath,$ORIGIN/lib'");
    run_as_each_user(job, "rivet auto lib/libapi.so -q -o out --save-profile saved -- ./host\n"
                          "[[ $(leaves saved) == 100 ]]");
}

TEST(checking_installing_and_committing_give_the_same_files)
{
    build_trainee(job, "gcc");
    write_text(job, "files/Makefile",
               "check:\n\t./app plugin\n"
               "install:\n\tinstall -D -t prefix app plugin.so\n\tinstall -s app prefix/small\n");
    run_as_each_user(
        job,
        "git init -q 2> /dev/null; ship='make -s check && make -s install && git add app *.so'\n"
        "shipped() { sha1sum prefix/*; git ls-files -s; rm -r prefix .git/index; }\n"
        "sh -c \"$ship\"; shipped > plain\n"
        "for how in app plugin.so '--all --under .'; do\n"
        "  rm -rf out; rivet auto $how -q -o out -- sh -c \"$ship\"\n"
        "  shipped | cmp - plain\n"
        "done");
}

TEST(writes_renames_and_removals_reach_the_real_file)
{
    build_trainee(job, "gcc");
    run_as_each_user(
        job,
        "cp app first; cp app second; cp app third; sleep 0.02\n"
        "rivet auto --all --under . -o out -- sh -ec './first; ./second; ./third; ./app plugin\n"
        "  echo new > plugin.so; mv first moved; rm second; cp app made; ./made' > log 2>&1\n"
        "has new plugin.so; cmp moved app; test ! -e first; test ! -e second\n"
        "has 'plugin.so: left, since the training command changed it'\n"
        "has 'made: left, since the training command made or changed it'\n"
        "test -f out$PWD/third; test ! -e out$PWD/plugin.so");
}

TEST(a_binary_that_is_linked_anew_is_trained_as_it_ends_up)
{
    build_trainee(job, "gcc -no-pie");
    run(job, "mv files/app files/next");
    build_trainee(job, "gcc");
    run_as_each_user(
        job, "cp app first\n"
             "rivet auto app -q -o out --save-profile saved -- sh -c './app; ./app; cp next app; "
             "./app'\n"
             "cmp app next; [[ $(leaves saved) == 100 ]]; rivet verify -q next out\n"
             "fails rivet auto app -o other -- sh -c './app; rm app; cp first app'\n"
             "has 'changed it, and did not run it afterwards'; cmp app first; test ! -e other");
}

TEST(no_call_gains_an_eintr)
{
    build_trainee(job, "gcc");
    run_as_each_user(job, "rivet auto --all --under . -q -o out -- ./app plugin ticks ignored");
}

TEST(signals_reach_their_handlers_in_order)
{
    build_trainee(job, "gcc");
    run_as_each_user(job, "rivet auto app -q -o out -- ./app handlers numbered");
}

TEST(debuggers_and_sanitizers_can_trace)
{
    build_trainee(job, "gcc");
    write_text(job, "leak.c",
               "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) malloc(9); }");
    run(job, "gcc -w -fsanitize=leak leak.c -o files/leak");
    run_as_each_user(
        job,
        "rivet auto app -q -o out --save-profile saved -- sh -c './app; ./leak\n"
        "  strace -f -o trace ./app plugin; unshare -Urpf strace -o inner ./app plugin\n"
        "  gdb -batch -nx -ex \"break leaf\" -ex run -ex bt ./app' > log 2>&1\n"
        "has 'detected memory leaks'; has plugin.so trace; has plugin.so inner; has 'in work ()'\n"
        "has 'another tracer took these processes'; [[ $(leaves saved) == 100 ]]");
}

TEST(job_control_stops_and_continues_a_process)
{
    build_trainee(job, "gcc");
    run_as_each_user(job, "rivet auto app -q -o out -- bash -ec '\n"
                          "  sh -c \"kill -STOP \\$\\$; touch went; ./app\" &\n"
                          "  until grep -qi \"state:.t\" /proc/$!/status; do sleep 0.01; done\n"
                          "  sleep 0.1; test ! -e went\n"
                          "  until [[ -e went ]]; do kill -CONT $!; sleep 0.01; done; wait $!'");
}

TEST(code_that_is_patched_or_mapped_again_works_and_stays_in_place)
{
    build_trainee(job, "gcc");
    run_as_each_user(
        job, "rivet auto app -o out --json --save-profile saved -- ./app patch remap > log\n"
             "./out patch remap; has '\"watched\"'; [[ $(leaves saved) == 100 ]]\n"
             "[[ $(awk '/watched/ { print $2 }' saved | xargs) == 'patched/1 remapped/1 "
             "reprotected/1' ]]\n"
             "rivet auto --all --under app -q -o all --save-profile whole -- ./app patch remap\n"
             "all$PWD/app patch remap\n"
             "for format in yaml rivet; do rivet convert -q app -p saved --format $format -o "
             "$format; done\n"
             "rivet merge -q saved saved -o sum\n"
             "for profile in saved yaml rivet sum whole; do\n"
             "  rivet optimize -q app -p $profile -o again; ./again patch remap\n"
             "done");
}

TEST(a_binary_of_another_machine_is_named_to_its_emulator)
{
    build_with(job, AARCH64.cc, "steps.c", "", "");
    run(job, "rivet auto original -q -o out --save-profile saved -- %s {} 7", AARCH64.runner);
    assert_int_equal(leaf_calls(job, "saved"), 7);
    assert_string_equal(run(job, "ls -A | xargs"), "counting original out saved\n");
}

#define MAKES_WRITABLE                                                                      \
    "#include <stdio.h>\n#include <string.h>\n#include <sys/mman.h>\n#include <unistd.h>\n" \
    "static void unlock(char *at) { mprotect((void *)((long)at & -4096), 4096, 7); }\n"

TEST(code_that_is_patched_at_a_return_address_stays_in_place)
{
    write_text(job, "trace.c",
               MAKES_WRITABLE
               "void trace_once(void) { char *call = (char *)__builtin_return_address(0) - 5;\n"
               "  unlock(call), unlock(call + 4), memset(call, 0x90, 5), puts(\"once\"); }");
    write_text(
        job, "app.c",
        "void trace_once(void); int main(void) { for (int i = 0; i < 9; i++) trace_once(); }");
    assert_string_equal(run(job, "gcc -shared -fPIC trace.c -o libtrace.so\n"
                                 "gcc app.c $PWD/libtrace.so -o app\n"
                                 "rivet auto app -o out --save-profile saved -- {} >/dev/null\n"
                                 "grep -c 'main 0 4 .watched' saved; timeout 5 ./out"),
                        "1\nonce\n");
}

TEST(a_stub_that_is_patched_is_not_skipped)
{
    write_text(job, "app.c",
               MAKES_WRITABLE
               "#include <stdlib.h>\nextern char __ehdr_start[];\n"
               "__attribute__((aligned(4096))) int main(int count, char **words) {\n"
               "  char *stub = __ehdr_start + strtol(words[1], 0, 16);\n"
               "  unlock(stub), memcpy(stub, \"\\x31\\xc0\\xc3\", 3); printf(\"%d\", getpid()); }");
    assert_string_equal(
        run(job,
            "gcc -O2 app.c -o app; stub=$(objdump -d app | awk '/<getpid@plt>:/ { print $1 }')\n"
            "rivet auto app -o out --passes no-weigh-copies -- {} $stub >/dev/null\n"
            "timeout 5 ./out $stub"),
        "0");
}

TEST(training_sees_each_patch_and_its_removal)
{
    write_text(job, "patch.c",
               "#define _GNU_SOURCE\n" MAKES_WRITABLE "static char saved[5];\n"
               "void hook(char *at) { memcpy(saved, at, 5), unlock(at), memcpy(at, "
               "\"1\\xc0\\xc3\", 3); }\n"
               "void unhook(char *at) { unlock(at), memcpy(at, saved, 5); }\n"
               "void change(char *at) { mprotect(at, 4096, PROT_READ), unlock(at);\n"
               "  memcpy(memmem(at, 300, \"ABCD\", 4), \"\\5\\0\\0\", 4); }");
    write_text(
        job, "app.c",
        "#include <stdio.h>\nvoid hook(void *), unhook(void *), change(void *); volatile int k;\n"
        "#define ALONE __attribute__((noipa, aligned(4096)))\n"
        "ALONE int seven(void) { return 7; }\n"
        "ALONE int pick(int x) { switch (x) { case 0: k = 1; break; case 1: k += 7; break;\n"
        "  case 2: k = 0x44434241; break; case 3: k *= 9; break; case 4: k ^= 5; break;\n"
        "  case 5: k -= 77; } return k; }\n"
        "ALONE int main(void) { hook(seven), printf(\"%d \", seven());\n"
        "  unhook(seven), printf(\"%d \", seven());\n"
        "  pick(2), change(pick), printf(\"%d \", pick(2)); }");
    assert_string_equal(run(job, "gcc -shared -fPIC patch.c -o libpatch.so\n"
                                 "gcc -O2 -fno-toplevel-reorder app.c $PWD/libpatch.so -o app\n"
                                 "timeout 20 rivet auto -q app -o out -- {}; timeout 5 ./out"),
                        "0 7 5 0 7 5 ");
}

TEST(a_process_that_is_continued_does_not_stay_stopped)
{
    build_trainee(job, "gcc");
    run_as_each_user(job, "rivet auto app -q -o out -- ./app interrupted");
}

TEST(a_fault_ends_the_first_process_of_a_namespace)
{
    write_text(job, "app.c", "int main(void) { __builtin_trap(); }");
    if (shell(job, "unshare -rpf true").status)
        skip_test();
    run(job, "gcc app.c -o app; ulimit -c 0\n"
             "rivet auto -q app -o out -- sh -c 'timeout -s KILL 10 unshare -rpf --kill-child "
             "./app; echo $? >status'\n"
             "[[ $(<status) == 132 ]]");
}

TEST(a_function_whose_address_is_worked_out_can_be_patched_and_put_back)
{
    write_text(job, "app.c",
               MAKES_WRITABLE
               "#include <stdlib.h>\nextern char __ehdr_start[];\n"
               "#define ALONE __attribute__((noipa, aligned(4096)))\n"
               "ALONE int seven(void) { return 7; }\n"
               "ALONE int main(int count, char **words) {\n"
               "  char saved[5], *volatile at = __ehdr_start + strtol(words[1], 0, 16);\n"
               "  memcpy(saved, at, 5), unlock(at), memcpy(at, \"1\\xc0\\xc3\", 3);\n"
               "  printf(\"%d \", seven()), memcpy(at, saved, 5), printf(\"%d\", seven()); }");
    assert_string_equal(
        run(job,
            "gcc -O2 -fno-toplevel-reorder app.c -o app\n"
            "timeout 20 rivet auto -q app -o out -- {} $(nm app | awk '/ seven/ { print $1 }')"),
        "0 7");
}

TEST(code_that_is_mapped_before_it_is_loaded_or_by_growing_stays_in_place)
{
    write_text(job, "lib.c",
               "#define ALONE __attribute__((aligned(4096)))\n"
               "ALONE int early(void) { return 1001; } ALONE int first(void) { return 1002; }\n"
               "ALONE int grown(void) { return 1003; } ALONE int other(void) { return 1004; }");
    write_text(job, "host.c",
               "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <fcntl.h>\n#include <stdio.h>\n"
               "#include <stdlib.h>\n#include <sys/mman.h>\ntypedef int Code(void);\n"
               "static char *map(long at) { return mmap(0, 4096, 5, MAP_PRIVATE, open(\"lib.so\", "
               "0), at); }\n"
               "int main(int count, char **words) { long at = strtol(words[1], 0, 16);\n"
               "  char *early = map(at); void *own = dlopen(\"./lib.so\", RTLD_NOW);\n"
               "  char *two = mremap(map(at + 4096), 4096, 8192, MREMAP_MAYMOVE);\n"
               "  for (char **name = words + 2; *name; name++) ((Code *)dlsym(own, *name))();\n"
               "  printf(\"%d %d \", ((Code *)early)(), ((Code *)(two + 4096))()); }");
    assert_string_equal(
        run(job,
            "gcc -O2 -fno-toplevel-reorder -shared -fPIC lib.c -o lib.so; gcc host.c -o host\n"
            "host=\"./host $(nm lib.so | awk '/ early/ { print $1 }') early grown other\"\n"
            "rivet auto lib.so -o out --passes no-weigh-copies --save-profile saved -q -- $host\n"
            "mv out lib.so; timeout 5 $host; awk '/watched/ { print $2 }' saved | xargs"),
        "1001 1003 1001 1003 early first grown\n");
}

TEST(writable_data_is_no_code_and_cuts_no_call_short)
{
    /* lld gives the first page of RELRO the offsets of the last page of code. */
    write_text(
        job, "app.c",
        MAKES_WRITABLE
        "#include <pthread.h>\nint ends[2]; char block[1 << 20], *const pointer = block;\n"
        "void *send(void *unused) { return (void *)write(ends[1], block, sizeof block); }\n"
        "int main(void) { pthread_t thread; void *sent; pipe(ends);\n"
        "  pthread_create(&thread, 0, send, 0), read(ends[0], block, 1);\n"
        "  usleep(200000), mprotect((void *)((long)&pointer & -4096), 4096, 3);\n"
        "  if (!fork()) { close(ends[1]); while (read(ends[0], block, 4096) > 0); _exit(0); }\n"
        "  pthread_join(thread, &sent); printf(\"%ld\", (long)sent); }");
    assert_string_equal(run(job, "gcc -w -fuse-ld=lld app.c -o app\n"
                                 "rivet auto -q app -o out --save-profile saved -- {}\n"
                                 "grep -c watched saved || true"),
                        "10485760\n");
}

TEST(code_becomes_writable_under_a_stream_of_real_time_signals)
{
    write_text(
        job, "app.c",
        MAKES_WRITABLE
        "#include <signal.h>\nextern char _init[]; void on(int signal) {}\n"
        "int main(void) { signal(SIGRTMIN, on); int self = getpid(), child = fork();\n"
        "  while (!child && !kill(self, SIGRTMIN)) usleep(300);\n"
        "  if (!child) _exit(0);\n"
        "  alarm(20), usleep(5000);\n"
        "  for (int i = 90; i < 100; i++) mprotect((void *)((long)_init & -4096), i * 4096, 7);\n"
        "  kill(child, SIGKILL); }");
    run(job, "gcc -w -static app.c -o app; rivet auto -q app -o out --save-profile saved -- {}\n"
             "grep -q watched saved");
}

RUN_CASES(CASE(every_kind_of_program_is_counted_exactly),
          CASE(every_way_of_starting_a_program_is_counted), CASE(reads_and_paths_are_the_originals),
          CASE(a_library_keeps_its_origin),
          CASE(checking_installing_and_committing_give_the_same_files),
          CASE(writes_renames_and_removals_reach_the_real_file),
          CASE(a_binary_that_is_linked_anew_is_trained_as_it_ends_up), CASE(no_call_gains_an_eintr),
          CASE(signals_reach_their_handlers_in_order), CASE(debuggers_and_sanitizers_can_trace),
          CASE(job_control_stops_and_continues_a_process),
          CASE(code_that_is_patched_or_mapped_again_works_and_stays_in_place),
          CASE(a_binary_of_another_machine_is_named_to_its_emulator),
          CASE(code_that_is_patched_at_a_return_address_stays_in_place),
          CASE(a_stub_that_is_patched_is_not_skipped),
          CASE(training_sees_each_patch_and_its_removal),
          CASE(a_process_that_is_continued_does_not_stay_stopped),
          CASE(a_fault_ends_the_first_process_of_a_namespace),
          CASE(a_function_whose_address_is_worked_out_can_be_patched_and_put_back),
          CASE(code_that_is_mapped_before_it_is_loaded_or_by_growing_stays_in_place),
          CASE(writable_data_is_no_code_and_cuts_no_call_short),
          CASE(code_becomes_writable_under_a_stream_of_real_time_signals))
