#include "tools/analysis/profile/remedies.h"
#include "tools/output/rank_output.h"
#include "tools/output/summary.h"

/* null when it is not known. */
static void put_ratio(struct kt_json *json, const char *key, bool known, uint64_t amount,
                      uint64_t unit)
{
    if (known && unit)
        kt_json_value(json, key, KT_F64, &(double){ (double)amount / (double)unit });
    else
        kt_json_string(json, key, NULL);
}

static void put_count(struct kt_json *json, const char *key, uint64_t count)
{
    kt_json_number(json, key, (int64_t)count);
}

static void put_unless_zero(struct kt_json *json, const char *key, uint64_t count)
{
    kt_json_number_or_null(json, key, count != 0, count);
}

static void put_site(struct kt_json *json, const struct kt_site *site)
{
    if (!site) {
        kt_json_string(json, "site", NULL);
        return;
    }
    kt_json_object(json, "site");
    kt_json_string(json, "text", site->text);
    kt_json_string(json, "function", site->function);
    kt_json_string(json, "file", site->file);
    put_unless_zero(json, "line", (uint64_t)site->line);
    kt_json_string(json, "module", site->module);
    kt_json_string(json, "through", site->through);
    kt_json_strings(json, "callers", &site->callers);
    kt_json_end(json);
}

static void put_kernels(const struct kt_profile *profile, struct kt_json *json)
{
    kt_json_array(json, "kernels");
    KT_EACH (kernel, profile->kernels) {
        kt_json_object(json, NULL);
        kt_json_string(json, "kernel", kernel->name.bare);
        kt_json_string(json, "label", kernel->name.label);
        kt_json_string(json, "name", kernel->name.full);
        kt_json_string(json, "mangled", kernel->name.mangled);
        put_count(json, "count", kernel->count);
        put_ratio(json, "total_ms", kernel->timed, kernel->total, KT_MILLISECOND);
        put_ratio(json, "median_us", kernel->timed, kernel->median, 1000);
        put_ratio(json, "p99_us", kernel->timed, kernel->p99, 1000);
        put_ratio(json, "share", kernel->timed, kernel->total, profile->kernel_total);
        kt_json_end(json);
    }
    kt_json_end(json);
}

static void put_parts(const struct kt_profile *profile, const char *key,
                      const struct kt_part_times *parts, struct kt_json *json)
{
    kt_json_array(json, key);
    KT_EACH (part, parts->list) {
        kt_json_object(json, NULL);
        if (part->function) {
            kt_json_path(json, "file", part->name);
            put_unless_zero(json, "line", part->line);
            kt_json_string(json, "function", part->function);
        } else {
            kt_json_string(json, "name", part->name);
        }
        put_count(json, "count", part->count);
        put_ratio(json, "total_ms", part->timed, part->total, KT_MILLISECOND);
        put_ratio(json, "share", part->timed, part->total, profile->kernel_total);
        if (profile->has_backward)
            put_ratio(json, "backward_ms", part->timed, part->backward, KT_MILLISECOND);
        if (parts == &profile->module_groups)
            put_count(json, "modules", part->members);
        kt_json_end(json);
    }
    kt_json_end(json);
}

static void put_steps(const struct kt_step_times *steps, struct kt_json *json)
{
    kt_json_array(json, "steps");
    KT_EACH (step, steps->list) {
        kt_json_object(json, NULL);
        kt_json_string(json, "process", step->process);
        put_count(json, "step", step->step);
        put_count(json, "count", step->count);
        put_ratio(json, "total_ms", step->timed, step->total, KT_MILLISECOND);
        put_ratio(json, "span_ms", step->start, step->end - step->start, KT_MILLISECOND);
        kt_json_end(json);
    }
    kt_json_end(json);
    if (!steps->list.count) {
        kt_json_string(json, "median_step", NULL);
        return;
    }
    kt_json_object(json, "median_step");
    put_count(json, "count", steps->median_count);
    put_ratio(json, "total_ms", steps->median_span, steps->median_total, KT_MILLISECOND);
    put_ratio(json, "span_ms", steps->median_span, steps->median_span, KT_MILLISECOND);
    kt_json_end(json);
}

