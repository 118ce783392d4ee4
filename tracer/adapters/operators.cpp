// Reports PyTorch's operators and autograd nodes to the tracer, and, if it wants them, their
// tensors. operators.py compiles this against the PyTorch that the application has loaded.
#include <ATen/SequenceNumber.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/autograd/function.h>

#include <atomic>
#include <cctype>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "adapter_api.h"
#include "muted_operators.h"

namespace
{

using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;

constexpr char NODE_PREFIX[] = "autograd::engine::evaluate_function: ";
constexpr size_t LARGE_STORAGE = 1 << 20;

const kt_adapter_api *api;
at::CallbackHandle operators_callback;
// How many backward passes have asked that only their nodes be followed. The GIL guards changes.
std::atomic<unsigned> pauses;

// A storage's identity is the address of its object. These keep that address from being used again
// until the thread has left all operators, but keep no memory of the tensors alive.
thread_local std::map<uint64_t, WeakStorage> open_storages;

// By the address of their data. Nobody waits for the lock, which a forked child may find taken.
auto &large_storages = *new std::map<uint64_t, WeakStorage>;
std::mutex large_storages_lock;

bool is_alive(uint64_t identity)
{
    auto found = open_storages.find(identity);
    return found != open_storages.end() && !found->second.expired();
}

bool is_in_known_storage(uint64_t address)
{
    std::unique_lock lock(large_storages_lock, std::try_to_lock);
    if (!lock)
        return false;
    for (auto above = large_storages.upper_bound(address); above != large_storages.begin();) {
        auto below = std::prev(above);
        auto storage = below->second.lock();
        if (storage && reinterpret_cast<uint64_t>(storage->data()) == below->first)
            return address - below->first < storage->nbytes();
        large_storages.erase(below);
    }
    return false;
}

void remember(const c10::Storage &storage, const kt_adapter_tensor &tensor)
{
    open_storages.try_emplace(tensor.identity, storage.getWeakStorageImpl());
    if (tensor.storage_size < LARGE_STORAGE || storage.device_type() != c10::kCUDA)
        return;
    if (std::unique_lock lock{ large_storages_lock, std::try_to_lock })
        large_storages.insert_or_assign(tensor.storage, storage.getWeakStorageImpl());
}

std::string spell_type(c10::ScalarType type)
{
    static const std::map<std::string, const char *> &names =
        *new std::map<std::string, const char *>{
            { "Byte", "u8" },
            { "Char", "i8" },
            { "Short", "i16" },
            { "Int", "i32" },
            { "Long", "i64" },
            { "UInt16", "u16" },
            { "UInt32", "u32" },
            { "UInt64", "u64" },
            { "Half", "f16" },
            { "BFloat16", "bf16" },
            { "Float", "f32" },
            { "Double", "f64" },
            { "Float8_e4m3fn", "e4m3" },
            { "Float8_e5m2", "e5m2" },
            { "ComplexHalf", "c32" },
            { "ComplexFloat", "c64" },
            { "ComplexDouble", "c128" },
        };
    std::string name = c10::toString(type);
    if (auto found = names.find(name); found != names.end())
        return found->second;
    for (char &letter : name)
        letter = static_cast<char>(std::tolower(letter));
    return name;
}

const std::string &type_name(c10::ScalarType type)
{
    static const auto &names = *[] {
        auto all = new std::vector<std::string>;
        for (int i = 0; i < static_cast<int>(c10::ScalarType::NumOptions); i++)
            all->push_back(spell_type(static_cast<c10::ScalarType>(i)));
        return all;
    }();
    return names.at(static_cast<size_t>(type));
}

// Subclasses and wrappers have no memory of their own, and asking for their shape may run Python.
bool is_plain(const c10::TensorImpl &tensor)
{
    using Key = c10::DispatchKey;
    return !tensor.key_set().has_any(
               c10::DispatchKeySet{ Key::Python, Key::Functionalize, Key::FuncTorchBatched,
                                    Key::FuncTorchGradWrapper, Key::Conjugate, Key::Negative }) &&
           tensor.layout() == c10::kStrided && !tensor.is_nested() && !tensor.is_meta() &&
           !tensor.has_symbolic_sizes_strides() && tensor.unsafe_storage() &&
           tensor.dim() <= KT_ADAPTER_RANK_LIMIT;
}

struct Tensors {
    std::vector<kt_adapter_tensor> items;
    bool is_complete = true;

