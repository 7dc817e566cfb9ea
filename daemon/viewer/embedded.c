#include "report/write/svg/embedded.h"
#include "viewer/assets.h"

/* clang-format off */
#define FILES(X) \
	X(index, html) \
	X(icon, svg) \
	X(controls, css) \
	X(page, css) \
	X(time, css) \
	X(api, js) \
	X(axis, js) \
	X(capture_dialog, js) \
	X(captures, js) \
	X(catalog, js) \
	X(chart, js) \
	X(chart_keys, js) \
	X(crashes, js) \
	X(dom, js) \
	X(download, js) \
	X(failures, js) \
	X(filters, js) \
	X(findings, js) \
	X(flame, js) \
	X(flame_picture, js) \
	X(heat_map, js) \
	X(histogram, js) \
	X(host, js) \
	X(lines, js) \
	X(link, js) \
	X(main, js) \
	X(marks, js) \
	X(neighbours, js) \
	X(panels, js) \
	X(profile_notes, js) \
	X(profile_panel, js) \
	X(quality, js) \
	X(resolution, js) \
	X(series, js) \
	X(stacks, js) \
	X(state, js) \
	X(source, js) \
	X(source_bar, js) \
	X(table, js) \
	X(text, js) \
	X(theme, js) \
	X(threads, js) \
	X(time_panel, js) \
	X(timeline, js) \
	X(window, js) \
	X(window_controls, js)
/* clang-format on */

#define EMBED(stem, ending)                                 \
	extern const char viewer_##stem[];                  \
	__asm__(".pushsection .rodata\nviewer_" #stem ":\n" \
	        ".incbin \"daemon/viewer/" #stem "." #ending "\"\n.byte 0\n.popsection");
#define LIST(stem, ending) {#stem "." #ending, viewer_##stem},

FILES(EMBED)

const struct asset assets[] = {FILES(LIST){"amounts.js", amounts_script},
                               {"flame_graph.js", flame_graph_script},
                               {"catalog.json"},
                               {0}};
