/* What the commands that talk to the daemon share. */
#pragma once

#include <ctrld/client.h>

#include "lib/base/macros.h"
#include "tools/ctrlctl/command.h"

/* For requests that may initialise a controller or search for a certificate, s. */
#define LONG_TIMEOUT 120.0

DEFINE_CLEANUP(struct ctrld_client *, ctrld_free)

/* Connects to the daemon that the arguments name. The caller frees `*client`, on failure too. */
int live_connect(const struct arguments *arguments, struct ctrld_client **client,
                 struct error *error);

/* Passes on a result of libctrld, with its reason in `error` if it is a failure. */
int live_result(const struct ctrld_client *client, int result, struct error *error);

/* Sends the request that has the command's name, with --loop and `members` (which may be NULL),
 * and waits up to `timeout` seconds. The caller releases `*reply`. */
int live_request(const struct arguments *arguments, json_t *members, double timeout, json_t **reply,
                 struct error *error);

/* Text that the user typed, as a JSON string that the caller releases. */
int live_string(const char *text, json_t **string, struct error *error);
