/* Splits its time 70/30 between two known call chains. Usage: node split.js SECONDS */
/* eslint-env node */
"use strict";

function spin(rounds) {
  let total = 0;
  for (let number = 0; number < rounds; number++) total = (total * 31 + number) | 0;
  return total;
}

function heavy() {
  return spin(700000) + 1;
}

function light() {
  return spin(300000) + 1;
}

function main(seconds) {
  let total = 0;
  while (process.cpuUsage().user < seconds * 1e6) total += heavy() + light();
  return total;
}

main(Number(process.argv[2]));
