#include "report/write/otlp/tables.h"

#include "base/text.h"

#define PAGE 4096

/* OpenTelemetry's names for the runtimes, by the modules of their frames. */
static const struct {
	const char *module, *type;
} runtime_types[] = {
	{"[java]", "jvm"}, {"[javascript]", "v8js"}, {"[python]", "cpython"}, {"[ruby]", "ruby"},
	{"[php]", "php"},  {"[dotnet]", "dotnet"},   {"[perl]", "perl"},      {"[erlang]", "beam"},
};

void otlp_tables_init(struct otlp_tables *tables, const struct profile *profile)
{
	struct intern *const start_empty[] = {&tables->locations, &tables->functions,
	                                      &tables->strings, &tables->attributes,
	                                      &tables->stacks};

	*tables = (struct otlp_tables){profile};
	for (size_t i = 0; i < ARRAY_LENGTH(start_empty); i++)
		intern_add(start_empty[i], "", 0);
	intern_add(&tables->modules, &(struct module){0}, sizeof(struct module));
	VECTOR_PUSH(tables->mapping_limits, 0);
}

void otlp_tables_deinit(struct otlp_tables *tables)
{
	struct intern *const all[] = {&tables->locations, &tables->functions,  &tables->links,
	                              &tables->strings,   &tables->attributes, &tables->stacks,
	                              &tables->modules,   &tables->frame_runs};

	for (size_t i = 0; i < ARRAY_LENGTH(all); i++)
		intern_deinit(all[i]);
	free(tables->mapping_limits.items);
	free(tables->run_locations.items);
	buffer_deinit(&tables->packed);
}

int32_t otlp_intern(struct otlp_tables *tables, struct intern *table,
                    const ProtobufCMessage *message)
{
	/* One more, so that an empty message has an address too. */
	tables->packed.size = 0;
	uint8_t *bytes =
		buffer_extend(&tables->packed, protobuf_c_message_get_packed_size(message) + 1);
	return intern_add(table, bytes, protobuf_c_message_pack(message, bytes));
}

int32_t otlp_add_string(struct otlp_tables *tables, const char *text)
{
	return intern_add(&tables->strings, text, strlen(text));
}

int32_t otlp_add_attribute(struct otlp_tables *tables, const char *key, Otlp__Value value)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;

	attribute.key = otlp_add_string(tables, key);
	attribute.value = &value;
	return otlp_intern(tables, &tables->attributes, &attribute.base);
}

static int32_t add_function(struct otlp_tables *tables, const struct frame *frame)
{
	Otlp__Function function = OTLP__FUNCTION__INIT;

	function.name = otlp_add_string(
		tables, frame->name ? profile_string(tables->profile, frame->name) : "[unknown]");
	function.filename = otlp_add_string(tables, profile_string(tables->profile, frame->file));
	if (frame_has_start_line(frame) && frame->start_line != UNKNOWN_START_LINE)
		function.start_line = frame->start_line;
	return otlp_intern(tables, &tables->functions, &function.base);
}

static int32_t add_mapping(struct otlp_tables *tables, const struct frame *frame)
{
	struct module module = *profile_module(tables->profile, frame->module);

	if (!module.path)
		return 0;
	/* For generated code this is not a build id, but a token for the process. */
	if (frame->kind == FRAME_JIT)
		module.build_id = 0;

	uint32_t index = intern_add(&tables->modules, &module, sizeof(module));
	if (index == tables->mapping_limits.count)
		VECTOR_PUSH(tables->mapping_limits, PAGE);
	uint64_t *limit = &tables->mapping_limits.items[index];
	*limit = MAX(*limit, (frame->address | (PAGE - 1)) + 1);
	return index;
}

/* NULL where it is not known. */
static const char *frame_type(const struct profile *profile, const struct frame *frame)
{
	const char *path = profile_string(profile, profile_module(profile, frame->module)->path);

	if (frame->kind == FRAME_KERNEL)
		return "kernel";
	if (frame_has_start_line(frame))
		return "go";
	for (size_t i = 0; i < ARRAY_LENGTH(runtime_types); i++)
		if (text_equal(path, runtime_types[i].module))
			return runtime_types[i].type;
	return frame->kind == FRAME_NATIVE && *path ? "native" : NULL;
}

