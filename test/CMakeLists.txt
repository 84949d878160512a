find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_package(ZLIB REQUIRED)

# All of the library, internals included, linked once for every test.
file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.c)
add_library(rivet_harness SHARED ${harness_sources})
target_link_libraries(rivet_harness PRIVATE rivet_objects PUBLIC ${CMOCKA_LIBRARY} ZLIB::ZLIB m)
target_include_directories(rivet_harness PUBLIC
    . "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/lib")
target_compile_definitions(rivet_harness PUBLIC
    SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")

function(add_rivet_test name)
    add_test(NAME "${name}" COMMAND ${ARGN})
    set_tests_properties("${name}" PROPERTIES TIMEOUT 240)
    if(RIVET_SANITIZE)
        # By default a finding exits with 1, which would pass for a refusal of bad input.
        set_property(TEST "${name}" PROPERTY ENVIRONMENT
            "ASAN_OPTIONS=abort_on_error=1:allocator_may_return_null=1:hard_rss_limit_mb=4096"
            "UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1")
    endif()
endfunction()

# FOLDER/NAME_test.c becomes the program FOLDER_NAME_test, and the test FOLDER/NAME.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.c)
foreach(source IN LISTS test_sources)
    string(REGEX REPLACE "_test\\.c$" "" name "${source}")
    string(REPLACE "/" "_" program "${name}_test")
    add_executable(${program} "${source}")
    target_link_libraries(${program} PRIVATE rivet_harness)
    add_rivet_test("${name}" ${program})
endforeach()

target_link_libraries(isa_x86_64_test PRIVATE ${ZYDIS_LIBRARY})

set(RIVET_CORPUS_WORK "${PROJECT_BINARY_DIR}/corpus" CACHE PATH
    "Where the corpus programs are built; builds that are tested in turn can share it")
set(corpus "${CMAKE_CURRENT_SOURCE_DIR}/corpus")
set(corpus_tools --tools "${PROJECT_BINARY_DIR}/compat")
set(configs gcc-bfd-pie clang-lld-dso gcc-gold-nopie aarch64-pie aarch64-clang-nopie
    gcc-dso-stripped clang-nopie-stripped aarch64-pie-stripped)
# Sanitized, these would take four minutes more.
if(NOT RIVET_SANITIZE)
    list(PREPEND configs gcc-bfd-static aarch64-static gcc-bfd-dso gcc-mold-pie clang-lld-nopie
        aarch64-dso gcc-pie-stripped)
endif()
foreach(config IN LISTS configs)
    add_rivet_test(corpus/${config} "${corpus}/run.py" ${corpus_tools} --config ${config} -j 1
        --verify $<TARGET_FILE:rivet> --work "${RIVET_CORPUS_WORK}")
endforeach()
add_rivet_test(corpus/damage "${corpus}/damage.py" ${corpus_tools})
add_rivet_test(generator "${CMAKE_CURRENT_SOURCE_DIR}/generator/check_programs.py"
    $<TARGET_FILE:rivet> --count 60 --stripped --jobs 1)
