/*
 * Allocates buffers, with some microseconds of work after each, and writes their bytes to a file.
 * Usage: node buffers.js COUNT MICROSECONDS FILE
 */
/* eslint-env node */
"use strict";

const BYTES = 4096;
const [count, microseconds] = process.argv.slice(2).map(Number);

function work(steps) {
  let state = 1;
  for (let i = 0; i < steps; i++) state = (state * 31 + i) & 0xffff;
  return state;
}

/* Reading a clock allocates, so the work is timed beforehand. */
function stepsInMicrosecond() {
  const result = Buffer.alloc(1); /* Or the compiler could leave the work out. */
  let most = 0;
  for (let round = 0; round < 500; round++) {
    const start = performance.now();
    result[0] = work(100000);
    most = Math.max(most, 100 / (performance.now() - start));
  }
  return most;
}

const steps = Math.round(microseconds * stepsInMicrosecond());

function buffers() {
  Buffer.allocUnsafeSlow(BYTES)[0] = work(steps);
}

for (let made = 0; made < count; made++) buffers();
require("fs").writeFileSync(process.argv[4], JSON.stringify({ buffers: count * BYTES }));
/* Names are read from the living process. */
setTimeout(() => {}, 1200);
