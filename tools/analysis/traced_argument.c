#include "tools/analysis/traced_argument.h"

bool kt_traced_argument(const struct kt_trace *trace, const struct kt_launch_row *launch,
                        uint32_t index, struct kt_traced_argument *argument)
{
    const struct kt_trace_index *tables = kt_trace_index(trace);
    const struct kt_kernel_row *kernel = &tables->kernels.items[launch->kernel];
    if (index >= kernel->parameter_count)
        return false;
    struct kt_parameter parameter = tables->parameters.items[kernel->first_parameter + index];
    *argument = (struct kt_traced_argument){ kt_signature_argument(
                                                 kt_trace_kernel_name(trace, launch->kernel),
                                                 kernel->parameter_count, index, parameter.size),
                                             parameter.offset, parameter.size };
    return (uint64_t)parameter.offset + parameter.size <= launch->argument_size;
}

int kt_traced_pointers(struct kt_trace *trace, const struct kt_launch_row *launch,
                       kt_traced_pointer_visitor *visit, void *opaque, struct kt_error *err)
{
    static unsigned char bytes[KT_ARGUMENT_LIMIT];
    struct kt_traced_argument argument;
    if (!launch->argument_size)
        return 0;
    if (kt_trace_arguments(trace, launch, bytes, err) < 0)
        return -1;
    for (uint32_t i = 0; kt_traced_argument(trace, launch, i, &argument); i++)
        for (uint32_t at = 0; argument.type.form != KT_FORM_NUMBER && at + 8 <= argument.size;
             at += 8) {
            struct kt_traced_pointer pointer = {
                .argument = i,
                .offset = at,
                .declared = argument.type.form == KT_FORM_POINTER || argument.size == 8,
            };
            memcpy(&pointer.address, bytes + argument.offset + at, sizeof(pointer.address));
            if (visit(opaque, launch, &pointer, err) < 0)
                return -1;
        }
    return 0;
}