    void add(const at::Tensor &given, const std::string &name, kt_adapter_role role)
    {
        if (!given.defined())
            return;
        const c10::TensorImpl &tensor = *given.unsafeGetTensorImpl();
        is_complete &= is_plain(tensor);
        if (!is_plain(tensor) || !tensor.numel() || !tensor.unsafe_storage().data())
            return;
        const c10::Storage &storage = tensor.unsafe_storage();
        kt_adapter_tensor &item = items.emplace_back();
        item.storage = reinterpret_cast<uint64_t>(storage.data());
        item.storage_size = storage.nbytes();
        item.identity = reinterpret_cast<uint64_t>(storage.unsafeGetStorageImpl());
        item.element_size = static_cast<uint32_t>(tensor.itemsize());
        item.address =
            item.storage + static_cast<uint64_t>(tensor.storage_offset()) * item.element_size;
        item.rank = static_cast<uint32_t>(tensor.dim());
        item.role = role;
        std::copy(tensor.sizes().begin(), tensor.sizes().end(), item.shape);
        std::copy(tensor.strides().begin(), tensor.strides().end(), item.strides);
        type_name(given.scalar_type()).copy(item.dtype, sizeof(item.dtype) - 1);
        name.copy(item.name, sizeof(item.name) - 1);
        remember(storage, item);
    }

    void add(const c10::IValue &value, const std::string &name, kt_adapter_role role)
    {
        if (value.isTensor())
            add(value.toTensor(), name, role);
        if (!value.isList())
            return;
        size_t index = 0;
        for (const c10::IValue &item : value.toListRef())
            if (index++, item.isTensor())
                add(item.toTensor(), name + "_" + std::to_string(index - 1), role);
    }
};

// The schemas of the batch norms do not say that they update their running statistics.
kt_adapter_role role_of(const c10::Argument &argument)
{
    if (argument.name().rfind("running_", 0) == 0)
        return KT_ADAPTER_INOUT;
    if (argument.is_out())
        return KT_ADAPTER_OUT;
    return argument.alias_info() && argument.alias_info()->isWrite() ? KT_ADAPTER_INOUT
                                                                     : KT_ADAPTER_IN;
}

// This runs for every operator, and most differ at once, so it calls no library.
bool starts_with(const char *text, const char *start)
{
    while (*start && *text == *start)
        text++, start++;
    return !*start;
}

// Only the framework's own schemas are trusted to say what an operator writes.
unsigned describe_arguments(const at::RecordFunction &call, Tensors &tensors)
{
    const auto schema = call.operator_schema();
    const auto inputs = call.inputs();
    bool has_names = schema && schema->arguments().size() == inputs.size();
    bool is_built_in = has_names && starts_with(call.name(), "aten::");
    for (size_t i = 0; i < inputs.size(); i++)
        tensors.add(inputs[i],
                    has_names ? schema->arguments()[i].name() : "input" + std::to_string(i),
                    is_built_in ? role_of(schema->arguments()[i]) : KT_ADAPTER_UNKNOWN);
    return (schema ? KT_OPERATOR_RETURNS : 0) |
           (has_names && tensors.is_complete ? 0 : KT_OPERATOR_INCOMPLETE);
}

void describe_results(const at::RecordFunction &call, Tensors &tensors)
{
    const auto &outputs = call.outputs();
    const auto schema = outputs.size() > 1 ? call.operator_schema() : std::nullopt;
    for (size_t i = 0; i < outputs.size(); i++) {
        std::string name =
            schema && i < schema->returns().size() ? schema->returns()[i].name() : "";
        if (name.empty())
            name = outputs.size() > 1 ? "result" + std::to_string(i) : "result";
        tensors.add(outputs[i], name, KT_ADAPTER_OUT);
    }
}

// The engine opens a scope around each node, its hooks and the work on its gradients, which is
// reported as an operator. The node opens one of its own inside that. Each scope that is followed
// has a cost, so the inner one is followed only in the passes that follow no operators.
void enter_evaluation(const at::RecordFunction &call, const char *name)
{
    api->enter_operator(&call, name, KT_OPERATOR_BACKWARD, UINT64_MAX, nullptr, 0);
    if (const auto node = torch::autograd::get_current_node())
        api->run_node(node->thread_id(), node->sequence_nr());
}

std::unique_ptr<at::ObserverContext> enter_node(const at::RecordFunction &call)
{
    if (pauses) {
        api->enter_operator(&call, call.name(), KT_OPERATOR_BACKWARD, UINT64_MAX, nullptr, 0);
        api->run_node(call.forwardThreadId(), static_cast<uint64_t>(call.seqNr()));
    }
    return nullptr;
}

void leave_node(const at::RecordFunction &call, at::ObserverContext *)
{
    api->exit_operator(&call, 0, 0, nullptr, 0);
}

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction &call)
{
    muted_operators::review(call);
    const char *name = call.name();
    if (starts_with(name, NODE_PREFIX)) {
        enter_evaluation(call, name + sizeof(NODE_PREFIX) - 1);
        return nullptr;
    }
    unsigned flags = 0;
    Tensors tensors;
    if (api->wants_tensors) {
        try {
            flags = describe_arguments(call, tensors);
        } catch (const std::exception &) {
            flags = KT_OPERATOR_INCOMPLETE;
        }
    }
    if (starts_with(name, "aten::"))
        flags |= KT_OPERATOR_BUILT_IN;
    else if (!std::strstr(name, "::"))
        flags |= KT_OPERATOR_FUNCTION;
    if (!call.isAsync())
        api->enter_operator(&call, name, flags, static_cast<uint64_t>(call.seqNr()),
                            tensors.items.data(), tensors.items.size());
    return nullptr;
}

