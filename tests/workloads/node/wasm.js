/* Spins in WebAssembly: `run`, which is exported, calls `spin`, which the name section names.
 * Usage: node wasm.js SECONDS */
/* eslint-env node */
"use strict";

const sized = (...bytes) => [bytes.length, ...bytes];
const text = (name) => sized(...Buffer.from(name));
const [I32, LOOP, END, BRANCH_IF, CALL, GET, TEE, CONSTANT, ADD, SUBTRACT] =
  [0x7f, 0x03, 0x0b, 0x0d, 0x10, 0x20, 0x22, 0x41, 0x6a, 0x6b];

const spin = [0, LOOP, 0x40, GET, 0, CONSTANT, 1, SUBTRACT, TEE, 0, BRANCH_IF, 0, END, GET, 0, END];
const run = [0, GET, 0, CALL, 0, CONSTANT, 1, ADD, END];
const bytes = Uint8Array.from([
  0, ...Buffer.from("asm"), 1, 0, 0, 0,
  1, ...sized(1, 0x60, 1, I32, 1, I32),
  3, ...sized(2, 0, 0),
  7, ...sized(1, ...text("run"), 0, 1),
  10, ...sized(2, ...sized(...spin), ...sized(...run)),
  0, ...sized(...text("name"), 1, ...sized(1, 0, ...text("spin"))),
]);
const wasm = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;

function main(seconds) {
  while (process.cpuUsage().user < seconds * 1e6) wasm.run(3000000);
}

main(process.argv[2]);
