/* Writes the tensors that a framework described, and the changes outside them, as text and JSON. A
 * capture's check lets their names and types hold only letters, digits and underscores. */
#ifndef KT_TENSOR_OUTPUT_H
#define KT_TENSOR_OUTPUT_H

#include "common/read/tensor_changes.h"
#include "tools/output/json.h"

/* Prints the sections of `ktrace show`. Without `all`, long lists are cut. */
int kt_tensors_print(const struct kt_inspector *inspector, bool all, struct kt_error *err);
/* Prints " from A to B, N NaN", or as much of that as applies. */
void kt_statistics_print(const struct kt_statistics *statistics, enum kt_type type);

/* These add members to an open object. The first adds `tensors`, with their elements if `values` is
 * set, and `outside_tensors`. */
int kt_tensors_json(struct kt_json *json, const struct kt_inspector *inspector, bool values,
                    struct kt_error *err);
void kt_statistics_json(struct kt_json *json, enum kt_phase phase,
                        const struct kt_statistics *statistics, enum kt_type type);
/* Adds `tensor` and `index`, which are null unless the place is an element, and `place`. */
void kt_tensor_place_json(struct kt_json *json, const struct kt_tensor_place *place);

#endif
