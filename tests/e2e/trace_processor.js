// Runs Perfetto's trace processor, a web worker, under Node. It passes the requests on standard
// input to it, and its replies to standard output.
//   node trace_processor.js FOLDER
const fs = require("node:fs");
const vm = require("node:vm");

const read = (name) => fs.readFileSync(`${process.argv[2]}/${name}`);
const worker = { console, performance, TextDecoder, Uint8Array, setTimeout, clearTimeout };
worker.self = worker;
worker.location = { href: "" };
worker.crypto = require("node:crypto").webcrypto;
worker.importScripts = () => {};
worker.XMLHttpRequest = class {
  open(_, name) {
    this.response = read(name);
  }
  send() {}
};
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

setImmediate(() => {
  const port = { postMessage: (reply) => process.stdout.write(reply) };
  worker.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
});
