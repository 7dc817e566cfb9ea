/* Spends its time in the way that the first argument names. The tests know its line numbers.
 * Usage: node assorted.js WAY SECONDS [ADDON | MILLISECONDS] */
/* eslint-env node */
"use strict";
const { Worker, isMainThread } = require("worker_threads");

function spin(rounds) {
  let total = 0;
  for (let number = 0; number < rounds; number++) total = (total * 31 + number) | 0;
  return total;
}

class Cart {
  get größe() {
    return spin(100000) + 1;
  }
}

const shop = {};
shop.inferred = function () {
  return new Cart().größe + 1;
};

function compare(left, right) {
  return spin(3000) * 0 + left - right;
}

const ways = {
  names: () => shop.inferred() + 1,
  sort: () => [5, 3, 8, 1, 9, 2].sort(compare).length,
  match: () => /(a|b)*c/.test("ab".repeat(300)) + 1,
  addon: () => require(process.argv[4]).callBack(() => spin(1000000) + 1) + 1,
  wait: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, process.argv[4]) + 1,
  worker: () => spin(1000000) + 1,
};

function main(way, seconds) {
  while (process.cpuUsage().user < seconds * 1e6) way();
}

if (isMainThread && process.argv[2] === "worker")
  new Worker(__filename, { argv: process.argv.slice(2) });
else main(ways[process.argv[2]], process.argv[3]);
