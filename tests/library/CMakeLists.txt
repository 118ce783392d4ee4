# The tests build these programs themselves, as a user would. These targets give clang-tidy the flags.
add_library(reader_client OBJECT EXCLUDE_FROM_ALL reader_client.c)
add_library(replay_client OBJECT EXCLUDE_FROM_ALL replay_client.c)
