#include "export/senders.h"

#include "base/text.h"

int destinations_create(const struct export_settings settings[static MAX_DESTINATIONS],
                        const char *hostname, struct destinations *destinations,
                        struct error *error)
{
	destinations_deinit(destinations);
	for (size_t i = 0; i < MAX_DESTINATIONS; i++)
		TRY(destination_create(&settings[i], hostname, &destinations->items[i], error));
	return 0;
}

void destinations_deinit(struct destinations *destinations)
{
	for (size_t i = 0; i < MAX_DESTINATIONS; i++)
		destination_destroy(TAKE(destinations->items[i]));
}

/* Removes and returns the destination of that name, or any if `name` is NULL. NULL if none. */
static struct destination *take(struct destinations *destinations, const char *name)
{
	for (size_t i = 0; i < MAX_DESTINATIONS; i++)
		if (destinations->items[i] &&
		    (!name || text_equal(destinations->items[i]->name, name)))
			return TAKE(destinations->items[i]);
	return NULL;
}

void senders_configure(struct senders *senders, struct history *history,
                       struct destinations *destinations)
{
	struct destination *kept[MAX_DESTINATIONS];

	for (size_t i = 0; i < MAX_DESTINATIONS; i++)
		kept[i] = senders->items[i] ? take(destinations, sender_name(senders->items[i]))
		                            : NULL;
	/* A sender is used again, since ending it would make the caller wait for its request. */
	for (size_t i = 0; i < MAX_DESTINATIONS; i++) {
		struct destination *destination = kept[i] ?: take(destinations, NULL);
		if (destination && !senders->items[i])
			senders->items[i] = sender_create(history);
		if (senders->items[i])
			sender_configure(senders->items[i], destination);
	}
}

void senders_deinit(struct senders *senders)
{
	for (size_t i = 0; i < MAX_DESTINATIONS && senders->items[i]; i++)
		sender_stop(senders->items[i]);
	for (size_t i = 0; i < MAX_DESTINATIONS; i++)
		sender_destroy(senders->items[i]);
}

void senders_describe(const struct senders *senders, json_t *status)
{
	json_t *named = json_object();

	json_object_set_new(status, "push", json_null());
	for (size_t i = 0; i < MAX_DESTINATIONS && senders->items[i]; i++) {
		const char *name = sender_name(senders->items[i]);
		json_t *own = sender_status(senders->items[i]);
		if (own)
			json_object_set_new(*name ? named : status, *name ? name : "push", own);
	}
	json_object_set_new(status, "destinations", named);
}
