#include "options/config_file.h"

#include <string.h>

#include "base/text_file.h"

static void release_file(void *field)
{
	struct config_file *file = field;

	if (file->text)
		explicit_bzero(file->text, strlen(file->text));
	free(TAKE(file->text));
	free(TAKE(file->path));
}

static int name_file(const struct option_spec *spec, const char *text, void *field,
                     struct error *error)
{
	release_file(field);
	return option_text.parse(spec, text, &((struct config_file *)field)->path, error);
}

const struct option_type option_public_file = {name_file, release_file};
const struct option_type option_secret_file = {name_file, release_file};

int config_file_read(struct config_file *file, int fd, struct error *error)
{
	AUTO_BUFFER struct buffer text = {0};

	TRY(text_file_read(fd, file->path, &text, error));
	/* A byte order mark was replaced by spaces. Skip them, or PEM's first line is not found. */
	file->text = copy_text(buffer_text(&text) + strspn(buffer_text(&text), " "));
	explicit_bzero(text.data, text.size);
	return 0;
}