static int32_t add_location(struct otlp_tables *tables, const uint32_t *frames, size_t count)
{
	uint32_t run = intern_add(&tables->frame_runs, frames, count * sizeof(*frames));

	if (run < tables->run_locations.count)
		return tables->run_locations.items[run];

	const struct frame *outer = profile_frame(tables->profile, frames[0]);
	const char *type = frame_type(tables->profile, outer);
	int32_t attribute =
		type ? otlp_add_attribute(tables, "profile.frame.type", otlp_text(type)) : 0;
	Otlp__Location location = OTLP__LOCATION__INIT;
	AUTO_FREE Otlp__Line *lines = allocate(count, sizeof(*lines));
	AUTO_FREE Otlp__Line **pointers = location.lines = allocate(count, sizeof(*pointers));
	for (Otlp__Line *line = lines; count > 0; line++) {
		const struct frame *frame = profile_frame(tables->profile, frames[--count]);
		otlp__line__init(line);
		line->function = add_function(tables, frame);
		line->line = frame->line;
		pointers[location.n_lines++] = line;
	}
	location.mapping = add_mapping(tables, outer);
	location.address = outer->address;
	location.n_attributes = attribute != 0;
	location.attributes = &attribute;
	VECTOR_PUSH(tables->run_locations, otlp_intern(tables, &tables->locations, &location.base));
	return tables->run_locations.items[run];
}

int32_t otlp_add_stack(struct otlp_tables *tables, struct stack stack)
{
	Otlp__Stack entry = OTLP__STACK__INIT;
	AUTO_FREE int32_t *locations = entry.locations = allocate(stack.depth, sizeof(*locations));

	for (size_t end = stack.depth, at = end; at-- > 0;) {
		if (at > 0 &&
		    profile_frame(tables->profile, stack.frames[at])->kind == FRAME_INLINED)
			continue;
		locations[entry.n_locations++] = add_location(tables, stack.frames + at, end - at);
		end = at;
	}
	return otlp_intern(tables, &tables->stacks, &entry.base);
}

static void pack_mappings(struct otlp_tables *tables, struct intern *mappings)
{
	for (uint32_t index = 0; index < tables->modules.count; index++) {
		const struct module *module = intern_key(&tables->modules, index);
		const char *build_id = profile_string(tables->profile, module->build_id);
		int32_t attribute =
			*build_id ? otlp_add_attribute(tables, "process.executable.build_id.gnu",
		                                       otlp_text(build_id))
				  : 0;
		Otlp__Mapping mapping = OTLP__MAPPING__INIT;
		mapping.memory_limit = tables->mapping_limits.items[index];
		mapping.filename =
			otlp_add_string(tables, profile_string(tables->profile, module->path));
		mapping.n_attributes = attribute != 0;
		mapping.attributes = &attribute;
		otlp_intern(tables, mappings, &mapping.base);
	}
}

static ProtobufCBinaryData *entries_of(const struct intern *table, size_t *count)
{
	ProtobufCBinaryData *entries = allocate(table->count, sizeof(*entries));

	for (uint32_t id = 0; id < table->count; id++)
		entries[id] =
			(ProtobufCBinaryData){intern_key_size(table, id), intern_key(table, id)};
	*count = table->count;
	return entries;
}

#define LIST_ENTRIES(dictionary, field, table)                                   \
	AUTO_FREE __attribute__((unused)) ProtobufCBinaryData *field##_entries = \
		(dictionary).field = entries_of(table, &(dictionary).n_##field)

void otlp_put_tables(struct otlp_tables *tables, FILE *out)
{
	AUTO_INTERN struct intern mappings = {0};
	Otlp__Dictionary dictionary = OTLP__DICTIONARY__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

	pack_mappings(tables, &mappings);
	LIST_ENTRIES(dictionary, mappings, &mappings);
	LIST_ENTRIES(dictionary, locations, &tables->locations);
	LIST_ENTRIES(dictionary, functions, &tables->functions);
	LIST_ENTRIES(dictionary, links, &tables->links);
	LIST_ENTRIES(dictionary, strings, &tables->strings);
	LIST_ENTRIES(dictionary, attributes, &tables->attributes);
	LIST_ENTRIES(dictionary, stacks, &tables->stacks);
	request.dictionary = &dictionary;
	otlp_put_request(&request, out);
}

struct file_sink {
	ProtobufCBuffer base;
	FILE *out;
};

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
	if (size > 0)
		fwrite_unlocked(bytes, 1, size, ((struct file_sink *)sink)->out);
}

void otlp_put_request(const Otlp__Request *request, FILE *out)
{
	struct file_sink sink = {{append}, out};

	otlp__request__pack_to_buffer(request, &sink.base);
}
