#include "report/write/svg/palette.h"

#include <math.h>
#include <xxhash.h>

/* Hue in degrees, with how far a name may move it; saturation and lightness from 0 to 1. */
struct shade {
	double hue, hue_range, saturation, lightness;
};

static const struct shade running[SHOWN_KIND_COUNT] = {
	[FRAME_NATIVE] = {17, 9, 0.92, 0.70},  [FRAME_KERNEL] = {44, 4, 0.92, 0.64},
	[FRAME_JIT] = {112, 14, 0.45, 0.68},   [FRAME_INTERPRETED] = {168, 9, 0.46, 0.64},
	[FRAME_INLINED] = {17, 9, 0.92, 0.85}, [FRAME_MARKER] = {290, 0, 0.40, 0.80},
	[SHOWN_ROOT] = {215, 4, 0.24, 0.78},   [SHOWN_UNNAMED] = {22, 6, 0.18, 0.74},
};

/* These two palettes fall back on `running` for the kinds that they lack. */
static const struct shade waiting[SHOWN_KIND_COUNT] = {
	[FRAME_NATIVE] = {207, 8, 0.80, 0.73},  [FRAME_KERNEL] = {246, 7, 0.68, 0.81},
	[FRAME_INLINED] = {207, 8, 0.80, 0.87}, [FRAME_MARKER] = {335, 0, 0.60, 0.82},
	[SHOWN_ROOT] = {215, 4, 0.08, 0.79},
};

static const struct shade memory[SHOWN_KIND_COUNT] = {
	[FRAME_NATIVE] = {128, 16, 0.42, 0.68},
	[FRAME_INLINED] = {128, 16, 0.42, 0.84},
	[FRAME_JIT] = {72, 6, 0.56, 0.66},
	[FRAME_INTERPRETED] = {188, 8, 0.52, 0.68},
};

static uint32_t rgb(double hue, double saturation, double lightness)
{
	static const int phases[] = {0, 8, 4};
	double reach = saturation * fmin(lightness, 1 - lightness);
	uint32_t color = 0;

	for (size_t i = 0; i < ARRAY_LENGTH(phases); i++) {
		double at = fmod(phases[i] + hue / 30, 12);
		double channel = lightness - reach * fmax(-1, fmin(fmin(at - 3, 9 - at), 1));
		color = color << 8 | (uint32_t)lround(channel * 255);
	}
	return color;
}

static struct shade shade_of(const struct profile_info *info, uint32_t kind)
{
	bool is_waiting = info->unit == WEIGHT_NANOSECONDS && info->type != PROFILE_CPU;
	const struct shade *palette = info->unit == WEIGHT_BYTES ? memory
	                              : is_waiting               ? waiting
	                                                         : running;

	return palette[kind].lightness > 0 ? palette[kind] : running[kind];
}

uint32_t color_of_frame(const struct profile_info *info, uint32_t kind, const char *name)
{
	struct shade shade = shade_of(info, kind);

	if (name) {
		uint64_t hash = XXH3_64bits(name, strlen(name));
		shade.hue += shade.hue_range * ((double)(hash % 15) / 7 - 1);
		shade.lightness += 0.04 * ((double)(hash / 15 % 9) / 4 - 1);
	}
	return rgb(shade.hue, shade.saturation, shade.lightness);
}

uint32_t color_of_change(double change)
{
	return rgb(change > 0 ? 4 : 214, 0.88, 0.91 - 0.25 * fabs(change));
}
