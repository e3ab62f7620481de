/**
 * @param {number} value
 * @returns {Buffer}
 */
function leb128(value) {
  const bytes = [];
  let rest = value;
  for (; rest >= 0x80; rest >>>= 7) bytes.push((rest & 0x7f) | 0x80);
  return Buffer.from([...bytes, rest]);
}

/**
 * @param {string} name
 * @param {string} contents
 * @returns {Buffer}
 */
export function customSection(name, contents) {
  const body = Buffer.concat([leb128(Buffer.byteLength(name)), Buffer.from(name + contents)]);
  return Buffer.concat([Buffer.of(0), leb128(body.length), body]);
}
