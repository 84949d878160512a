# rivet_optimize(TARGET... [PROFILE file...] [TRAIN command...]
#                [OPTIONS option...] [DEPENDS file-or-target...] [WORKING_DIRECTORY folder])
#
# Links each TARGET with --emit-relocs and optimises its file in place; the linker's output stays
# beside it, with ".original" added. docs/pipelines.md describes the arguments.

cmake_policy(VERSION 3.20...3.25)

# Sets `command` and `inputs` from the caller's arg_TRAIN.
function(_rivet_training_command targets)
    foreach(word IN LISTS arg_TRAIN)
        if(NOT DEFINED command AND TARGET "${word}")
            set(word "$<TARGET_FILE:${word}>")
        endif()
        if(TARGET "${targets}")
            string(REPLACE "$<TARGET_FILE:${targets}>" "{}" word "${word}")
        endif()
        if(word MATCHES "^\\$<TARGET_FILE:[^>]*>$")
            list(APPEND inputs "${word}")
        elseif(IS_ABSOLUTE "${word}" AND EXISTS "${word}" AND NOT IS_DIRECTORY "${word}")
            # A file in the build may be one that training writes.
            cmake_path(IS_PREFIX CMAKE_SOURCE_DIR "${word}" is_in_source)
            cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${word}" is_in_build)
            if(is_in_source AND NOT is_in_build)
                list(APPEND inputs "${word}")
            endif()
        endif()
        string(REPLACE ";" "$<SEMICOLON>" word "${word}")
        list(APPEND command "${word}")
    endforeach()
    set(command "${command}" PARENT_SCOPE)
    set(inputs "${inputs}" PARENT_SCOPE)
endfunction()

function(_rivet_link_and_keep target)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
        message(FATAL_ERROR "rivet_optimize: ${target} is not linked, being of type ${type}. "
            "Name the executable or shared library that it goes into.")
    endif()
    set(file "$<TARGET_FILE:${target}>")
    target_link_options(${target} PRIVATE LINKER:--emit-relocs)
    add_custom_command(TARGET ${target} POST_BUILD
        COMMAND cp -pf "${file}" "${file}.original" VERBATIM)
    set_property(TARGET ${target} APPEND PROPERTY ADDITIONAL_CLEAN_FILES "${file}.original")
endfunction()

function(rivet_optimize first)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" WORKING_DIRECTORY "PROFILE;TRAIN;OPTIONS;DEPENDS")
    set(targets ${first} ${arg_UNPARSED_ARGUMENTS})
    if(NOT (DEFINED arg_PROFILE OR DEFINED arg_TRAIN)
       OR (DEFINED arg_UNPARSED_ARGUMENTS AND DEFINED arg_PROFILE))
        message(FATAL_ERROR "usage: rivet_optimize(target PROFILE file...)\n"
            "       rivet_optimize(target... TRAIN command...)")
    endif()
    foreach(target IN LISTS targets)
        _rivet_link_and_keep(${target})
    endforeach()

    set(file "$<TARGET_FILE:${first}>")
    set(inputs "$<TARGET_FILE:Rivet::rivet>")
    set(arguments ${arg_OPTIONS})
    foreach(profile IN LISTS arg_PROFILE)
        if(NOT profile MATCHES "^\\$<")
            cmake_path(ABSOLUTE_PATH profile)
        endif()
        list(APPEND inputs "${profile}")
        list(APPEND arguments "--profile=${profile}")
    endforeach()
    foreach(input IN LISTS arg_DEPENDS)
        if(TARGET "${input}")
            set(input "$<TARGET_FILE:${input}>")
        elseif(NOT input MATCHES "^\\$<")
            cmake_path(ABSOLUTE_PATH input)
        endif()
        list(APPEND inputs "${input}")
    endforeach()
    set(verb optimize)
    if(DEFINED arg_TRAIN)
        set(command)
        _rivet_training_command("${targets}")
        set(verb auto)
        list(APPEND arguments -- ${command})
    endif()
    set(common WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}" VERBATIM)

    get_target_property(type ${first} TYPE)
    if(NOT DEFINED arg_UNPARSED_ARGUMENTS AND (type STREQUAL "EXECUTABLE" OR NOT DEFINED arg_TRAIN))
        set_property(TARGET ${first} APPEND PROPERTY LINK_DEPENDS ${inputs})
        add_custom_command(TARGET ${first} POST_BUILD
            COMMAND Rivet::rivet ${verb} "${file}" -o "${file}" ${arguments} ${common})
        return()
    endif()

    # The program that trains a library can only be linked after it, so this is a later target.
    # The library keeps its time, or that program would be linked, and so trained, again and again.
    set(stamp "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${first}-$<CONFIG>.rivet")
    set(subject "${file}" -o "${file}")
    set(restore)
    set(finish)
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        set(subject --all -o "${stamp}.files")
    endif()
    foreach(target IN LISTS targets)
        set(file "$<TARGET_FILE:${target}>")
        list(APPEND restore COMMAND cp -pf "${file}.original" "${file}.new"
                            COMMAND mv -f "${file}.new" "${file}")
        if(DEFINED arg_UNPARSED_ARGUMENTS)
            list(APPEND subject "--under=${file}")
            list(APPEND finish COMMAND sh -c
                [[new=$0`realpath "$1"` && test ! -e "$new" || mv -f "$new" "$1"]]
                "${stamp}.files" "${file}")
        endif()
        list(APPEND finish COMMAND touch -r "${file}.original" "${file}")
    endforeach()
    list(JOIN targets ", " names)
    add_custom_command(OUTPUT "${stamp}" DEPENDS ${targets} ${inputs}
        COMMENT "Training and optimising ${names}"
        ${restore}
        COMMAND Rivet::rivet auto ${subject} ${arguments}
        ${finish}
        COMMAND touch "${stamp}" ${common})
    add_custom_target(${first}_optimized ALL DEPENDS "${stamp}")
endfunction()
