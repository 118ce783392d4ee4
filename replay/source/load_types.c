#include "replay/source/load_types.h"

#include "common/read/views.h"
#include "common/util/log.h"
#include "replay/source/debug_info.h"
#include "replay/source/declared.h"
#include "replay/source/flag_sets.h"

static bool from_debug_info(const struct kt_inspector *inspector,
                            struct kt_declaration *declaration)
{
    return inspector->cubin &&
           kt_debug_info_declare(inspector->cubin, inspector->capture->info.cubin_size,
                                 inspector->name.mangled, declaration);
}

static size_t member_count(const struct kt_declaration *declaration)
{
    size_t count = 0;
    KT_EACH (parameter, declaration->parameters)
        count += parameter->members.count;
    return count;
}

int kt_inspector_load_types_from(struct kt_inspector *inspector, const struct kt_parse *parse,
                                 struct kt_error *err)
{
    struct kt_declaration parsed = { 0 }, debug = { 0 };
    bool in_source = parse && kt_parse_declare(parse, inspector->capture, &parsed);
    /* The source is preferred, because only it tells which members can be assigned. Debug
     * information wins when it has far more members, as it does for a lambda's captures. */
    bool better = from_debug_info(inspector, &debug) &&
                  (!in_source || member_count(&debug) > 2 * member_count(&parsed));
    inspector->types_loaded = true;
    kt_declaration_free(better ? &parsed : &debug);
    return kt_inspector_declare(inspector, better ? &debug : &parsed, err);
}

int kt_inspector_load_types(struct kt_inspector *inspector, const struct kt_source_hints *hints,
                            struct kt_error *err)
{
    struct kt_origin origin;
    struct kt_flag_sets sets = { 0 };
    struct kt_parse parse = { 0 };
    struct kt_error failure = { 0 };
    int status = kt_origin_find(&origin, inspector, hints, err);
    if (status == 0 && origin.units.count && !origin.build.debug &&
        kt_flag_sets_find(&sets, &origin, origin.units.items[0], &failure) >= 0) {
        struct kt_strlist first = { origin.units.items, 1, 1 };
        kt_parse_open(&parse, &origin, &first, sets.items, false, &failure);
    }
    if (status == 0 && parse.unit && origin.changed.count)
        kt_log("warning: names are from '%s', which has changed since the build",
               origin.changed.items[0]);
    if (status == 0 && hints->source && !origin.build.debug &&
        (!parse.unit || kt_clang.Cursor_isNull(parse.kernel)))
        kt_log("warning: --source gives no names: %s", !origin.units.count ? origin.why.message
                                                       : parse.unit ? "the kernel is not in it"
                                                                    : failure.message);
    if (status == 0)
        status = kt_inspector_load_types_from(inspector, parse.unit ? &parse : NULL, err);
    kt_parse_close(&parse);
    kt_flag_sets_free(&sets);
    kt_origin_free(&origin);
    return status;
}

int kt_inspector_load_types_for(struct kt_inspector *inspector, const char *const *views,
                                struct kt_error *err)
{
    if (inspector->types_loaded || !kt_tensors_need_names(views))
        return 0;
    return kt_inspector_load_types(inspector, &(struct kt_source_hints){ 0 }, err);
}

int kt_source_parser_path(const char **path, struct kt_error *err)
{
    *path = kt_clang.path;
    return kt_clang_load(err);
}
