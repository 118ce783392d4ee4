/* The Compute Sanitizer API. kernels.cpp is compiled as for ThreadSanitizer, so the compiler calls
 * the functions here before each access, and they run the patches' own code. Every access counts as
 * the kernel's first instruction. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/base.h"
#include "tests/standin/standin.h"

#define KT_DEVICE static inline
#define CODE_ADDRESS 0x7000

static bool is_subscribed, is_patched;
static struct {
    const struct standin_kernel *kernel;
    const void *data;
} callback_data[STANDIN_KERNEL_LIMIT];
static _Thread_local const void *running;

static uint32_t running_block(void)
{
    return standin_running_block();
}

static uint32_t running_thread(void)
{
    return standin_running_thread();
}

static volatile void *keep_in_memory(volatile void *local)
{
    return local;
}

static uint64_t load_cached(const uint64_t *word)
{
    return *word;
}

static uint64_t load_fresh(const uint64_t *word)
{
    return *word;
}

static uint64_t claim(uint64_t *word, uint64_t value)
{
    *word = value;
    return 0;
}

static uint32_t add_one(uint32_t *count)
{
    return (*count)++;
}

static void set_bits(uint64_t *word, uint64_t bits)
{
    *word |= bits;
}

static void keep_lowest(uint64_t *word, uint64_t value)
{
    *word = kt_min(*word, value);
}

static void flush_to_host(void)
{
}

#include "replay/access/marking.h"

/* A kernel's own stack and its thread's indexes are seen too, and lie outside the replay's memory.
 */
static void see(const void *address, uint32_t size, uint32_t kind)
{
    if (running)
        mark(running, CODE_ADDRESS, (uintptr_t)address, size, kind);
}

#define HOOK(name, size, kind)                                                                     \
    void name(const void *address);                                                                \
    void name(const void *address)                                                                 \
    {                                                                                              \
        see(address, size, kind);                                                                  \
    }
#define HOOKS(size)                                                                                \
    HOOK(__tsan_read##size, size, KT_ACCESS_READ)                                                  \
    HOOK(__tsan_write##size, size, KT_ACCESS_WRITE)                                                \
    HOOK(__tsan_volatile_read##size, size, KT_ACCESS_READ | KT_ACCESS_STRONG)                      \
    HOOK(__tsan_volatile_write##size, size, KT_ACCESS_WRITE | KT_ACCESS_STRONG)
// NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses these names
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(const void *address, size_t size)
{
    see(address, (uint32_t)size, KT_ACCESS_READ);
}

void __tsan_write_range(const void *address, size_t size)
{
    see(address, (uint32_t)size, KT_ACCESS_WRITE);
}

void __tsan_init(void)
{
}

char __tsan_atomic8_load(const volatile char *flag, int order)
{
    return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}

/* The flag of a static variable is this wide on aarch64. */
int64_t __tsan_atomic64_load(const volatile int64_t *flag, int order)
{
    return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}
// NOLINTEND(bugprone-reserved-identifier)

void standin_see_atomic(const void *address, size_t size)
{
    see(address, (uint32_t)size, KT_ACCESS_ATOMIC);
}

bool standin_run_kernel(const struct standin_kernel *kernel, const CUlaunchConfig *config,
                        void **arguments)
{
    for (size_t i = 0; is_patched && i < KT_COUNT(callback_data); i++)
        if (callback_data[i].kernel == kernel)
            running = callback_data[i].data;
    bool has_run = kernel->run(config, arguments);
    running = NULL;
    return has_run;
}

int sanitizerSubscribe(void **subscriber, void (*callback)(void), void *data)
{
    is_subscribed = true;
    return 0;
}

int sanitizerAddPatches(const void *image, CUcontext context)
{
    return !is_subscribed;
}

int sanitizerPatchInstructions(int instruction, CUmodule module, const char *patch)
{
    return 0;
}

int sanitizerPatchModule(CUmodule module)
{
    if (getenv("STANDIN_SANITIZER_DIES"))
        raise(SIGKILL);
    is_patched = true;
    return 0;
}

int sanitizerUnpatchModule(CUmodule module)
{
    is_patched = false;
    return 0;
}

int sanitizerSetCallbackData(CUfunction function, const void *data)
{
    size_t i = 0;
    while (callback_data[i].kernel && callback_data[i].kernel != function->kernel)
        i++;
    callback_data[i].kernel = function->kernel;
    callback_data[i].data = data;
    return 0;
}

int sanitizerGetFunctionPcAndSize(CUmodule module, const char *name, uint64_t *pc, uint64_t *size)
{
    *pc = CODE_ADDRESS;
    *size = KT_INSTRUCTION_SIZE;
    return 0;
}

int sanitizerGetResultString(int result, const char **text)
{
    *text = "SANITIZER_ERROR_NOT_INITIALIZED";
    return 0;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *lengths, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}