// The nodes that torch.compile makes while it traces, on fake tensors, never run.
bool is_tracing()
{
    return c10::impl::TorchDispatchModeTLS::get_mode(c10::impl::TorchDispatchModeKey::FAKE)
        .has_value();
}

void leave(const at::RecordFunction &call, at::ObserverContext *)
{
    Tensors tensors;
    try {
        if (api->wants_tensors)
            describe_results(call, tensors);
    } catch (const std::exception &) {
        tensors.items.clear();
    }
    // Only an operator that autograd records has a sequence number.
    uint64_t next_node = call.seqNr() >= 0 ? at::sequence_number::peek() : 0;
    bool has_nodes = next_node > static_cast<uint64_t>(call.seqNr()) && !is_tracing();
    bool is_nested = api->exit_operator(&call, call.threadId(), has_nodes ? next_node : 0,
                                        tensors.items.data(), tensors.items.size());
    if (api->wants_tensors && !is_nested)
        open_storages.clear();
}

} // namespace

#define EXPORTED extern "C" __attribute__((visibility("default")))

EXPORTED void ktrace_unmute()
{
    muted_operators::end();
}

// These do what enter_backward() and exit_backward() do, and between them only nodes are followed.
EXPORTED void ktrace_enter_quiet_backward()
{
    api->enter_backward();
    if (pauses++ == 0)
        at::disableCallback(operators_callback);
}

EXPORTED void ktrace_exit_quiet_backward()
{
    api->exit_backward();
    if (--pauses == 0)
        at::reenableCallback(operators_callback);
}

EXPORTED void ktrace_attach(const kt_adapter_api *given, bool may_mute)
{
    api = given;
    if (may_mute && !at::hasCallbacks())
        muted_operators::start(api->wants_few_operators);
    api->set_storage_queries(is_alive, is_in_known_storage);
    if (api->wants_few_operators)
        at::addGlobalCallback(at::RecordFunctionCallback(enter_node, leave_node)
                                  .scopes({ at::RecordScope::BACKWARD_FUNCTION }));
    operators_callback = at::addGlobalCallback(at::RecordFunctionCallback(enter, leave)
                                                   .scopes({ at::RecordScope::FUNCTION })
                                                   .needsInputs(api->wants_tensors)
                                                   .needsOutputs(api->wants_tensors));
}
