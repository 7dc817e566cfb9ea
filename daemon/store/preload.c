#include "store/preload.h"

static void *decode_parts(void *argument)
{
	struct preload *preload = argument;
	struct cursor parts = cursor_over(preload->parts.data, preload->parts.size);

	preload->is_whole = true;
	while (preload->is_whole && parts.left > 0) {
		size_t size = cursor_u64(&parts);
		preload->is_whole = dictionary_decode(preload->dictionary,
		                                      cursor_slice(&parts, size), preload->use);
	}
	buffer_deinit(&preload->parts);
	return NULL;
}

void preload_start(struct preload *preload, struct database *database, int64_t id,
                   enum dictionary_use use)
{
	if (database->code)
		return;
	*preload = (struct preload){.dictionary = dictionary_create(id), .use = use};
	database_read_parts(database, id, &preload->parts);
	if (!database->code && pthread_create(&preload->thread, NULL, decode_parts, preload) == 0)
		return;
	/* The ordinary load will meet the same failure, and report it. */
	database->code = 0;
	buffer_deinit(&preload->parts);
	dictionary_destroy(TAKE(preload->dictionary));
}

struct dictionary *preload_finish(struct preload *preload)
{
	if (!preload->dictionary)
		return NULL;
	pthread_join(preload->thread, NULL);
	if (!preload->is_whole)
		dictionary_destroy(TAKE(preload->dictionary));
	return TAKE(preload->dictionary);
}
