/* Tells a kernel from the others that share its label, by the words of its name that differ. */
#ifndef KT_DISTINCTION_H
#define KT_DISTINCTION_H

#include "common/cuda/names.h"

/* Start it as all zeros. */
struct kt_distinction {
    size_t count;
    size_t offsets[3]; /* of words in the full name, in order; the last ones are kept */
};

/* Adds the first word at which `name` differs from `other`, if there is one. */
void kt_distinction_add(struct kt_distinction *distinction, const struct kt_name *name,
                        const struct kt_name *other);
/* Prints each word after two spaces. A template's plain argument is shown in its place, as in
 * "TensorListMetadata<3>" or "scan<..., true, ...>". */
void kt_distinction_print(const struct kt_distinction *distinction, const struct kt_name *name);

#endif
