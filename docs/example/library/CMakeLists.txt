cmake_minimum_required(VERSION 3.18)
project(replay_captures C)

find_package(ktrace REQUIRED)
add_executable(replay_captures replay_captures.c)
target_link_libraries(replay_captures PRIVATE ktrace::api)
