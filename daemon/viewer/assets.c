#include "viewer/assets.h"

#include <event2/http.h>
#include <jansson.h>

#include "base/text.h"
#include "report/report.h"
#include "report/write/svg/palette.h"

#define SHADES 24
#define CHANGE_STEPS 20

const struct asset *asset_named(const char *name)
{
	for (const struct asset *asset = assets; asset->name; asset++)
		if (text_equal(asset->name, name))
			return asset;
	return NULL;
}

const char *asset_content_type(const struct asset *asset)
{
	static const char *const types[][2] = {
		{".html", "text/html; charset=utf-8"},
		{".js", "text/javascript; charset=utf-8"},
		{".css", "text/css; charset=utf-8"},
		{".svg", "image/svg+xml"},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
		if (text_ends_with(asset->name, types[i][0]))
			return types[i][1];
	return "application/json";
}

static json_t *json_color(uint32_t color)
{
	return json_sprintf("#%06x", color);
}

/* For each kind of frame: its middle shade, then the shades that some made-up names get. */
static json_t *describe_colors(enum profile_type type)
{
	struct profile_info info = {.type = type, .unit = profile_types[type].unit};
	json_t *kinds = json_object();

	for (uint32_t kind = 0; kind < SHOWN_KIND_COUNT; kind++) {
		json_t *shades = json_array();
		for (int i = 0; i < SHADES; i++) {
			char name[] = {'A' + i, '\0'};
			json_array_append_new(
				shades, json_color(color_of_frame(&info, kind, i ? name : NULL)));
		}
		json_object_set_new(kinds, shown_kind_names[kind], shades);
	}
	return kinds;
}

static bool has_sizes(enum profile_type type)
{
	return check_hist(&(struct profile){.info.type = type}, &(struct error){0}) == 0;
}

static void write_catalog(FILE *out)
{
	json_t *types = json_array();
	json_t *outputs = json_array();
	json_t *changes = json_array();
	json_auto_t *catalog =
		json_pack("{so so so}", "types", types, "formats", outputs, "changes", changes);

	for (int type = PROFILE_CPU; type < PROFILE_TYPE_COUNT; type++)
		if (!profile_types[type].is_internal)
			json_array_append_new(
				types, json_pack("{ss ss sb so}", "name", profile_types[type].name,
			                         "title", profile_types[type].title, "has_sizes",
			                         has_sizes(type), "colors", describe_colors(type)));
	for (const struct format *format = formats; format->name; format++)
		if (format->endings[0])
			json_array_append_new(outputs,
			                      json_pack("{ss ss sb}", "name", format->name,
			                                "ending", format->endings[0], "compares",
			                                format->write_diff != NULL));
	for (int i = 0; i <= CHANGE_STEPS; i++)
		json_array_append_new(changes,
		                      json_color(color_of_change(2.0 * i / CHANGE_STEPS - 1)));
	json_dumpf(catalog, out, JSON_COMPACT);
}

void asset_write(const struct asset *asset, FILE *out)
{
	if (asset->text)
		fputs(asset->text, out);
	else
		write_catalog(out);
}

void add_page_policy(struct evkeyvalq *headers)
{
	evhttp_add_header(
		headers, "Content-Security-Policy",
		"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
		"connect-src 'self'; base-uri 'none'; form-action 'none'; "
		"frame-ancestors 'none'; require-trusted-types-for 'script'; "
		"trusted-types 'none'");
	evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
}
