// The engine sends valid JSON with no spaces, so finding where each value ends is enough.
export function members(object: string): Map<string, string> {
  const found: Map<string, string> = new Map<string, string>();
  let start: i32 = 1;
  let colon: i32 = 0;
  let depth: i32 = 0;
  let quoted: bool = false;
  for (let index: i32 = 1; index < object.length; index++) {
    const character: string = object.charAt(index);
    if (quoted) {
      if (character === "\\") index++;
      else if (character === '"') quoted = false;
    } else if (character === '"') {
      quoted = true;
    } else if (character === "{" || character === "[") {
      depth++;
    } else if (depth > 0) {
      if (character === "}" || character === "]") depth--;
    } else if (character === ":") {
      colon = index;
    } else if ((character === "," || character === "}") && colon > start) {
      found.set(object.slice(start + 1, colon - 1), object.slice(colon + 1, index));
      start = index + 1;
    }
  }
  return found;
}
