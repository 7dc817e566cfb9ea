#include "runtime/jit/jit_file.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"

#define CHUNK (64 * KIB)
#define LONGEST_RECORD (16 * KIB)
#define MOST_READ_AT_ONCE (16 * MIB)
#define LARGEST_FILE (UINT64_C(1) << 40)
#define BATCH 32768
#define FINGERPRINT_SPAN 512
/* A small file's names are all kept, so that they outlive a rewrite. */
#define EAGER_NAMES (64 * KIB)
#define MOST_NAMES MIB
/* Longer than a sample can wait in the rings and then in the queue. */
#define REMEMBERED_TIME (10 * SECOND)

/* The start of each key in `names`, before the text. A code_range may cover only part of it. */
struct extent {
	uint64_t start, size;
};

/* One pass over the newly appended part of the file. */
struct reading {
	struct jit_file *file;
	struct code_ranges batch;
	uint64_t first; /* The offset at which the pass began. */
	int64_t earliest, latest; /* Its records were written between these. */
	struct growth_marks marks;
	size_t next_mark;
	int64_t wall_offset;
};

void jit_file_init(struct jit_file *file, const struct jit_format *format, int64_t since)
{
	*file = (struct jit_file){format, -1, .names.holds_text = true, .checked_at = since};
}

static void forget_names(struct jit_file *file)
{
	code_index_forget_names(&file->index);
	intern_deinit(&file->names);
}

static void rewind_file(struct jit_file *file)
{
	file->consumed = file->size = 0;
	file->modified = 0;
	file->is_mid_line = false;
}

void jit_file_forget(struct jit_file *file)
{
	code_index_deinit(&file->index);
	forget_names(file);
	rewind_file(file);
	growth_unwatch(TAKE(file->watch));
	file->checked_at = 0;
}

void jit_file_deinit(struct jit_file *file)
{
	jit_file_forget(file);
	close_scoped(&file->fd);
}

size_t jit_file_memory(const struct jit_file *file)
{
	return code_index_memory(&file->index) + intern_memory(&file->names);
}

void jit_file_adopt(struct jit_file *file, int fd)
{
	growth_unwatch(TAKE(file->watch));
	close_scoped(&file->fd);
	file->fd = fd;
	rewind_file(file);
}

static uint32_t keep_name(struct jit_file *file, const struct jit_record *record,
                          struct extent extent)
{
	struct {
		struct extent extent;
		char text[2 * EMBER_MAX_NAME];
	} key;
	size_t length = MIN(record->name_length, sizeof(key.text));

	key.extent = extent;
	memcpy(key.text, record->name, length);
	/* The names are cleaned later, but a NUL would hide the rest. */
	for (char *at = key.text; (at = memchr(at, '\0', key.text + length - at));)
		*at = '?';
	return 1 + intern_add(&file->names, &key, sizeof(extent) + length);
}

void jit_file_code(const struct jit_file *file, const struct code_range *range, uint64_t address,
                   struct generated_code *ret)
{
	const char *key = intern_key(&file->names, range->name - 1);
	struct extent extent;

	memcpy(&extent, key, sizeof(extent));
	*ret = (struct generated_code){key + sizeof(extent), extent.size, address - extent.start};
}

bool jit_file_read_name(struct jit_file *file, struct code_range *range)
{
	uint8_t bytes[LONGEST_RECORD];
	struct jit_record record;

	if (range->name)
		return true;
	ssize_t size = pread(file->fd, bytes, sizeof(bytes), range->offset);
	if (size <= 0)
		return false;
	/* Ends a line that is too long to be read whole. */
	if (size == sizeof(bytes))
		bytes[size - 1] = '\n';
	if (!file->format->parse(cursor_over(bytes, size), range->offset, &record) || !record.size)
		return false;

	struct extent extent = {record.start, record.size};
	if (range->start - record.start >= record.size) {
		if (file->format->is_text)
			return false;
		extent.start = range->start; /* It has been moved. */
	}
	if (file->names.arena.size > MOST_NAMES)
		forget_names(file);
	range->name = keep_name(file, &record, extent);
	return true;
}

static void flush(struct reading *reading)
{
	code_index_add(&reading->file->index, reading->batch.items, reading->batch.count);
	reading->batch.count = 0;
}

/*
 * A perf map has no timestamps, so a line is dated by the first growth mark that covers it. Without
 * marks, the lines are assumed to have been written at an even pace since the previous check.
 */
static int64_t time_of(struct reading *reading, const struct jit_record *record, uint64_t end)
{
	const struct growth_marks *marks = &reading->marks;
	double share =
		(double)(end - reading->first) / (double)(reading->file->size - reading->first);

	/* A jitdump's times are of no use if they come from another clock. */
	if (record->time > 0 && record->time <= reading->latest + SECOND)
		return record->time;
	if (marks->count == 0)
		return reading->earliest +
		       (int64_t)(share * (double)(reading->latest - reading->earliest));
	while (reading->next_mark < marks->count && marks->items[reading->next_mark].size < end)
		reading->next_mark++;
	if (reading->next_mark == marks->count)
		return reading->latest;
	return MIN(marks->items[reading->next_mark].modified - reading->wall_offset,
	           reading->latest);
}

