/* --as ARG=TYPE[SHAPE]: the tensor at an argument's pointer, where a buffer is a whole arena. */
#ifndef KT_VIEWS_H
#define KT_VIEWS_H

#include "common/config/options.h"
#include "common/read/inspector.h"

struct kt_tensor {
    struct kt_view view;
    char name[KT_LABEL_SIZE]; /* arg2, arg2+16, image.pixels or buffer3 */
    uint64_t argument, at;    /* where its pointer is */
    bool shaped;              /* by the user */
    uint64_t shape[KT_RANK_LIMIT];
    size_t rank;
};

struct kt_tensors {
    struct kt_tensor *items;
    size_t count, capacity;
};
/* Returns whether any of the texts names its pointer. The inspector knows such names only after the
 * caller has loaded the kernel's types, which is slow. `texts` ends with NULL. */
bool kt_tensors_need_names(const char *const *texts);
/* Parses each text as kt_tensor_parse() does. The caller frees the items, also after a failure. */
int kt_tensors_parse(const struct kt_inspector *inspector, const char *const *texts,
                     struct kt_tensors *tensors, struct kt_error *err);

/* ARG is a pointer's name, or an argument's number with +BYTES for one inside a struct. Without a
 * shape, the tensor runs to the end of its buffer. */
int kt_tensor_parse(const struct kt_inspector *inspector, const char *text,
                    struct kt_tensor *tensor, struct kt_error *err);
struct kt_tensor kt_tensor_of_buffer(const struct kt_inspector *inspector, size_t buffer);
/* The same, of the type that debug information or source gives it. */
struct kt_tensor kt_tensor_as_declared(const struct kt_inspector *inspector, size_t buffer);
bool kt_tensor_exists(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                      enum kt_phase phase);

/* Hands over the elements in order, some at a time, until `visit` returns false. */
typedef bool kt_element_visitor(void *opaque, enum kt_type type, const unsigned char *elements,
                                size_t count);
int kt_tensor_visit(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                    enum kt_phase phase, kt_element_visitor *visit, void *opaque,
                    struct kt_error *err);

struct kt_statistics {
    uint64_t numbers, nans;
    double least, greatest; /* when there are numbers */
    unsigned char least_bits[8], greatest_bits[8];
};
int kt_tensor_statistics(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                         enum kt_phase phase, struct kt_statistics *statistics,
                         struct kt_error *err);

#endif
