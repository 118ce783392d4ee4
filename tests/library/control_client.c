/* control_client CUBIN FOLDER: launches three times, and captures the second launch as a block. It
 * loads the driver by hand, so that it builds with no CUDA toolkit. */
#include <dlfcn.h>
#include <errno.h>
#include <ktrace/control.h>
#include <stdio.h>
#include <string.h>

static void *driver, *function;
static unsigned long long buffer;

/* Calls a function of the driver that has the parameters `types`. */
#define CUDA(name, types, ...)                                                                     \
    do {                                                                                           \
        int(*call) types;                                                                          \
        memcpy(&call, &(void *){ dlsym(driver, name) }, sizeof(call));                             \
        if (call(__VA_ARGS__))                                                                     \
            printf("%s failed\n", name);                                                           \
    } while (0)

static void start(const char *cubin)
{
    static char image[1 << 22];
    float values[32] = { 1, 2, 3 };
    void *context, *module;
    FILE *file = fopen(cubin, "rb");
    if (!file || !fread(image, 1, sizeof(image), file) || fclose(file))
        puts("no cubin");
    CUDA("cuInit", (unsigned), 0);
    CUDA("cuDevicePrimaryCtxRetain", (void **, int), &context, 0);
    CUDA("cuCtxSetCurrent", (void *), context);
    CUDA("cuModuleLoadData", (void **, void *), &module, image);
    CUDA("cuModuleGetFunction", (void **, void *, const char *), &function, module, "_Z5scalePffi");
    CUDA("cuMemAlloc_v2", (unsigned long long *, size_t), &buffer, sizeof(values));
    CUDA("cuMemcpyHtoD_v2", (unsigned long long, void *, size_t), buffer, values, sizeof(values));
}

static void launch(void)
{
    void *arguments[] = { &buffer, &(float){ 2 }, &(int){ 32 } };
    CUDA("cuLaunchKernel", (void *, int, int, int, int, int, int, int, void *, void **, void **),
         function, 1, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL);
}

int main(int argc, char **argv)
{
    ktrace_error error;
    if (argc != 3 || ktrace_prepare(NULL) < 0 || !(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        return 2;
    start(argv[1]);
    launch();
    if (ktrace_capture_begin(argv[2], 0, &error) < 0) {
        puts(error.message);
        return (int)error.kind;
    }
    launch();
    errno = EDOM;
    if (ktrace_capture_end(NULL) < 0 || errno != EDOM || ktrace_capture_end(&error) == 0)
        return 1;
    puts(error.message);
    launch();
    return 0;
}
