#include "report/write/svg/embedded.h"

#define EMBED(symbol, path)                                                                       \
	__asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n.incbin \"" path "\"\n" \
	        ".byte 0\n.popsection")

EMBED(amounts_script, "daemon/report/write/svg/amounts.js");
EMBED(flame_graph_script, "daemon/report/write/svg/flame_graph.js");
EMBED(flame_script, "daemon/report/write/svg/flame.js");
EMBED(flame_style, "daemon/report/write/svg/flame.css");
