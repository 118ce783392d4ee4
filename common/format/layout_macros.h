/* For the files that define the layouts and the names of stored rows. */
#ifndef KT_LAYOUT_MACROS_H
#define KT_LAYOUT_MACROS_H

#define ENUM_NAMES(name, ...) GROWN_ENUM_NAMES(name, 0, __VA_ARGS__)
#define GROWN_ENUM_NAMES(name, added, ...)                                                         \
    static const char *const name##_items[] = { __VA_ARGS__ };                                     \
    const struct kt_enum_names name = { name##_items, KT_COUNT(name##_items), added }

/* These macros take the offsets of members from the type ROW, which each layout defines first. */
#define ANY_FIELD(name, member, type, enum_names, is_optional)                                     \
    {                                                                                              \
        name, offsetof(ROW, member), sizeof(((ROW *)0)->member), KT_FIELD_##type, enum_names,      \
            is_optional                                                                            \
    }
#define NAMED(name, member, type, enum_names) ANY_FIELD(name, member, type, enum_names, false)
#define OPTIONAL(member, type) ANY_FIELD(#member, member, type, NULL, true)
#define FIELD(member, type) NAMED(#member, member, type, NULL)
#define CHOICE(member, enum_names) NAMED(#member, member, ENUM, &(enum_names))
#define LAYOUT(name, ...)                                                                          \
    static const struct kt_field name##_fields[] = { __VA_ARGS__ };                                \
    const struct kt_layout name = { sizeof(ROW), name##_fields, KT_COUNT(name##_fields) }

#endif
