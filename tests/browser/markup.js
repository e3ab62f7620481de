// Names that hold markup: node markup.js CONSOLE_URL TOKEN NAME PATH...
import assert from "node:assert/strict";
import { browse, press, sees } from "./chromium.js";

const [url, token, name, ...paths] = process.argv.slice(2);

await browse(async (open) => {
  const page = await open(url);
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in with a token");
  await sees(page, "Billed to teams");
  for (const path of paths) {
    await page.goto(url + path);
    assert((await page.locator("main").innerText()).includes(name), path);
    assert.equal(await page.locator("main img, script, [onerror], [style]").count(), 0, path);
  }
});
