/*
 * Makes functions and drops them, under constant garbage collection. Each round's middleN calls
 * only its own innerN, so a wrong name shows as a stack with two numbers. Each is on line
 * N % 50 + 1 of its script. Usage: node --expose-gc churn.js SECONDS [eval|vm]
 */
/* eslint-env node */
/* global gc */
"use strict";

const load = (source) => require("vm").runInThisContext(source, "reloaded.js");
const evaluate = process.argv[3] === "vm" ? load : eval;

function compile(round, source) {
  return evaluate("\n".repeat(round % 50) + source.replaceAll("#", 1000000 + round));
}

function play(round) {
  const inner = compile(round, `(function inner#(total) {
    for (let step = 0; step < 200; step++) total = (Math.imul(total, 31) + step) | 0;
    return total;
  })`);
  const outer = compile(round, `(function outer#(inner, times) { return function middle#(total) {
    for (let step = 0; step < times; step++) total = inner(total);
    return total;
  }; })`);
  for (let call = 0; call < 100 << round % 6; call++) outer(inner, 10)(call);
  if (round % 3 === 0) gc();
}

for (let round = 0; process.uptime() < process.argv[2]; round++) play(round);
