// A service for the benchmark of explain: feed.js AUDIT_FILE. GET /NAME plants a trouble.
const childProcess = require("child_process");
const fs = require("fs");
const http = require("http");
const zlib = require("zlib");

let trouble = "none";
const images = [];

function validateEmail(text) {
  return /^([a-z]+)+@$/.test(text);
}

function writeAudit() {
  const file = fs.openSync(process.argv[2], "w");
  fs.writeSync(file, Buffer.allocUnsafe(8 << 20));
  fs.fsyncSync(file);
  fs.closeSync(file);
}

function exportArchive() {
  return JSON.parse(JSON.stringify(Array.from({ length: 30000 }, (_, id) => ({ id })))).length;
}

function cacheImage() {
  images.push(Buffer.alloc(600000, "x"));
}

function compressFeed() {
  return zlib.gzipSync(renderFeed().repeat(400), { level: 9 });
}

function runHook() {
  childProcess.execFileSync("sleep", ["0.15"]);
}

function renderFeed() {
  return JSON.stringify(Array.from({ length: 200 }, (_, id) => ({ id, title: `post ${id}` })));
}

const server = http.createServer(function handle(request, response) {
  if (request.url !== "/") trouble = request.url.slice(1);
  validateEmail("a".repeat(trouble === "regex" ? 23 : 3));
  if (trouble === "audit") writeAudit();
  if (trouble === "archive") exportArchive();
  if (trouble === "cache") cacheImage();
  if (trouble === "gzip") compressFeed();
  if (trouble === "hook") runHook();
  response.end(renderFeed());
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
