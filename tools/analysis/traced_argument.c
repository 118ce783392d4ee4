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
