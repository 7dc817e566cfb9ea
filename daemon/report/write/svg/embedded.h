/* flame.js and flame.css, as C strings. */
#pragma once

extern const char flame_script[];
extern const char flame_style[];
