import { compile } from "./compile.js";

await compile();
