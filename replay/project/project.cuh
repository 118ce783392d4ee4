// What replay.cu is written with. It is C++11, since it is compiled with the kernel's own flags.
#ifndef KT_PROJECT_CUH
#define KT_PROJECT_CUH

#include <cuda.h>

#include <type_traits>

#include "replay/project/project.h"

namespace kt
{

// Defined in capture.h.
static kt_project capture();

// An address as the application had it. Wherever memory has to move, those in the arguments follow.
struct address {
    uint64_t value;

    explicit address(uint64_t value) : value(value) {}
    template <class Target> operator Target *() const { return reinterpret_cast<Target *>(value); }
};

static inline address buffer(size_t index, uint64_t byte_offset = 0)
{
    return address(capture().replay.regions[index].address + byte_offset);
}

// The value that has these bytes, whatever its constructors say.
template <class Value> Value from_bytes(const void *bytes, size_t size)
{
    alignas(Value) unsigned char room[sizeof(Value)] = {};
    memcpy(room, bytes, size < sizeof(room) ? size : sizeof(room));
    return *reinterpret_cast<Value *>(room);
}

template <class Value> typename std::decay<Value>::type bits(uint64_t pattern)
{
    return from_bytes<typename std::decay<Value>::type>(&pattern, sizeof(pattern));
}

// An argument, byte for byte as the application passed it.
template <class Value> Value recorded(size_t index)
{
    kt_argument argument = capture().operation.arguments[index];
    return from_bytes<Value>(argument.value, argument.size);
}

template <class Same> struct identity {
    typedef Same type;
};
// For a type whose declarator would surround the name.
template <class Same> using type = typename identity<Same>::type;

template <class Kernel, size_t index> struct parameter_of;
template <class First, class... Rest>
struct parameter_of<void(First, Rest...), 0> : identity<First> {
};
template <class First, class... Rest, size_t index>
struct parameter_of<void(First, Rest...), index> : parameter_of<void(Rest...), index - 1> {
};
template <class Kernel, size_t index> using parameter = typename parameter_of<Kernel, index>::type;

// Each run() restores the memory, launches, compares, prints its verdict and gives the exit code.
template <class... Arguments> class Replay
{
  public:
    typedef void (*Kernel)(Arguments...);

    explicit Replay(Arguments &...values) : arguments{ { &values, sizeof(values) }..., {} } {}

    // A kernel of this program, launched by `launch(stream)`.
    template <class Launch> int run(char **argv, Kernel kernel, Launch launch)
    {
        kt_project project = linked(kernel);
        project.closure = &launch;
        project.launch = [](void *closure, void *stream) -> int {
            (*static_cast<Launch *>(closure))(static_cast<cudaStream_t>(stream));
            return cudaGetLastError();
        };
        return start(project, argv);
    }

    // A kernel of this program, launched with the attributes in capture.h.
    int run(char **argv, Kernel kernel, dim3 grid, dim3 block, unsigned shared)
    {
        return start(shaped(linked(kernel), grid, block, shared), argv);
    }

    // The kernel that capture.h names, in a file of code.
    int run(char **argv, const char *file, dim3 grid, dim3 block, unsigned shared)
    {
        kt_project project = capture();
        project.code_file = file;
        return start(shaped(project, grid, block, shared), argv);
    }

  private:
    kt_argument arguments[sizeof...(Arguments) + 1];

    static kt_project linked(Kernel kernel)
    {
        kt_project project = capture();
        project.shape = project.operation.shape;
        project.symbol = reinterpret_cast<const void *>(kernel);
        project.find = [](const void *symbol, void **function) -> int {
            return cudaGetFuncBySymbol(reinterpret_cast<cudaFunction_t *>(function), symbol);
        };
        return project;
    }

    static kt_project shaped(kt_project project, dim3 grid, dim3 block, unsigned shared)
    {
        project.shape = { { grid.x, grid.y, grid.z }, { block.x, block.y, block.z }, shared };
        return project;
    }

    int start(kt_project project, char **argv)
    {
        project.arguments = arguments;
        project.argument_count = sizeof...(Arguments);
        return kt_project_main(&project, argv);
    }
};

// These variables are the kernel's arguments. Before each launch, pointers in them are set to where
// their memory is, and values from inputs.json are put in.
template <class... Arguments> Replay<Arguments...> replay(Arguments &...values)
{
    return Replay<Arguments...>(values...);
}

} // namespace kt

#endif
