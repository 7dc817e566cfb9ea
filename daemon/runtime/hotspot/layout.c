#include "runtime/hotspot/layout.h"

#include "base/memory.h"
#include "base/text.h"

#define MOST_ENTRIES 4096
#define LONGEST_NAME 64

struct wanted {
	size_t place; /* An offset in struct hotspot_layout. */
	bool is_required;
	const char *names[4];
};

#define X(member, is_required, ...) \
	{offsetof(struct hotspot_layout, member), is_required, {__VA_ARGS__}},
static const struct wanted fields[] = {HOTSPOT_FIELDS(X)};
static const struct wanted types[] = {HOTSPOT_TYPES(X)};
#undef X

struct table_reader {
	struct vm_memory *vm;
	symbol_finder *find;
	void *context;
	struct hotspot_layout *layout;
	bool is_found[sizeof(struct hotspot_layout) / sizeof(uint64_t)];
};

/* The tables' own layout is in exported variables. */
static uint64_t variable(struct table_reader *reader, const char *suffix)
{
	char name[LONGEST_NAME];

	snprintf(name, sizeof(name), "gHotSpotVM%s", suffix);
	return vm_u64(reader->vm, reader->find(reader->context, name));
}

static const struct wanted *find_wanted(const struct wanted *list, size_t count, const char *name,
                                        bool is_prefix)
{
	for (const struct wanted *each = list; each < list + count; each++)
		for (size_t i = 0; i < ARRAY_LENGTH(each->names) && each->names[i]; i++)
			if (is_prefix ? text_starts_with(each->names[i], name)
			              : text_equal(each->names[i], name))
				return each;
	return NULL;
}

static void keep(struct table_reader *reader, const struct wanted *wanted, uint64_t value)
{
	memcpy((char *)reader->layout + wanted->place, &value, sizeof(value));
	reader->is_found[wanted->place / sizeof(value)] = true;
}

static void read_fields(struct table_reader *reader)
{
	struct vm_memory *vm = reader->vm;
	uint64_t entry = variable(reader, "Structs");
	uint64_t stride = variable(reader, "StructEntryArrayStride");
	uint64_t type_at = variable(reader, "StructEntryTypeNameOffset");
	uint64_t field_at = variable(reader, "StructEntryFieldNameOffset");
	uint64_t offset_at = variable(reader, "StructEntryOffsetOffset");
	uint64_t address_at = variable(reader, "StructEntryAddressOffset");
	char name[2 * LONGEST_NAME + 2];
	uint64_t last_type = 0;
	size_t length = 0; /* Of "Type::", or 0 if no field of that type is wanted. */

	for (size_t i = 0; i < MOST_ENTRIES; i++, entry += stride) {
		uint64_t type = vm_u64(vm, entry + type_at);
		if (!type)
			return;
		if (type != last_type) {
			vm_text(vm, type, name, LONGEST_NAME);
			length = stpcpy(name + strlen(name), "::") - name;
			if (!find_wanted(fields, ARRAY_LENGTH(fields), name, true))
				length = 0;
		}
		last_type = type;
		if (!length)
			continue;
		vm_text(vm, vm_u64(vm, entry + field_at), name + length, LONGEST_NAME);
		const struct wanted *wanted =
			find_wanted(fields, ARRAY_LENGTH(fields), name, false);
		if (wanted)
			keep(reader, wanted,
			     vm_u64(vm, entry + address_at) ?: vm_u64(vm, entry + offset_at));
	}
}

static void read_types(struct table_reader *reader)
{
	struct vm_memory *vm = reader->vm;
	uint64_t entry = variable(reader, "Types");
	uint64_t stride = variable(reader, "TypeEntryArrayStride");
	uint64_t name_at = variable(reader, "TypeEntryTypeNameOffset");
	uint64_t size_at = variable(reader, "TypeEntrySizeOffset");
	char name[LONGEST_NAME];

	for (size_t i = 0; i < MOST_ENTRIES && vm_u64(vm, entry + name_at); i++, entry += stride) {
		vm_text(vm, vm_u64(vm, entry + name_at), name, sizeof(name));
		const struct wanted *wanted = find_wanted(types, ARRAY_LENGTH(types), name, false);
		if (wanted)
			keep(reader, wanted, vm_u64(vm, entry + size_at));
	}
}

static bool has_all(const struct table_reader *reader, const struct wanted *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (list[i].is_required && !reader->is_found[list[i].place / sizeof(uint64_t)])
			return false;
	return true;
}

bool hotspot_read_layout(struct vm_memory *vm, symbol_finder *find, void *context,
                         struct hotspot_layout *ret)
{
	struct table_reader reader = {vm, find, context, ret};

	*ret = (struct hotspot_layout){0};
	read_fields(&reader);
	read_types(&reader);
	ret->version = vm_u32(vm, ret->major_version);
	/* Up to JDK 8, which had one code heap, HotSpot had its own versions: 25 is JDK 8. */
	if (ret->only_heap)
		ret->version = ret->version == 25 ? 8 : 0;
	return !vm->failed && ret->version >= OLDEST_JDK && ret->version <= NEWEST_JDK &&
	       ret->pc_bytes && has_all(&reader, fields, ARRAY_LENGTH(fields)) &&
	       has_all(&reader, types, ARRAY_LENGTH(types));
}
