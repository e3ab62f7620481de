import { Decimal, LIMIT, PLACES } from "./decimal";
import { Wide } from "./wide";

// Enough for any price, and too few for the exponent itself to overflow.
const EXPONENT_DIGITS: i32 = 3;

function withoutSign(text: string): string {
  return text.startsWith("-") || text.startsWith("+") ? text.slice(1) : text;
}

function digitAt(text: string, index: i32): u32 {
  return text.charCodeAt(index) - "0".charCodeAt(0);
}

function isDigits(text: string): bool {
  for (let index: i32 = 0; index < text.length; index++) {
    if (digitAt(text, index) > 9) return false;
  }
  return text.length > 0;
}

function scale(digits: string, shift: i32): Wide | null {
  const magnitude: Wide = new Wide();
  const kept: i32 = digits.length + shift;
  for (let index: i32 = 0; index < max(kept, digits.length); index++) {
    const digit: u32 = index < digits.length ? digitAt(digits, index) : 0;
    if (index < kept) magnitude.multiplyAdd(10, digit);
    else if (digit !== 0) return null;
    // Checked at each digit, because a long enough number would wrap back into range.
    if (magnitude.exceeds(LIMIT)) return null;
  }
  return magnitude;
}

export function parseDecimal(text: string): Decimal | null {
  const parts: string[] = withoutSign(text).replace("E", "e").split("e");
  if (parts.length === 0 || parts.length > 2) return null;
  const exponent: string = parts.length === 2 ? parts[1] : "0";
  const power: string = withoutSign(exponent);
  if (!isDigits(power) || power.length > EXPONENT_DIGITS) return null;

  const point: i32 = parts[0].indexOf(".");
  const whole: string = point < 0 ? parts[0] : parts[0].slice(0, point);
  const fraction: string = point < 0 ? "0" : parts[0].slice(point + 1);
  if (!isDigits(whole) || !isDigits(fraction)) return null;

  const shift: i32 = PLACES - fraction.length + i32.parse(exponent, 10);
  const magnitude: Wide | null = scale(whole + fraction, shift);
  if (magnitude === null) return null;
  return new Decimal(text.startsWith("-") && magnitude.exceeds(new Wide()), magnitude);
}
