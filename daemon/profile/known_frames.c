#include "profile/known_frames.h"

#include <assert.h>
#include <fnmatch.h>
#include <pthread.h>

#include "base/memory.h"
#include "base/text.h"

__asm__(".pushsection .rodata\n.global known_frames_text\nknown_frames_text: .incbin \"" BUILD_DIR
        "/generated/known.frames\"\n.byte 0\n.popsection");
extern const char known_frames_text[];

struct known_frame {
	const char *pattern;
	enum frame_place place;
	int meaning;
};

static char *words;
static VECTOR(struct known_frame) table;

static int index_of(const char *word, const char *const *names)
{
	int index = 0;

	while (names[index] && !text_equal(names[index], word))
		index++;
	return index;
}

static void read_table(void)
{
	static const char *const places[] = {"kernel", "user",      "futex",      "name",
	                                     "file",   "scheduler", "background", NULL};
	char *rest = words = copy_text(known_frames_text);

	for (char *line, *next; (line = strsep(&rest, "\n"));) {
		const char *place = strtok_r(line, " ", &next);
		if (!place || *place == '#')
			continue;
		const char *meaning = strtok_r(NULL, " ", &next);
		struct known_frame row = {NULL, index_of(place, places),
		                          text_equal(meaning, "own")
		                                  ? MEANS_OWN
		                                  : index_of(meaning, thread_state_names)};
		assert(places[row.place] &&
		       (row.meaning != MEANS_LIBRARY || text_equal(meaning, "library")));
		while ((row.pattern = strtok_r(NULL, " ", &next)))
			VECTOR_PUSH(table, row);
	}
}

uint16_t known_frame_find(enum frame_place place, const char *text)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_table);
	for (size_t i = 0; i < table.count; i++) {
		const char *pattern = table.items[i].pattern;
		if (table.items[i].place == place &&
		    (*pattern == *text || strchr("*\\", *pattern)) &&
		    fnmatch(pattern, text, 0) == 0)
			return i;
	}
	return NO_KNOWN_FRAME;
}

int known_frame_meaning(uint16_t number)
{
	return number < table.count ? table.items[number].meaning : STATE_NONE;
}
