#include "runtime/hotspot/metadata.h"

#include "base/memory.h"
#include "base/text.h"
#include "runtime/hotspot/unsigned5.h"

#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xff
#define MOST_DIMENSIONS 16

static bool read_symbol(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t symbol,
                        char ret[JAVA_NAME_SIZE])
{
	vm_u8(vm, symbol);
	size_t length = MIN(vm_u16(vm, symbol + layout->symbol_length), JAVA_NAME_SIZE - 1);
	vm_read(vm, symbol + layout->symbol_text, ret, length);
	ret[length] = '\0';
	return vm_u16(vm, symbol + layout->symbol_references) && !vm->failed && length &&
	       strlen(ret) == length;
}

static bool read_constant(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t pool,
                          uint64_t index, char ret[JAVA_NAME_SIZE])
{
	if (index == 0 || index >= vm_u32(vm, pool + layout->pool_length))
		return false;
	/* JDK 8 keeps a flag in the lowest bit. */
	uint64_t symbol = vm_u64(vm, pool + layout->pool_bytes + 8 * index) & ~1ULL;
	return read_symbol(vm, layout, symbol, ret);
}

bool java_class_read(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t address,
                     struct java_class *ret)
{
	uint64_t name = vm_u64(vm, address + layout->class_name);

	ret->loader = vm_u64(vm, address + layout->class_loader);
	return read_symbol(vm, layout, name, ret->name);
}

static void name_file(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t pool,
                      struct java_method *method)
{
	const char *class_name = method->holder.name;
	uint16_t index =
		vm_u16(vm, layout->pool_file ? pool + layout->pool_file
	                                     : method->holder_address + layout->class_file);
	char file[JAVA_NAME_SIZE];

	method->file[0] = '\0';
	if (method->bytecodes.has_lines && read_constant(vm, layout, pool, index, file))
		snprintf(method->file, sizeof(method->file), "%.*s%s",
		         (int)(text_basename(class_name) - class_name), class_name, file);
}

bool java_method_read(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t address,
                      struct java_method *ret)
{
	uint64_t constants = vm_u64(vm, address + layout->method_constants);
	uint64_t pool = vm_u64(vm, constants + layout->method_pool);
	uint16_t name_index = vm_u16(vm, constants + layout->method_name);
	char name[JAVA_NAME_SIZE], class_name[JAVA_NAME_SIZE];

	ret->bytecodes = (struct java_bytecodes){
		constants + layout->method_bytes,
		vm_u16(vm, constants + layout->method_code_size),
		vm_u16(vm, constants + layout->method_flags) & HAS_LINE_TABLE,
	};
	ret->holder_address = vm_u64(vm, pool + layout->pool_class);
	if (!read_constant(vm, layout, pool, name_index, name) ||
	    !java_class_read(vm, layout, ret->holder_address, &ret->holder))
		return false;
	java_class_name(ret->holder.name, class_name);
	snprintf(ret->name, sizeof(ret->name), "%s.%s", class_name, name);
	name_file(vm, layout, pool, ret);
	return !vm->failed;
}

static uint32_t read_difference(struct vm_memory *vm, uint64_t *at, unsigned version)
{
	uint32_t zigzag = vm_unsigned5(vm, at, version);

	return zigzag >> 1 ^ -(zigzag & 1);
}

/* The line table follows the bytecodes. Its entries are deltas, and are not sorted. */
uint32_t java_line(struct vm_memory *vm, const struct hotspot_layout *layout,
                   struct java_bytecodes bytecodes, int32_t index)
{
	uint64_t at = bytecodes.start + bytecodes.size;
	uint32_t wanted = MAX(index, 0);
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0;

	for (unsigned count = 0; bytecodes.has_lines && count < UINT16_MAX; count++) {
		uint8_t entry = vm_u8(vm, at++);
		if (entry == 0)
			break;
		bool is_long = entry == LONG_LINE_ENTRY;
		start += is_long ? read_difference(vm, &at, layout->version) : entry >> 3;
		line += is_long ? read_difference(vm, &at, layout->version) : entry & 7;
		if (start == wanted)
			return line;
		if (start < wanted && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return best_line;
}

/* In a generated class's name, each of these is followed by a counter, a hash or an address. */
static const char *const generated_marks[] = {
	"$$Lambda",
	"$Proxy",
	"reflect/GeneratedMethodAccessor",
	"reflect/GeneratedConstructorAccessor",
	"reflect/GeneratedSerializationConstructorAccessor",
	"CGLIB",
	"ByGuice",
	"$ByteBuddy",
	"$HibernateProxy",
	"$MockitoMock",
};

static void cut_generated_part(char *name)
{
	static const char proxy_module[] = "jdk/proxy";
	char *address = strstr(name, "+0x");

	if (address)
		*address = '\0';
	for (size_t i = 0; i < ARRAY_LENGTH(generated_marks); i++) {
		char *end = strstr(name, generated_marks[i]);
		end = end ? end + strlen(generated_marks[i]) : NULL;
		if (end && *end && strchr("$0123456789", *end))
			*end = '\0';
	}
	if (text_starts_with(name, proxy_module)) {
		char *number = name + strlen(proxy_module);
		const char *rest = number + strspn(number, "0123456789");
		memmove(number, rest, strlen(rest) + 1);
	}
}

static const char *primitive_name(char code)
{
	static const char codes[] = "BCDFIJSZ";
	static const char *const names[] = {"byte", "char", "double", "float",
	                                    "int",  "long", "short",  "boolean"};
	const char *found = code ? strchr(codes, code) : NULL;

	return found ? names[found - codes] : NULL;
}

void java_class_name(const char *internal, char ret[JAVA_NAME_SIZE])
{
	size_t dimensions = strspn(internal, "[");
	const char *name = internal + dimensions;

	if (dimensions)
		name = primitive_name(*name) ?: name + (*name == 'L');
	snprintf(ret, JAVA_NAME_SIZE - 2 * MOST_DIMENSIONS, "%.*s", (int)strcspn(name, ";"), name);
	cut_generated_part(ret);
	for (char *slash = ret; (slash = strchr(slash, '/'));)
		*slash = '.';
	char *end = ret + strlen(ret);
	for (size_t i = 0; i < MIN(dimensions, MOST_DIMENSIONS); i++)
		end = stpcpy(end, "[]");
}
