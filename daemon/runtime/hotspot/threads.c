#include "runtime/hotspot/threads.h"

#include "base/clock.h"
#include "base/text.h"

/* The limit for one scan of the thread list. After this many in a second, the next scan waits. */
#define MOST_THREADS 8192
/* A thread may be renamed without a change in its first 15 bytes. */
#define NAME_LIFETIME (10 * SECOND)
#define FIRST_VERSION_WITH_HANDLES 16
#define FIRST_FIELD 8
#define LARGEST_THREAD_OBJECT 256
#define LARGEST_STRING_OBJECT 32
#define MOST_FAILED_SEARCHES 64

enum reference_form {
	COMPRESSED,
	PLAIN,
	COLOURED, /* Generational ZGC's. */
	REFERENCE_FORMS,
};

/* The possible offsets of an array's length and items. They depend on the object header's size. */
static const struct {
	uint8_t length, items;
} array_forms[] = {{12, 16}, {8, 12}, {16, 24}, {16, 20}};

struct name_reader {
	struct vm_memory *vm;
	const struct hotspot_layout *layout;
	const char *kernel_name;
	uint64_t base;
	unsigned shift;
	char name[JAVA_THREAD_NAME_SIZE];
};

void java_threads_deinit(struct java_threads *threads)
{
	RECORDS_DEINIT(threads->by_id);
	RECORDS_DEINIT(threads->listed);
	intern_deinit(&threads->names);
}

size_t java_threads_memory(const struct java_threads *threads)
{
	return RECORDS_MEMORY(threads->by_id) + RECORDS_MEMORY(threads->listed) +
	       intern_memory(&threads->names);
}

bool java_thread_find(const struct java_threads *threads, const struct raw_sample *sample,
                      const char **ret)
{
	const struct java_thread *thread = RECORD_FIND(threads->by_id, sample->tid);

	if (!thread || sample->time > thread->read_at + (thread->name ? NAME_LIFETIME : SECOND) ||
	    strncmp(thread->kernel_name, sample->thread, TASK_NAME_SIZE) != 0)
		return false;
	*ret = thread->name ? intern_key(&threads->names, thread->name - 1) : NULL;
	return true;
}

static uint32_t id_of(struct vm_memory *vm, const struct hotspot_layout *layout, uint64_t thread)
{
	return vm_u32(vm, vm_u64(vm, thread + layout->thread_system) + layout->thread_id);
}

static bool may_list_threads(struct java_threads *threads, int64_t now)
{
	if (now - threads->second_began >= SECOND) {
		threads->second_began = now;
		threads->entries_read = 0;
	}
	return threads->entries_read < MOST_THREADS;
}

/*
 * Scans the thread list, newest first. It goes twice as far as the wanted thread, so that looking
 * up each thread in turn takes few scans. Gives 0 if the thread is not there.
 */
static uint64_t list_threads(struct vm_memory *vm, const struct hotspot_layout *layout,
                             struct java_threads *threads, uint32_t wanted)
{
	bool is_array = layout->thread_list;
	uint64_t list = is_array ? vm_u64(vm, layout->thread_list) : 0;
	uint32_t count = is_array ? vm_u32(vm, list + layout->thread_list_length) : MOST_THREADS;
	uint64_t items = is_array ? vm_u64(vm, list + layout->thread_list_items) : 0;
	uint64_t link = layout->first_thread;
	uint64_t match = 0;

	for (uint64_t i = 0, end = MIN(count, MOST_THREADS); i < end && !vm->failed; i++) {
		uint64_t thread = vm_u64(vm, is_array ? items + 8 * (count - 1 - i) : link);
		if (!thread)
			break;
		uint32_t id = id_of(vm, layout, thread);
		vm->failed = false; /* It may have just ended. */
		*RECORD_GET(threads->listed, id) = thread;
		threads->entries_read++;
		if (id == wanted && !match) {
			match = thread;
			end = MIN(end, 2 * i);
		}
		link = thread + layout->thread_next;
	}
	return match;
}

static uint64_t without_colour(uint64_t reference)
{
#if defined(__x86_64__)
	/* One of four bits is set, and the address begins above it. */
	return reference & 0xf000 ? reference >> (__builtin_ctzll(reference & 0xf000) + 1) : 0;
#else
	return reference >> 16;
#endif
}

static uint64_t follow(struct name_reader *reader, uint64_t field, enum reference_form form)
{
	reader->vm->failed = false;
	uint64_t value = form == COMPRESSED ? vm_u32(reader->vm, field) : vm_u64(reader->vm, field);
	if (form == COMPRESSED)
		return value ? reader->base + (value << reader->shift) : 0;
	return form == COLOURED ? without_colour(value) : value;
}

