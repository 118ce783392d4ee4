#include "tools/ui/request.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/numbers.h"

const char *kt_request_text(const struct kt_request *request, const char *name)
{
    const char *text = request->lookup(request->connection, name);
    return text ? text : "";
}

bool kt_request_flag(const struct kt_request *request, const char *name)
{
    return strcmp(kt_request_text(request, name), "true") == 0;
}

int kt_request_number(const struct kt_request *request, const char *name, uint64_t limit,
                      uint64_t *value, struct kt_error *err)
{
    const char *text = kt_request_text(request, name);
    const char *rest = text;
    *value = 0;
    if ((*rest && !kt_take_digits(&rest, value)) || *rest || *value > limit)
        return kt_fail(err, "%s: '%.40s' is not a whole number from 0 to %" PRIu64, name, text,
                       limit);
    return 0;
}

int kt_request_index(const struct kt_request *request, const char *name, uint64_t count,
                     uint64_t *index, struct kt_error *err)
{
    if (kt_request_number(request, name, UINT64_MAX, index, err) < 0)
        return -1;
    return *index < count ? 0 : kt_fail(err, "there is no %s %" PRIu64, name, *index);
}
