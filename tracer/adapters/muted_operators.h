// Keeps PyTorch from reporting the commonest operators that make no autograd node and, for
// ordinary tensors, launch no kernel. Its making of a report is most of what following an operator
// costs.
//
// PyTorch has a flag for this in each operator, which it sets for a few such as aten::size. No
// function changes that flag, so the adapter is compiled with -fno-access-control. In a PyTorch
// whose members have other names, nothing is muted.
#ifndef KT_MUTED_OPERATORS_H
#define KT_MUTED_OPERATORS_H

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <atomic>
#include <set>
#include <string>
#include <vector>

namespace muted_operators
{

inline std::atomic<bool> is_muting;
inline auto &flags = *new std::vector<bool *>;

template <typename Operator, typename Call>
auto flag_of(const Operator &handle, const Call *call)
    -> decltype(call->step_callbacks_.callbacks_.size(),
                const_cast<bool *>(&handle.operatorDef_->op.is_observed_))
{
    return const_cast<bool *>(&handle.operatorDef_->op.is_observed_);
}

inline bool *flag_of(const c10::OperatorHandle &, const void *)
{
    return nullptr;
}

template <typename Call>
auto count_observers(const Call *call) -> decltype(call->step_callbacks_.callbacks_.size())
{
    return call->step_callbacks_.callbacks_.size();
}

inline size_t count_observers(const void *)
{
    return 1;
}

// Such an operator only calls others, which launch its kernels and make its nodes.
inline bool is_composite(const c10::OperatorHandle &handle)
{
    return handle.operator_name().name.rfind("aten::", 0) == 0 &&
           handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
           !handle.hasKernelForDispatchKey(c10::DispatchKey::CUDA);
}

// In deterministic mode, aten::empty does launch a kernel, which fills its result. `wants_few` also
// mutes the composite operators, copy_, and those that only make a view. The nodes of views that no
// other operator has made then have no forward line.
inline void start(bool wants_few)
{
    std::set<std::string> names = {
        "aten::empty",     "aten::empty_like",   "aten::empty_strided",
        "aten::detach",    "aten::item",         "aten::_local_scalar_dense",
        "aten::is_pinned", "aten::is_same_size", "aten::result_type",
    };
    if (wants_few)
        names.insert({ "aten::_reshape_alias", "aten::_unsafe_view", "aten::alias",
                       "aten::as_strided", "aten::copy_", "aten::expand", "aten::permute",
                       "aten::resize_", "aten::select", "aten::slice", "aten::split",
                       "aten::squeeze", "aten::t", "aten::transpose", "aten::unsqueeze",
                       "aten::view" });
    if (at::globalContext().deterministicAlgorithms())
        return;
    auto &dispatcher = c10::Dispatcher::singleton();
    for (const c10::OperatorName &name : dispatcher.getAllOpNames()) {
        bool is_named = names.count(name.name);
        auto handle = is_named || wants_few ? dispatcher.findOp(name) : std::nullopt;
        bool *flag = handle && (is_named || is_composite(*handle))
                         ? flag_of(*handle, static_cast<at::RecordFunction *>(nullptr))
                         : nullptr;
        if (flag && *flag)
            flags.push_back(flag);
    }
    for (bool *flag : flags)
        *flag = false;
    is_muting = true;
}

// From now on, PyTorch reports every operator again.
inline void end()
{
    if (is_muting.exchange(false))
        for (bool *flag : flags)
            *flag = true;
}

// The flags hold for all observers, so muting ends as soon as a call shows another one.
inline void review(const at::RecordFunction &call)
{
    static const at::Context &context = at::globalContext();
    if (is_muting.load(std::memory_order_relaxed) &&
        (count_observers(&call) > 1 || context.deterministicAlgorithms()))
        end();
}

} // namespace muted_operators

#endif
