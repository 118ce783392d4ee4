/* Tensors in a capture's buffers. A framework's buffer is often an arena that holds many
 * tensors, so --as ARG=TYPE[SHAPE] tells which one lies at an argument's pointer.
 * common/util/view_spec.h has the grammar. A capture may also hold the framework's own account of
 * its tensors, which then need no --as. */
#ifndef KT_VIEWS_H
#define KT_VIEWS_H

#include "common/config/options.h"
#include "common/read/gather.h"
#include "common/read/inspector.h"

struct kt_tensor {
    struct kt_view view;
    char name[KT_LABEL_SIZE]; /* arg2, arg2+16, image.pixels or buffer3 */
    uint64_t argument, at;    /* where its pointer is */
    bool shaped;              /* the user gave the shape */
    uint64_t shape[KT_RANK_LIMIT];
    size_t rank;
    /* For a framework's tensor, which may have any strides. Of `view`, only the buffer, the offset
     * and the type of the elements' parts hold then. */
    const struct kt_tensor_row *row;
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

/* Parses one value of --as, and checks that the tensor lies in captured memory. Without a shape,
 * the tensor runs to the end of its buffer, or of the framework's tensor that it names. */
int kt_tensor_parse(const struct kt_inspector *inspector, const char *text,
                    struct kt_tensor *tensor, struct kt_error *err);
/* Finds the pointer or the framework's tensor that the ARG of such a value names. */
int kt_tensor_locate(const struct kt_inspector *inspector, const char *pointer,
                     struct kt_tensor *tensor, struct kt_error *err);
/* Gives the elements from a pointer to the end of its buffer. Returns false if their type is not
 * known, or if the pointer is not aligned for it. */
bool kt_tensor_of_pointer(const struct kt_inspector *inspector, const struct kt_pointer *pointer,
                          struct kt_tensor *tensor);
/* Gives one of the operation's tensors. Returns false if the capture does not hold its memory. */
bool kt_tensor_of_row(const struct kt_inspector *inspector, const struct kt_tensor_row *row,
                      struct kt_tensor *tensor);
/* Returns a whole buffer as a tensor, of the type that the mangled name gives it. */
struct kt_tensor kt_tensor_of_buffer(const struct kt_inspector *inspector, size_t buffer);
/* Does the same with the type that debug information or source gives the buffer. */
struct kt_tensor kt_tensor_as_declared(const struct kt_inspector *inspector, size_t buffer);
/* Returns whether the capture holds the tensor's memory in that phase. */
bool kt_tensor_exists(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                      enum kt_phase phase);

/* kt_tensor_visit() hands over the elements in order, a chunk at a time, until the visitor
 * returns false. An element of several parts counts as that many, and is never split. */
typedef bool kt_element_visitor(void *opaque, enum kt_type type, const unsigned char *elements,
                                size_t count);
int kt_tensor_visit(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                    enum kt_phase phase, kt_element_visitor *visit, void *opaque,
                    struct kt_error *err);
/* Copies all the elements, in C order. */
int kt_tensor_copy(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                   enum kt_phase phase, void *data, struct kt_error *err);

struct kt_statistics {
    uint64_t numbers, nans;
    double least, greatest; /* when there are numbers */
    unsigned char least_bits[8], greatest_bits[8];
};
void kt_statistics_add(struct kt_statistics *statistics, enum kt_type type,
                       const unsigned char *elements, size_t count);
/* Leaves out the chunks that `pack --shrink` dropped, because their bytes are not the
 * application's. A framework's tensor has kt_tensor_summarize() instead. */
int kt_tensor_statistics(const struct kt_inspector *inspector, const struct kt_tensor *tensor,
                         enum kt_phase phase, struct kt_statistics *statistics,
                         struct kt_error *err);

#endif
