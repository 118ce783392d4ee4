# The tests build this program themselves, as a user would. This target gives clang-tidy its flags.
add_library(reader_client OBJECT EXCLUDE_FROM_ALL reader_client.c)
