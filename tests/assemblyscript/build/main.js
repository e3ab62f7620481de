import { readFile, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { compile } from "./compile.js";
import { customSection } from "./section.js";

if (process.argv.length !== 3) {
  console.error("usage: npm run build -- OUTPUT.wasm");
  process.exit(2);
}
// npm runs scripts in the package's folder, but a relative path means the caller's.
const output = resolve(process.env.INIT_CWD ?? ".", process.argv[2]);
const manifest = JSON.parse(await readFile(new URL("../manifest.json", import.meta.url), "utf8"));
const section = customSection("chargebook.manifest", JSON.stringify(manifest));
await writeFile(output, Buffer.concat([await compile(), section]));
