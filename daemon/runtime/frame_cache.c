#include "runtime/frame_cache.h"

#include "base/clock.h"

#define MOST_MEMORY (3 * MIB)

struct stored_description {
	struct unwind_rule rule;
	uint32_t line, gap;
};

static uint64_t key_of(const struct frame_query *query)
{
	return query->frame->at.v << 1 | query->frame->is_interrupted;
}

size_t frame_cache_memory(const struct code_map *map)
{
	const struct frame_cache *cache = (const struct frame_cache *)map;

	return RECORDS_MEMORY(cache->frames) + RECORDS_MEMORY(cache->units) +
	       intern_memory(&cache->descriptions);
}

void frame_cache_forget(struct code_map *map)
{
	struct frame_cache *cache = (struct frame_cache *)map;

	RECORDS_DEINIT(cache->frames);
	RECORDS_DEINIT(cache->units);
	intern_deinit(&cache->descriptions);
	*cache = (struct frame_cache){cache->map, cache->pid, cache->landmark, cache->is_gone,
	                              cache->freed_at};
	map->changes++;
}

void frame_cache_detach(struct code_map *map)
{
	frame_cache_forget(map);
	free(map);
}

static bool can_read_process(const struct frame_cache *cache)
{
	return memory_read(&(struct process_memory){.id = cache->pid}, cache->landmark, &(char){0},
	                   1);
}

void frame_cache_update(struct code_map *map, const struct code_map_inputs *inputs)
{
	struct frame_cache *cache = (struct frame_cache *)map;

	if (frame_cache_memory(map) > MOST_MEMORY)
		frame_cache_forget(map);
	/* The main thread may have ended before the others. */
	cache->pid = inputs->lineage.ids[0];
	if (!can_read_process(cache))
		cache->pid = inputs->lineage.ids[inputs->lineage.own - 1];
	cache->is_gone = inputs->is_gone;
	map->updated_at = monotonic_now();
}

bool frame_cache_find(struct code_map *map, const struct frame_query *query, uint64_t *ret)
{
	const struct frame_cache *cache = (const struct frame_cache *)map;
	uint64_t key = query->frame ? key_of(query) : 0;
	const struct cached_frame *frame = RECORD_FIND(cache->frames, key);

	if (!frame)
		return false;
	*ret = frame->number;
	if (!frame->unit)
		return true;
	const struct code_unit *unit = RECORD_FIND(cache->units, frame->unit);
	/*
	 * After the process has exited, a unit cannot be checked again. If the process was seen to
	 * free code, an unchecked frame gets its unsure name.
	 */
	bool is_checked = unit->checked_at >= query->time;
	if (query->time < unit->since || (!is_checked && cache->freed_at))
		*ret = frame->unsure_number;
	return unit->identity == frame->identity && (is_checked || cache->is_gone);
}

static uint32_t add_description(struct frame_cache *cache, struct stored_description stored,
                                const char *name, const char *file)
{
	AUTO_BUFFER struct buffer bytes = {0};

	buffer_append(&bytes, &stored, sizeof(stored));
	buffer_append(&bytes, name, strlen(name) + 1);
	buffer_append(&bytes, file, strlen(file) + 1);
	return intern_add(&cache->descriptions, bytes.data, bytes.size);
}

static void check_unit(struct frame_cache *cache, const struct found_frame *reading)
{
	struct code_unit *unit = RECORD_GET(cache->units, reading->unit);
	int64_t now = monotonic_now();
	bool is_replaced = unit->checked_at && unit->identity != reading->identity;

	if (is_replaced)
		cache->freed_at = now;
	if (is_replaced || (!unit->checked_at && !reading->is_old))
		unit->since = now;
	unit->identity = reading->identity;
	unit->checked_at = now;
}

void frame_cache_keep(struct frame_cache *cache, const struct frame_query *query,
                      const struct found_frame *reading)
{
	const struct code_description *description = &reading->description;
	struct stored_description stored = {description->rule, description->line, description->gap};
	uint64_t key = query->frame ? key_of(query) : 0;

	if (description->gap && !can_read_process(cache)) {
		cache->is_gone = true;
		if (frame_cache_find(&cache->map, query, &(uint64_t){0}))
			return;
	}
	struct cached_frame frame = {
		add_description(cache, stored, description->name, description->file),
		.unit = reading->unit, .identity = reading->identity};
	if (reading->unit) {
		check_unit(cache, reading);
		stored.line = 0;
		stored.gap = reading->unsure_name ? GAP_NONE : GAP_JIT_CODE_GONE;
		frame.unsure_number =
			add_description(cache, stored, reading->unsure_name ?: "", "");
	}
	*RECORD_GET(cache->frames, key) = frame;
}

bool frame_cache_describe(const struct code_map *map, uint64_t number, unsigned depth,
                          struct code_description *ret)
{
	const struct intern *descriptions = &((const struct frame_cache *)map)->descriptions;
	struct cursor in = cursor_over(intern_key(descriptions, number),
	                               intern_key_size(descriptions, number));
	struct stored_description stored;

	cursor_copy(&in, &stored, sizeof(stored));
	ret->rule = stored.rule;
	ret->line = stored.line;
	ret->gap = stored.gap;
	snprintf(ret->name, sizeof(ret->name), "%s", cursor_text(&in));
	snprintf(ret->file, sizeof(ret->file), "%s", cursor_text(&in));
	return depth == 0 && (ret->name[0] || ret->gap);
}
