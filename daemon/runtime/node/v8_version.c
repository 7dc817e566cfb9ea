#include "runtime/node/v8_version.h"

#include "runtime/node/v8_layout.h"

/* -1 if the file lacks it. */
static int32_t constant(struct binary *binary, const char *name)
{
	int32_t value;

	return binary_read_symbol(binary, name, &value, sizeof(value)) ? value : -1;
}

static uint16_t find_version(struct binary *binary)
{
	int32_t major = constant(binary, "_ZN2v88internal7Version6major_E");
	int32_t minor = constant(binary, "_ZN2v88internal7Version6minor_E");

	if (major < 0 || major > 99 || minor < 0 || minor > 99)
		return 0;
	/* Build options change these. */
	struct v8_layout layout = v8_layout_of(V8_VERSION(major, minor));
	const struct {
		const char *name;
		int32_t value;
	} stated[] = {
		{"v8dbg_TaggedSize", 8},
		{"v8dbg_type_JSFunction__JS_FUNCTION_TYPE", layout.first_function_type},
		{"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", layout.shared_type},
		{"v8dbg_class_JSFunction__shared__SharedFunctionInfo", 8 * layout.function_shared},
	};
	for (size_t i = 0; layout.version && i < ARRAY_LENGTH(stated); i++)
		if (constant(binary, stated[i].name) != stated[i].value)
			return 0;
	return layout.version;
}

bool v8_identify(struct binary *binary, struct interpreter_file *file)
{
	file->layout.version = find_version(binary);
	return file->layout.version;
}
