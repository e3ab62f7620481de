import { fileURLToPath } from "node:url";
import asc from "assemblyscript/asc";
import { initializeOnAlloc } from "./start.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const WARNING = 2;

/** @returns {Promise<Uint8Array>} */
export async function compile() {
  /** @type {Uint8Array | undefined} */
  let binary;
  let warned = false;
  const { error } = await asc.main(["--baseDir", root, "--outFile", "module.wasm"], {
    stderr: process.stderr,
    transforms: [{ afterCompile: initializeOnAlloc }],
    // The compiler has no option that denies warnings.
    reportDiagnostic: ({ category }) => {
      warned ||= category >= WARNING;
    },
    // Kept in memory, so that no module without a manifest is ever on disk.
    writeFile: (_name, contents) => {
      if (contents instanceof Uint8Array) binary = contents;
    },
  });
  if (error) throw error;
  if (warned) throw new Error("the compiler gave warnings");
  if (!binary) throw new Error("the compiler produced no module");
  return binary;
}
