// A service for the benchmark of explain: feed.js AUDIT_FILE. GET /NAME plants a trouble.
const fs = require("fs");
const http = require("http");

let trouble = "none";

function validateEmail(text) {
  return /^([a-z]+)+@$/.test(text);
}

function writeAudit() {
  const file = fs.openSync(process.argv[2], "w");
  fs.writeSync(file, Buffer.allocUnsafe(8 << 20));
  fs.fsyncSync(file);
  fs.closeSync(file);
}

function renderFeed() {
  return JSON.stringify(Array.from({ length: 200 }, (_, id) => ({ id, title: `post ${id}` })));
}

const server = http.createServer(function handle(request, response) {
  if (request.url !== "/") trouble = request.url.slice(1);
  validateEmail("a".repeat(trouble === "regex" ? 23 : 3));
  if (trouble === "audit") writeAudit();
  response.end(renderFeed());
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
