cmake_minimum_required(VERSION 3.25)
project(energy LANGUAGES C)

find_package(dpsinter 0.1 REQUIRED)
add_executable(energy energy.c)
target_link_libraries(energy PRIVATE dpsinter::dpsinter)
