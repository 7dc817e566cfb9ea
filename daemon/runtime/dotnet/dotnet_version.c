#include "runtime/dotnet/dotnet_version.h"

#include <jansson.h>

#include "base/json.h"

#define VERSION_TEXT "@(#)Version "
#define DESCRIPTOR_TEXT "{\"version\":"
#define LONGEST_DESCRIPTOR (64 * KIB)
#define FIRST_DESCRIBED 10

/* .NET 8 and 9 do not publish these offsets in a descriptor, and ship no header. */
static const struct dotnet_layout undescribed[FIRST_DESCRIBED] = {
	[8] = {0, 272, 120, 1152, 448},
	[9] = {0, 280, 120, 984, 448},
};

/* 0 if the descriptor lacks the member. An entry is an offset, or a list of offset and type. */
static uint16_t offset_of(const json_t *descriptor, const char *type, const char *member)
{
	json_t *value = json_object_get(json_object_get(json_object_get(descriptor, "types"), type),
	                                member);

	return json_integer_value(json_is_array(value) ? json_array_get(value, 0) : value);
}

/* The runtime describes itself in JSON, for debuggers. */
static bool read_descriptor(struct binary *binary, struct dotnet_layout *ret)
{
	static const struct {
		const char *type, *member;
		uint16_t offset;
	} unchanged[] = {
		{"RangeSection", "HeapList", 40},
		{"CodeHeapListNode", "HeaderMap", 40},
		{"RealCodeHeader", "MethodDesc", 24},
		{"RealCodeHeader", "UnwindInfos", 36},
		{"MethodDescChunk", "FlagsAndTokenRange", 18},
		{"MethodTable", "Module", 24},
		{"DynamicMethodDesc", "MethodName", 32},
		{"ReadyToRunInfo", "CompositeInfo", 40},
		{"ReadyToRunInfo", "RuntimeFunctions", 80},
	};
	struct elf_addr at =
		binary_search(binary, ".rodata", DESCRIPTOR_TEXT, strlen(DESCRIPTOR_TEXT));
	struct elf_range data = binary_section(binary, ".rodata");
	AUTO_FREE char *text = allocate(LONGEST_DESCRIPTOR + 1, 1);

	if (!at.v || !binary_read(binary, at, text, MIN(LONGEST_DESCRIPTOR, data.end - at.v)))
		return false;
	json_auto_t *descriptor = json_loads(text, 0, NULL);
	for (size_t i = 0; i < ARRAY_LENGTH(unchanged); i++)
		if (offset_of(descriptor, unchanged[i].type, unchanged[i].member) !=
		    unchanged[i].offset)
			return false;
	ret->module_assembly = offset_of(descriptor, "Module", "PEAssembly");
	ret->image_layout = offset_of(descriptor, "PEImage", "LoadedImageLayout");
	ret->module_precompiled = offset_of(descriptor, "Module", "ReadyToRunInfo");
	ret->precompiled_methods =
		offset_of(descriptor, "ReadyToRunInfo", "EntryPointToMethodDescMap") +
		offset_of(descriptor, "HashMap", "Buckets");
	return true;
}

static unsigned long major_version(struct binary *binary)
{
	struct elf_addr at = binary_search(binary, ".data", VERSION_TEXT, strlen(VERSION_TEXT));
	char text[4] = "";

	if (at.v)
		binary_read(binary, (struct elf_addr){at.v + strlen(VERSION_TEXT)}, text,
		            sizeof(text) - 1);
	return strtoul(text, NULL, 10);
}

bool dotnet_identify(struct binary *binary, struct interpreter_file *file)
{
	struct dotnet_layout layout = {0};
	uint64_t table = binary_symbol(binary, "g_dacTable");
	unsigned long version = major_version(binary);

	if (version < FIRST_DESCRIBED)
		layout = undescribed[version];
	else if (!read_descriptor(binary, &layout))
		return true;
	layout.table = table;
	memcpy(file->layout.own, &layout, sizeof(layout));
	/* Only the unwind data of x86-64 is read. */
	if (table && layout.module_assembly && UNWINDS_32_BIT)
		file->layout.version = version;
	return true;
}
