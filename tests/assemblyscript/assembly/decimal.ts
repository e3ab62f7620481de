import { Wide } from "./wide";

export const PLACES: i32 = 12;
const MILLION: u32 = 1_000_000;
const HALF: u64 = 500_000_000_000;
export const LIMIT: Wide = Wide.of(1_000_000_000_000_000, 0).times(Wide.of(1_000_000_000_000, 0));

export class Decimal {
  constructor(
    readonly negative: bool,
    private readonly magnitude: Wide,
  ) {}

  // "Not reported" is the least i128, so the range check turns it away too.
  static read(address: usize): Decimal | null {
    const low: u64 = load<u64>(address);
    const high: u64 = load<u64>(address, 8);
    if (<i64>high >= 0) return Decimal.checked(false, Wide.of(low, high));
    return Decimal.checked(true, Wide.of(0 - low, ~high + u64(low === 0)));
  }

  private static checked(negative: bool, magnitude: Wide): Decimal | null {
    return magnitude.exceeds(LIMIT) ? null : new Decimal(negative, magnitude);
  }

  times(other: Decimal): Decimal | null {
    const product: Wide = this.magnitude.times(other.magnitude);
    // 10^12 does not fit a limb, so it is divided out in two steps.
    const low: u64 = product.divideForRemainder(MILLION);
    const remainder: u64 = product.divideForRemainder(MILLION) * MILLION + low;
    // Ties go to even, so that rounding does not drift over many slices.
    const odd: bool = (product.limbs[0] & 1) === 1;
    if (remainder > HALF || (remainder === HALF && odd)) product.multiplyAdd(1, 1);
    return Decimal.checked(this.negative !== other.negative, product);
  }

  write(address: usize): void {
    const low: u64 = this.magnitude.word(0);
    const high: u64 = this.magnitude.word(1);
    store<u64>(address, this.negative ? 0 - low : low);
    store<u64>(address, this.negative ? ~high + u64(low === 0) : high, 8);
  }
}
