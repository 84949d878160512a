find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibLZMA REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_library(YAML_LIBRARY yaml REQUIRED)
find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/llvm)
if(LLVM_VERSION_MAJOR LESS 19)
    message(FATAL_ERROR "rivet needs LLVM 19; found ${LLVM_VERSION} in ${LLVM_DIR}")
endif()
# Static components start in 2 ms; libLLVM.so takes 17 ms and 50 MB.
llvm_map_components_to_libnames(llvm_libraries
    X86Disassembler X86Desc X86Info AArch64Disassembler AArch64Desc AArch64Info
    DebugInfoDWARF Object Demangle)

add_library(rivet_dependencies INTERFACE)
target_include_directories(rivet_dependencies INTERFACE
    "${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(rivet_dependencies INTERFACE
    ${llvm_libraries} ZLIB::ZLIB LibLZMA::LibLZMA ${ZSTD_LIBRARY} ${XXHASH_LIBRARY}
    ${YAML_LIBRARY} Threads::Threads m)
target_link_options(rivet_dependencies INTERFACE LINKER:--gc-sections LINKER:--as-needed)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp)
# The runtime is not linked into rivet: it is built for the programs that rivet writes.
list(FILTER sources EXCLUDE REGEX "/lib/runtime/")
add_library(rivet_objects OBJECT ${sources})
target_link_libraries(rivet_objects PUBLIC rivet_dependencies)
target_include_directories(rivet_objects SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_definitions(rivet_objects PRIVATE RIVET_VERSION="${PROJECT_VERSION}")
target_compile_options(rivet_objects PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)

# A folder with generated or embedded sources adds them to rivet_objects in its own build.cmake.
file(GLOB folder_scripts CONFIGURE_DEPENDS */build.cmake)
foreach(script IN LISTS folder_scripts)
    include("${script}")
endforeach()
