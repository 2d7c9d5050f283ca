#include "tools/ctrlctl/live.h"

int live_result(const struct ctrld_client *client, int result, struct error *error)
{
    if (result >= 0)
        return result;
    return FAIL(error, result == -EMSGSIZE ? -EINVAL : result, "%s", ctrld_error(client));
}

int live_connect(const struct arguments *arguments, struct ctrld_client **client,
                 struct error *error)
{
    *client = ctrld_new();
    if (!*client)
        return FAIL_MEMORY(error);
    return live_result(*client, ctrld_connect(*client, arguments->socket), error);
}

int live_string(const char *text, json_t **string, struct error *error)
{
    *string = json_string(text);
    return *string ? 0 : FAIL(error, -EINVAL, "'%s' is not valid UTF-8", text);
}

int live_request(const struct arguments *arguments, json_t *members, double timeout, json_t **reply,
                 struct error *error)
{
    json_auto_t *loop = NULL;
    if (arguments->loop)
        TRY(live_string(arguments->loop, &loop, error));
    json_auto_t *request =
        json_pack("{s:s, s:O*}", "request", arguments->command->name, "loop", loop);
    if (!request || (members && json_object_update(request, members) < 0))
        return FAIL_MEMORY(error);
    CLEANUP(free_at_exit) char *text = json_dumps(request, JSON_COMPACT);
    if (!text)
        return FAIL_MEMORY(error);

    CLEANUP(ctrld_free_at_exit) struct ctrld_client *client = NULL;
    const char *answer;
    TRY(live_connect(arguments, &client, error));
    TRY(live_result(client, ctrld_set_timeout(client, timeout), error));
    TRY(live_result(client, ctrld_request(client, text, &answer), error));
    *reply = json_loads(answer, 0, NULL);
    return *reply ? 0 : FAIL_MEMORY(error);
}