static const struct code_range *find_moved(const struct reading *reading, uint64_t address)
{
	for (size_t i = reading->batch.count; i-- > 0;)
		if (address - reading->batch.items[i].start < reading->batch.items[i].size)
			return &reading->batch.items[i];
	return code_index_find(&reading->file->index, address, INT64_MAX);
}

static void add_record(struct reading *reading, const struct jit_record *record, size_t length)
{
	struct jit_file *file = reading->file;

	if (record->size == 0 || record->size > UINT32_MAX ||
	    record->start + record->size < record->start)
		return;
	struct code_range range = {record->start, record->size, ++file->last_serial,
	                           time_of(reading, record, file->consumed + length),
	                           file->consumed};
	if (record->moved_from) {
		const struct code_range *old = find_moved(reading, record->moved_from);
		if (!old)
			return;
		range.offset = old->offset;
	} else if (file->names.arena.size < EAGER_NAMES) {
		range.name = keep_name(file, record, (struct extent){record->start, record->size});
	}
	VECTOR_PUSH(reading->batch, range);
	/* Each move searches the batch, so that is kept short. */
	if (reading->batch.count >= (record->moved_from ? BATCH / 16 : BATCH))
		flush(reading);
}

/* False if the chunk held no whole record. */
static bool read_chunk(struct reading *reading, const uint8_t *bytes, size_t size)
{
	struct jit_file *file = reading->file;
	size_t done = 0;

	while (done < size) {
		struct jit_record record;
		size_t length = file->format->parse(cursor_over(bytes + done, size - done),
		                                    file->consumed, &record);
		if (length == 0 || length > file->size - file->consumed)
			break;
		if (!file->is_mid_line)
			add_record(reading, &record, length);
		file->is_mid_line = false;
		file->consumed += length;
		done += length;
	}
	if (done == 0 && size == CHUNK && file->format->is_text) {
		file->consumed += done = size;
		file->is_mid_line = true;
	}
	return done > 0;
}

static void read_additions(struct reading *reading)
{
	struct jit_file *file = reading->file;
	AUTO_FREE uint8_t *chunk = reallocate(NULL, 1, CHUNK);
	/* A jitdump is mostly machine code, and has to be read in order. */
	size_t read_limit = (file->format->is_text ? 1 : 16) * MOST_READ_AT_ONCE;

	if (file->format->is_text && file->size - file->consumed > read_limit) {
		file->consumed = file->size - read_limit;
		file->is_mid_line = true;
	}
	for (size_t spent = 0; file->consumed < file->size && spent < 2 * read_limit;
	     spent += CHUNK) {
		ssize_t size = pread(file->fd, chunk, MIN(CHUNK, file->size - file->consumed),
		                     (off_t)file->consumed);
		if (size <= 0 || !read_chunk(reading, chunk, size))
			break;
	}
	flush(reading);
	free(reading->batch.items);
}

static uint64_t take_fingerprint(const struct jit_file *file)
{
	uint8_t ends[2][FINGERPRINT_SPAN] = {0};
	size_t span = MIN(file->consumed, FINGERPRINT_SPAN);

	if (pread(file->fd, ends[0], span, 0) < 0 ||
	    pread(file->fd, ends[1], span, (off_t)(file->consumed - span)) < 0)
		return 0;
	return XXH3_64bits(ends, sizeof(ends));
}

void jit_file_skip(struct jit_file *file)
{
	struct stat status;

	if (fstat(file->fd, &status) < 0)
		return;
	file->consumed = file->size = MIN((uint64_t)status.st_size, LARGEST_FILE);
	file->modified = timespec_nanoseconds(status.st_mtim);
	file->fingerprint = take_fingerprint(file);
}

static void follow_change(struct jit_file *file, uint64_t size, int64_t modified, int64_t now)
{
	struct reading reading = {file, .earliest = file->checked_at,
	                          .wall_offset = wall_now() - monotonic_now()};

	reading.latest = MAX(MIN(modified - reading.wall_offset, now), file->checked_at);
	growth_take(file->watch, &reading.marks);
	if (!file->watch && file->format->is_text)
		file->watch = growth_watch(file->fd);
	if (file->consumed == 0 || size <= file->size ||
	    take_fingerprint(file) != file->fingerprint) {
		if (file->index.current.count) {
			reading.earliest = reading.latest;
			reading.marks.count = 0;
		}
		code_index_end_all(&file->index, reading.latest);
		rewind_file(file);
	}
	reading.first = file->consumed;
	file->size = size;
	file->modified = modified;
	read_additions(&reading);
	file->fingerprint = take_fingerprint(file);
	file->changes++;
}

void jit_file_update(struct jit_file *file)
{
	int64_t now = monotonic_now();
	struct stat status;

	code_index_advance(&file->index, now - REMEMBERED_TIME);
	if (file->fd >= 0 && fstat(file->fd, &status) == 0) {
		uint64_t size = MIN((uint64_t)status.st_size, LARGEST_FILE);
		int64_t modified = timespec_nanoseconds(status.st_mtim);
		if (size != file->size || modified != file->modified)
			follow_change(file, size, modified, now);
	}
	file->checked_at = now;
}
