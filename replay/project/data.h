/* A launch's values as typed JSON: inputs.json, which people edit, and outputs.json. */
#ifndef KT_DATA_H
#define KT_DATA_H

#include <stdio.h>

#include "replay/project/project.h"

size_t kt_input_rank(const struct kt_input *input);
bool kt_input_has_strides(const struct kt_input *input);
uint64_t kt_input_size(const struct kt_input *input);
/* Returns where the input's values lie, with its offset as the address. */
struct kt_tensor_row kt_input_layout(const struct kt_input *input);
uint64_t kt_input_checksum(const struct kt_input *input, const unsigned char *values);

/* A project's `data_checksum` is the sum of this over the chunks of all its files in data/. Zeros
 * add nothing. */
uint64_t kt_data_checksum(const void *bytes, struct kt_slice slice, enum kt_phase phase);

/* `values` has the bytes of each input. An input with none is left out. */
void kt_data_write(FILE *out, const struct kt_input *inputs, size_t count,
                   unsigned char *const *values);
/* Fills `values` from the file at `path`, with the cJSON in `library`. */
int kt_data_read(const char *path, const char *library, const struct kt_input *inputs, size_t count,
                 unsigned char *const *values, struct kt_error *err);

#endif
