#include "base/text_file.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_TEXT_FILE MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int text_file_read(int fd, const char *path, struct buffer *text, struct error *error)
{
	int status = buffer_read(text, fd, MAX_TEXT_FILE);

	if (status == -EFBIG)
		return fail(error, status, "%s is larger than 1 MB: check the file's name", path);
	if (status < 0)
		return fail(error, -EIO, "cannot read %s (%s): check the file's name", path,
		            strerror(-status));
	if (strlen(buffer_text(text)) != text->size)
		return fail(error, -EILSEQ, "%s is binary or UTF-16: save it as UTF-8 text", path);
	if (text_starts_with(buffer_text(text), BYTE_ORDER_MARK))
		memset(text->data, ' ', strlen(BYTE_ORDER_MARK));
	return 0;
}

char *text_next_line(char **rest)
{
	char *line = *rest + strspn(*rest, " \t");
	char *end = line + strcspn(line, "\r\n");

	if (!*line)
		return NULL;
	*rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
	while (end > line && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return line;
}

char *text_next_entry(char **rest)
{
	char *line;

	do
		line = text_next_line(rest);
	while (line && (!*line || *line == '#'));
	return line;
}
