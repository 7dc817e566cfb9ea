/* This folder's scripts and style sheet, as C strings. The viewer serves the first two as well. */
#pragma once

extern const char amounts_script[];
extern const char flame_graph_script[];
extern const char flame_script[];
extern const char flame_style[];
