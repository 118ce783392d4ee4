#include "common/cuda/cpp_types.h"

const struct kt_cpp_type kt_cpp_types[] = {
    { "bool", KT_U8, true, NULL },
    { "char", KT_I8, true, "char" },
    { "signed char", KT_I8, true, NULL },
    { "unsigned char", KT_U8, true, "uchar" },
    { "short", KT_I16, true, "short" },
    { "unsigned short", KT_U16, true, "ushort" },
    { "int", KT_I32, true, "int" },
    { "unsigned int", KT_U32, true, "uint" },
    { "long", KT_I64, true, "long" },
    { "unsigned long", KT_U64, true, "ulong" },
    { "long long", KT_I64, true, "longlong" },
    { "unsigned long long", KT_U64, true, "ulonglong" },
    { "float", KT_F32, true, "float" },
    { "double", KT_F64, true, "double" },
    { "__nv_fp8_e4m3", KT_E4M3, false, NULL },
    { "__nv_fp8_e5m2", KT_E5M2, false, NULL },
    { "__half", KT_F16, false, "__half" },
    { "c10::Half", KT_F16, false, NULL },
    { "cutlass::half_t", KT_F16, false, NULL },
    { "__nv_bfloat16", KT_BF16, false, "__nv_bfloat16" },
    { "c10::BFloat16", KT_BF16, false, NULL },
    { "cutlass::bfloat16_t", KT_BF16, false, NULL },
};
const size_t kt_cpp_type_count = KT_COUNT(kt_cpp_types);
