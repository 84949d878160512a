cmake_minimum_required(VERSION 3.20)
project(Collatz C)
find_package(Rivet REQUIRED)

# An executable that is trained in every build.
add_executable(collatz ../program/main.c ../program/collatz.c)
rivet_optimize(collatz TRAIN collatz 10000)

# A shared library that is trained by a program that uses it.
add_library(steps SHARED ../program/collatz.c)
add_executable(host ../program/main.c)
target_link_libraries(host PRIVATE steps)
rivet_optimize(steps TRAIN host 10000)

install(TARGETS collatz steps host)
