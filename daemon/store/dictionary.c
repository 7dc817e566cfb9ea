#include "store/dictionary.h"

#include "profile/quality.h"

struct dictionary *dictionary_create(int64_t id)
{
	struct dictionary *dictionary = NEW(struct dictionary);

	dictionary->id = id;
	dictionary->names = profile_create(PROFILE_OTHER);
	pairs_init(&dictionary->nodes);
	dictionary->nodes.is_tree = true;
	pairs_init(&dictionary->labelled_stacks);
	for (int table = 0; table < TABLE_COUNT; table++)
		dictionary->saved[table] = 1;
	return dictionary;
}

void dictionary_destroy(struct dictionary *dictionary)
{
	if (!dictionary)
		return;
	profile_destroy(dictionary->names);
	pairs_deinit(&dictionary->nodes);
	pairs_deinit(&dictionary->labelled_stacks);
	free(dictionary->renamed.items);
	origins_deinit(&dictionary->known);
	free(dictionary);
}

uint32_t dictionary_count(const struct dictionary *dictionary, enum dictionary_table table)
{
	const uint32_t counts[TABLE_COUNT] = {
		[TABLE_STRINGS] = dictionary->names->strings.count,
		[TABLE_MODULES] = dictionary->names->modules.count,
		[TABLE_FRAMES] = dictionary->names->frames.count,
		[TABLE_NODES] = dictionary->nodes.count,
		[TABLE_LABEL_SETS] = dictionary->names->label_sets.count,
		[TABLE_LABELLED_STACKS] = dictionary->labelled_stacks.count,
	};

	return counts[table];
}

size_t dictionary_memory(const struct dictionary *dictionary)
{
	return profile_memory(dictionary->names) + pairs_memory(&dictionary->nodes) +
	       pairs_memory(&dictionary->labelled_stacks);
}

bool dictionary_has_unsaved(const struct dictionary *dictionary)
{
	for (int table = 0; table < TABLE_COUNT; table++)
		if (dictionary_count(dictionary, table) > dictionary->saved[table])
			return true;
	return dictionary->renamed.count > 0;
}

void dictionary_amend(struct dictionary *dictionary, const struct profile *names)
{
	uint32_t saved = dictionary->saved[TABLE_FRAMES];
	AUTO_FREE bool *was_unnamed = allocate(saved, sizeof(bool));

	for (uint32_t id = 1; id < saved; id++)
		was_unnamed[id] = frame_is_unnamed(profile_frame(dictionary->names, id));
	if (profile_amend(dictionary->names, names) == 0)
		return;
	for (uint32_t id = 1; id < saved; id++)
		if (was_unnamed[id] && !frame_is_unnamed(profile_frame(dictionary->names, id)))
			VECTOR_PUSH(dictionary->renamed, id);
}

static void recall(const struct id_list *known, const struct id_list *origins, uint32_t *ids)
{
	for (size_t id = 0; id < origins->count; id++)
		if (origins->items[id] < known->count)
			ids[id] = known->items[origins->items[id]];
}

static void remember(struct id_list *known, const struct id_list *origins, const uint32_t *ids)
{
	for (size_t id = 0; id < origins->count; id++) {
		while (known->count <= origins->items[id])
			VECTOR_PUSH(*known, 0);
		known->items[origins->items[id]] = ids[id];
	}
}

struct importer importer_between(struct dictionary *to, const struct profile *from,
                                 const struct origins *origins)
{
	struct importer importer = {
		.dictionary = to,
		.copier = copier_between(to->names, from),
		.nodes = allocate(from->stacks.count, sizeof(uint32_t)),
	};

	if (!origins || !origins->source)
		return importer;
	if (to->known.source != origins->source)
		to->known.frames.count = to->known.stacks.count = 0;
	to->known.source = origins->source;
	recall(&to->known.frames, &origins->frames, importer.copier.frames);
	recall(&to->known.stacks, &origins->stacks, importer.nodes);
	importer.origins = origins;
	return importer;
}

void importer_deinit(struct importer *importer)
{
	struct origins *known = &importer->dictionary->known;

	if (importer->origins) {
		remember(&known->frames, &importer->origins->frames, importer->copier.frames);
		remember(&known->stacks, &importer->origins->stacks, importer->nodes);
	}
	copier_deinit(&importer->copier);
	free(importer->nodes);
}

/* The leaf node, doubled, plus one if the stack stands for lost samples. */
static uint32_t import_stack(struct importer *importer, uint32_t id)
{
	if (!importer->nodes[id]) {
		struct stack stack = profile_stack(importer->copier.from, id);
		uint32_t node = 0;
		for (size_t i = 0; i < stack.depth; i++) {
			uint32_t frame = copier_frame(&importer->copier, stack.frames[i]);
			node = pairs_add(&importer->dictionary->nodes, (struct pair){node, frame});
		}
		importer->nodes[id] = node * 2 + stack_is_lost(importer->copier.from, id);
	}
	return importer->nodes[id];
}

static uint32_t import_labels(struct importer *importer, uint32_t id)
{
	uint32_t *known = &importer->copier.label_sets[id];

	if (!*known)
		*known = copier_some_labels(&importer->copier, id, ~THREAD_LABELS);
	return *known;
}

uint32_t importer_labelled_stack(struct importer *importer, const struct row *row)
{
	uint32_t stack = import_stack(importer, row->stack);
	struct pair pair = {import_labels(importer, row->labels) * 2 + (stack & 1), stack >> 1};

	return pairs_add(&importer->dictionary->labelled_stacks, pair);
}
