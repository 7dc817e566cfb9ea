/* Spins in WebAssembly: `run`, which is exported, calls `spin`, which the name section names.
 * Usage: node [--expose-gc] wasm.js SECONDS [NAME...], with a module for each name in turn. */
/* eslint-env node */
"use strict";

const sized = (...bytes) => [bytes.length, ...bytes];
const text = (name) => sized(...Buffer.from(name));
const [I32, LOOP, END, BRANCH_IF, CALL, GET, TEE, CONSTANT, ADD, SUBTRACT] =
  [0x7f, 0x03, 0x0b, 0x0d, 0x10, 0x20, 0x22, 0x41, 0x6a, 0x6b];

const spin = [0, LOOP, 0x40, GET, 0, CONSTANT, 1, SUBTRACT, TEE, 0, BRANCH_IF, 0, END, GET, 0, END];
const run = [0, GET, 0, CALL, 0, CONSTANT, 1, ADD, END];
const assemble = (name) => Uint8Array.from([
  0, ...Buffer.from("asm"), 1, 0, 0, 0,
  1, ...sized(1, 0x60, 1, I32, 1, I32),
  3, ...sized(2, 0, 0),
  7, ...sized(1, ...text("run"), 0, 1),
  10, ...sized(2, ...sized(...spin), ...sized(...run)),
  0, ...sized(...text("name"), 1, ...sized(1, 0, ...text(name))),
]);
const load = (name) => new WebAssembly.Instance(new WebAssembly.Module(assemble(name))).exports;

function main(wasm, seconds) {
  while (process.cpuUsage().user < seconds * 1e6) wasm.run(3000000);
}

const [seconds, ...names] = process.argv.slice(2);
(names.length ? names : ["spin"]).forEach((name, index) => {
  main(load(name), seconds * (index + 1));
  global.gc?.();
  global.gc?.();
});