static void put_copies(const struct kt_profile *profile, struct kt_json *json)
{
    kt_json_array(json, "copies");
    for (enum kt_direction d = 0; d < KT_DIRECTION_COUNT; d++) {
        const struct kt_copy_time *copies = &profile->copies[d];
        if (!copies->count)
            continue;
        kt_json_object(json, NULL);
        kt_json_string(json, "direction", kt_direction_name(d));
        put_count(json, "count", copies->count);
        put_count(json, "bytes", copies->bytes);
        put_ratio(json, "total_ms", copies->timed_bytes, copies->total, KT_MILLISECOND);
        put_ratio(json, "gb_per_s", true, copies->timed_bytes, copies->total);
        kt_json_end(json);
    }
    kt_json_end(json);
}

static void put_leaks(struct kt_json *json, const char *key, const struct kt_leaks *leaks)
{
    kt_json_array(json, key);
    KT_EACH (leak, *leaks) {
        kt_json_object(json, NULL);
        kt_json_string(json, "process", leak->process);
        kt_json_string(json, "memory", kt_memory_names.items[leak->memory]);
        put_count(json, "count", leak->count);
        put_count(json, "bytes", leak->bytes);
        if (leak->framework)
            kt_json_string(json, "framework", leak->framework);
        else
            put_site(json, leak->site);
        kt_json_end(json);
    }
    kt_json_end(json);
}

static void put_memory_and_devices(const struct kt_profile *profile, struct kt_json *json)
{
    kt_json_array(json, "devices");
    KT_EACH (use, profile->devices) {
        kt_json_object(json, NULL);
        kt_json_string(json, "process", use->process);
        put_count(json, "device", use->device);
        put_ratio(json, "span_ms", use->span, use->span, KT_MILLISECOND);
        put_ratio(json, "busy_ms", use->span, use->busy, KT_MILLISECOND);
        put_ratio(json, "idle_ms", use->span, use->span - use->busy, KT_MILLISECOND);
        put_ratio(json, "warm_up_ms", use->span, use->warm_up, KT_MILLISECOND);
        put_count(json, "peak_bytes", use->peak_bytes);
        kt_json_end(json);
    }
    kt_json_end(json);
    put_count(json, "peak_pinned_bytes", profile->peak_pinned_bytes);
    put_leaks(json, "leaks", &profile->leaks);
    put_leaks(json, "caches", &profile->caches);
}

static void put_advice(const struct kt_profile *profile, struct kt_json *json)
{
    kt_json_array(json, "advice");
    KT_EACH (advice, profile->advice) {
        struct kt_advice_text text = kt_advice_text(advice);
        kt_json_object(json, NULL);
        kt_json_string(json, "kind", text.kind);
        kt_json_string(json, "process", advice->process);
        put_count(json, "count", advice->count);
        put_ratio(json, "cost_ms", true, advice->cost, KT_MILLISECOND);
        put_ratio(json, "host_ms", true, advice->host, KT_MILLISECOND);
        kt_json_string(json, "call", advice->kind == KT_LAUNCH_BOUND ? NULL : advice->call.name);
        put_unless_zero(json, "pool_bytes", advice->pool_bytes);
        put_site(json, advice->site);
        kt_json_string(json, "finding", text.finding);
        kt_json_string(json, "remedy", text.remedy);
        kt_json_end(json);
    }
    kt_json_end(json);
}

void kt_profile_json(const struct kt_profile *profile, struct kt_json *json)
{
    kt_json_object(json, NULL);
    put_count(json, "launches", profile->launches);
    put_count(json, "dropped", profile->dropped);
    put_count(json, "untimed", profile->untimed);
    kt_json_bool(json, "timing", profile->timing);
    put_kernels(profile, json);
    put_parts(profile, "lines", &profile->lines, json);
    put_parts(profile, "ranges", &profile->ranges, json);
    put_parts(profile, "modules", &profile->modules, json);
    put_parts(profile, "module_groups", &profile->module_groups, json);
    put_parts(profile, "operators", &profile->operators, json);
    put_steps(&profile->steps, json);
    put_copies(profile, json);
    put_memory_and_devices(profile, json);
    put_advice(profile, json);
    kt_rank_groups_json(json, &profile->job);
    kt_json_strings(json, "unreadable", &profile->unreadable);
    kt_json_strings(json, "notes", &profile->notes);
    kt_json_end(json);
}
