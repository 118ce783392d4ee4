/* Calls that ktrace looks up, but that only tests on a real GPU reach. */
#define NOT_SUPPORTED 801
#define UNSUPPORTED(function)                                                                      \
    int function(void)                                                                             \
    {                                                                                              \
        return NOT_SUPPORTED;                                                                      \
    }

UNSUPPORTED(cuCtxSetLimit)
UNSUPPORTED(cuFuncSetAttribute)
UNSUPPORTED(cuKernelGetFunction)
UNSUPPORTED(cuKernelGetName)
UNSUPPORTED(cuKernelGetParamInfo)
UNSUPPORTED(cuLibraryGetModule)
UNSUPPORTED(cuModuleGetFunctionCount)
