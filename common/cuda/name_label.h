/* Makes a kernel's label: a short name, with no spaces, that says what the kernel does.
 *
 * Libraries run most of their work through a few generic kernels, and only a template argument
 * tells a multiplication from a copy. Such a kernel is labelled with that operation and its data
 * type, as in mul<bf16>. The rules go by the words in names, and know no particular kernel. */
#ifndef KT_NAME_LABEL_H
#define KT_NAME_LABEL_H

/* Takes a demangled name without its parameter list. The label is either the bare name or has angle
 * brackets, so it can never be taken for another kernel's bare name. Returns NULL if memory runs
 * out; otherwise the caller frees the result. */
char *kt_name_label(const char *qualified);

#endif
