#include "client/url.h"

#include <stdbool.h>
#include <string.h>

char *url_part(CURLU *url, CURLUPart which)
{
	char *part = NULL;

	curl_url_get(url, which, &part, CURLU_URLDECODE);
	char *copy = part ? copy_text(part) : NULL;
	curl_free(part);
	return copy;
}

char *url_without_credentials(const char *word)
{
	AUTO(curl_url_cleanup) CURLU *url = curl_url();
	const char *slashes = strstr(word, "://");

	if (!slashes)
		return copy_text(word);

	const char *start = slashes + strlen("://");
	/* A '/' or '#' in a password breaks the URL, so if it is invalid, cut to the last '@'. */
	bool is_sound = !curl_url_set(url, CURLUPART_URL, word, CURLU_NON_SUPPORT_SCHEME);
	const char *at = memrchr(start, '@', is_sound ? strcspn(start, "/?#") : strlen(start));
	return format_text("%.*s%s", (int)(start - word), word, at ? at + 1 : start);
}
