/* Docker's and Podman's records of their containers. */
#pragma once

#include <jansson.h>

/* A new description, or NULL. Also looks in the home of `user`, unless that is NO_USER. */
json_t *engines_describe(int root, const char *id, int64_t user);