/* Modified UTF-8, as the JVM gives the kernel: each half of a surrogate pair takes three bytes. */
static char *put_character(char *out, unsigned code)
{
	if (code && code < 0x80) {
		*out++ = (char)code;
		return out;
	}
	if (code >= 0x800)
		*out++ = (char)(0xe0 | code >> 12);
	*out++ = (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
	*out++ = (char)(0x80 | (code & 0x3f));
	return out;
}

/* From JDK 26 the kernel gets both ends of a long name, with two dots between them. */
static bool agrees(const char *name, const char *kernel_name)
{
	return text_starts_with(name, kernel_name) ||
	       (strncmp(name, kernel_name, 7) == 0 && strncmp(kernel_name + 7, "..", 2) == 0 &&
	        text_ends_with(name, kernel_name + 9));
}

static bool read_text(struct name_reader *reader, uint64_t items, uint32_t length, uint64_t width)
{
	char *out = reader->name;

	for (uint64_t i = 0; i < length && out + 4 <= reader->name + sizeof(reader->name); i++)
		out = put_character(out, width == 1 ? vm_u8(reader->vm, items + i)
		                                    : vm_u16(reader->vm, items + 2 * i));
	*out = '\0';
	return !reader->vm->failed && agrees(reader->name, reader->kernel_name);
}

/* After JDK 8 a String's text is an array of bytes, with one or two for each character. */
static bool read_array(struct name_reader *reader, uint64_t array, unsigned form)
{
	uint32_t length = vm_u32(reader->vm, array + array_forms[form].length);
	uint64_t items = array + array_forms[form].items;

	if (length > UINT16_MAX)
		return false;
	if (reader->layout->version == 8)
		return read_text(reader, items, length, 2);
	return read_text(reader, items, length, 1) || read_text(reader, items, length / 2, 2);
}

static bool read_name(struct name_reader *reader, uint64_t object, struct name_path path)
{
	uint64_t string = follow(reader, object + path.name_offset, path.reference_form);
	uint64_t array =
		string ? follow(reader, string + path.value_offset, path.reference_form) : 0;

	return array && read_array(reader, array, path.array_form);
}

static bool search_string(struct name_reader *reader, uint64_t object, struct name_path *path)
{
	for (path->value_offset = FIRST_FIELD; path->value_offset < LARGEST_STRING_OBJECT;
	     path->value_offset += 4)
		for (path->array_form = 0; path->array_form < ARRAY_LENGTH(array_forms);
		     path->array_form++)
			if (read_name(reader, object, *path))
				return true;
	return false;
}

/* The JVM's tables omit Java classes, so search the Thread object for its only String field. */
static bool search_name(struct name_reader *reader, uint64_t object, struct name_path *path)
{
	for (path->name_offset = FIRST_FIELD; path->name_offset < LARGEST_THREAD_OBJECT;
	     path->name_offset += 4) {
		uint64_t string = follow(reader, object + path->name_offset, path->reference_form);
		if (string && string % 8 == 0 && (vm_u8(reader->vm, string), !reader->vm->failed) &&
		    search_string(reader, object, path))
			return true;
	}
	return false;
}

static uint64_t object_of(struct name_reader *reader, uint64_t thread, enum reference_form form)
{
	uint64_t field = thread + reader->layout->thread_object;

	if (reader->layout->version >= FIRST_VERSION_WITH_HANDLES)
		field = follow(reader, field, PLAIN);
	return follow(reader, field, form == COLOURED ? COLOURED : PLAIN);
}

static bool name_thread(struct name_reader *reader, struct java_threads *threads, uint64_t thread)
{
	struct name_path path = threads->path;

	reader->base = vm_u64(reader->vm, reader->layout->oop_base);
	reader->shift = vm_u32(reader->vm, reader->layout->oop_shift) % 32;
	if (path.name_offset)
		return read_name(reader, object_of(reader, thread, path.reference_form), path);
	for (; path.reference_form < REFERENCE_FORMS &&
	       threads->failed_searches < MOST_FAILED_SEARCHES;
	     path.reference_form++) {
		if (search_name(reader, object_of(reader, thread, path.reference_form), &path)) {
			threads->path = path;
			return true;
		}
	}
	threads->failed_searches++;
	return false;
}

static uint64_t find_listed(struct vm_memory *vm, const struct hotspot_layout *layout,
                            const struct java_threads *threads, uint32_t id)
{
	const uint64_t *thread = RECORD_FIND(threads->listed, id);
	bool is_current = thread && id_of(vm, layout, *thread) == id;

	vm->failed = false;
	return is_current ? *thread : 0;
}

void java_thread_read(struct vm_memory *vm, const struct hotspot_layout *layout,
                      struct java_threads *threads, const struct raw_sample *sample,
                      uint32_t inner_id, int64_t now)
{
	struct java_thread *known = RECORD_GET(threads->by_id, sample->tid);
	bool is_same = strncmp(known->kernel_name, sample->thread, TASK_NAME_SIZE) == 0;
	uint64_t thread = find_listed(vm, layout, threads, inner_id);
	struct name_reader reader = {vm, layout, known->kernel_name};
	bool is_unlisted =
		!thread && ((is_same && known->is_unlisted) || threads->listed_at >= sample->time);

	if (!thread && !is_unlisted && inner_id && may_list_threads(threads, now)) {
		thread = list_threads(vm, layout, threads, inner_id);
		is_unlisted = !thread;
		if (is_unlisted)
			threads->listed_at = now;
	}
	/*
	 * A thread that has just ended, or whose name object is being moved, keeps its cached name.
	 * A running thread that was not found may be a new one with the same id, so it does not.
	 */
	bool keeps_name = is_same && (thread || !inner_id);
	*known = (struct java_thread){now, .name = keeps_name ? known->name : 0, is_unlisted};
	memcpy(known->kernel_name, sample->thread, TASK_NAME_SIZE - 1);
	if (thread && name_thread(&reader, threads, thread))
		known->name = intern_add(&threads->names, reader.name, strlen(reader.name) + 1) + 1;
}
