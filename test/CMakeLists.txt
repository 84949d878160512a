find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# All of the library, internals included, linked once for every test.
file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.c)
add_library(rivet_harness SHARED ${harness_sources})
target_link_libraries(rivet_harness PRIVATE rivet_objects PUBLIC ${CMOCKA_LIBRARY} m)
target_include_directories(rivet_harness PUBLIC
    . "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/lib")
target_compile_definitions(rivet_harness PUBLIC
    SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")

# FOLDER/NAME_test.c becomes the program FOLDER_NAME_test, and the test FOLDER/NAME.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.c)
foreach(source IN LISTS test_sources)
    string(REGEX REPLACE "_test\\.c$" "" name "${source}")
    string(REPLACE "/" "_" program "${name}_test")
    add_executable(${program} "${source}")
    target_link_libraries(${program} PRIVATE rivet_harness)
    add_test(NAME "${name}" COMMAND ${program})
    set_tests_properties("${name}" PROPERTIES TIMEOUT 600)
endforeach()
