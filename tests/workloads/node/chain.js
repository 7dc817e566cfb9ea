/* route;checkout;totals over two leaves at 75:25, all small enough to be inlined. */
/* eslint-env node */
"use strict";

function prices(total) {
  for (let item = 0; item < 300; item++) total = Math.imul(total, 31) ^ item;
  return total;
}

function taxes(total) {
  for (let item = 0; item < 100; item++) total = Math.imul(total, 31) ^ item;
  return total;
}

function totals(total) {
  return taxes(prices(total));
}

function checkout(total) {
  return totals(total) + 1;
}

function route(total) {
  return checkout(total) & 0xffff;
}

function serve(total) {
  for (let request = 0; request < 2000; request++) total = route(total);
  return total;
}

for (let total = 0; process.cpuUsage().user < process.argv[2] * 1e6; ) total = serve(total);

/*
 * The leaves use XOR, which cannot overflow. After an overflow V8 compiles that one leaf for
 * floating point, and its iterations cost more than the other's. Tests name the lines above.
 */
