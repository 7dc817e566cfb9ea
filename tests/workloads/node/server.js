/* An Express server on loopback, under load from a child process. Usage: node server.js SECONDS */
/* eslint-env node */
"use strict";
const http = require("http");

function order(id) {
  const items = Array.from({ length: 40 }, (_, index) => ({ id: id + index, price: index * 1.5 }));
  items.sort((left, right) => (left.id % 7) - (right.id % 7));
  return { id, items, total: items.reduce((sum, item) => sum + item.price, 0) };
}

function serve(seconds) {
  const express = require("express");
  const app = express();
  app.use(express.json());
  app.post("/orders/:id", (request, response) => response.json(order(Number(request.params.id))));
  const server = app.listen(0, "127.0.0.1", () => {
    const options = { execArgv: [] };
    require("child_process").fork(__filename, [seconds, server.address().port], options)
      .on("exit", () => process.exit());
  });
}

function load(seconds, port) {
  const agent = new http.Agent({ keepAlive: true });
  const headers = { "content-type": "application/json" };
  const send = (id) => {
    const path = `/orders/${id}?currency=EUR`;
    http.request({ host: "127.0.0.1", port, method: "POST", path, agent, headers }, (response) =>
      response.resume().on("end", () => send(id + 1))).end(JSON.stringify({ id }));
  };
  for (let connection = 0; connection < 16; connection++) send(connection);
  setTimeout(() => process.exit(), seconds * 1000);
}

/* A CPU for each side. Where they compete for one, V8's own sampler favours the system calls. */
const cpu = process.argv[3] ? "1" : "0";
require("child_process").execFileSync("taskset", ["-acp", cpu, `${process.pid}`]);
(process.argv[3] ? load : serve)(...process.argv.slice(2));
