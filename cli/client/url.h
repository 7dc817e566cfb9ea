/* URLs, through libcurl's parser. */
#pragma once

#include <curl/curl.h>

#include "base/memory.h"

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)

/* Decoded; NULL if the URL has no such part. The caller frees it. */
char *url_part(CURLU *url, CURLUPart which);
/* A copy of `word`, without the user and password if it is a URL. The caller frees it. */
char *url_without_credentials(const char *word);
