/*
 * Allocates known numbers of bytes, some of which survive for a while, and writes them to a file.
 * Usage: node garbage.js ROUNDS FILE
 */
/* eslint-env node */
"use strict";

const ARRAY_BYTES = 32 + 16;
const kept = new Array(2000);
const made = { large: 0, small: 0, huge: 0 };

function large(count) {
  for (let i = 0; i < count; i++) kept[i] = new Array(58);
  made.large += count * (ARRAY_BYTES + 8 * 58);
}

function small(count) {
  for (let i = 0; i < count; i++) kept[i] = new Array(10);
  made.small += count * (ARRAY_BYTES + 8 * 10);
}

function huge() {
  kept[0] = new Array(500000);
  made.huge += 8 * 500000;
}

for (let round = 0; round < process.argv[2]; round++) {
  large(Math.floor(1000 * Math.random()));
  small(Math.floor(2000 * Math.random()));
  if (round % 50 === 0) huge();
}
require("fs").writeFileSync(process.argv[3], JSON.stringify(made));
/* Names are read from the living process, and the loop is over in a moment. */
setTimeout(() => {}, 1200);
