#include "sample/core_types.h"

#include <bpf/btf.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/memory.h"
#include "base/text.h"

DEFINE_CLEANUP(struct btf *, btf__free)

struct type_copy {
	const struct btf *from;
	struct btf *to;
	uint32_t *ids; /* In `to`, by id in `from`; 0 until it is copied. */
};

/* The `index`th id that a type refers to, or NULL past the last. */
static uint32_t *reference(const struct btf_type *constant, unsigned index)
{
	struct btf_type *type = (struct btf_type *)constant;

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !index && (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type))
	               ? &type->type
	               : NULL;
}

static int copy_type(struct type_copy *copy, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(copy->from, id);

	if (!id || copy->ids[id])
		return (int)copy->ids[id];
	int added = btf__add_type(copy->to, copy->from, type);
	TRY(added);
	copy->ids[id] = added;
	for (unsigned i = 0; reference(type, i); i++) {
		/* No relocation goes through a pointer. */
		int inner = btf_is_ptr(type) ? 0 : copy_type(copy, *reference(type, i));
		TRY(inner);
		*reference(btf__type_by_id(copy->to, added), i) = inner;
	}
	return added;
}

/* Without the ___suffix that tells two versions of a type apart. Empty for what is no such type. */
static struct intern_bytes name_of(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!btf_is_composite(type) && !btf_is_any_enum(type) && !btf_is_typedef(type))
		return (struct intern_bytes){""};
	const char *name = btf__name_by_offset(btf, type->name_off), *suffix = strstr(name, "___");
	return (struct intern_bytes){name, suffix ? (size_t)(suffix - name) : strlen(name)};
}

/* The kernel's that are named as one of the object's, and all that they contain. */
static struct btf *choose_types(const struct btf *kernel, const struct btf *object)
{
	AUTO(btf__free) struct btf *chosen = btf__new_empty();
	AUTO_FREE uint32_t *ids = allocate(btf__type_cnt(kernel), sizeof(*ids));
	AUTO_INTERN struct intern names = {0};

	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		struct intern_bytes name = name_of(object, id);
		intern_add(&names, name.bytes, name.size);
	}
	for (uint32_t id = 1; chosen && id < btf__type_cnt(kernel); id++) {
		struct intern_bytes name = name_of(kernel, id);
		if (name.size && intern_find(&names, name.bytes, name.size) != INTERN_ABSENT &&
		    copy_type(&(struct type_copy){kernel, chosen, ids}, id) < 0)
			return NULL;
	}
	return TAKE(chosen);
}

static int write_types(int fd, const struct btf *object)
{
	AUTO(btf__free) struct btf *kernel = btf__load_vmlinux_btf();
	AUTO(btf__free) struct btf *chosen = kernel ? choose_types(kernel, object) : NULL;
	uint32_t size;
	const void *bytes = chosen ? btf__raw_data(chosen, &size) : NULL;

	if (!bytes)
		return -errno;
	return write(fd, bytes, size) == size ? 0 : -ENOMEM;
}

static struct bpf_object *open_with(int types_fd, const void *bytes, size_t size)
{
	AUTO_FREE char *path = format_text("/proc/self/fd/%d", types_fd);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);

	return bpf_object__open_mem(bytes, size, &options);
}

struct bpf_object *core_types_open(const void *original, const void *bytes, size_t size)
{
	static VECTOR(struct known_types {
		const void *original;
		int fd;
	}) known;

	for (size_t i = 0; i < known.count; i++)
		if (known.items[i].original == original)
			return open_with(known.items[i].fd, bytes, size);

	/* libbpf reads the file only when it loads the object. */
	AUTO_CLOSE int fd = memfd_create("types", MFD_CLOEXEC);
	struct bpf_object *object = fd < 0 ? NULL : open_with(fd, bytes, size);
	int status = object ? write_types(fd, bpf_object__btf(object)) : -errno;
	if (status < 0) {
		bpf_object__close(object);
		errno = -status;
		return NULL;
	}
	VECTOR_PUSH(known, (struct known_types){original, fd});
	fd = -1;
	return object;
}
