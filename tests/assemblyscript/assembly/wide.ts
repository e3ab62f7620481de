// Two 128-bit factors need 256 bits, and 32-bit limbs keep every partial product within a u64.
const LIMBS: i32 = 8;

export class Wide {
  readonly limbs: StaticArray<u32> = new StaticArray<u32>(LIMBS);

  static of(low: u64, high: u64): Wide {
    const value: Wide = new Wide();
    store<u64>(changetype<usize>(value.limbs), low);
    store<u64>(changetype<usize>(value.limbs), high, 8);
    return value;
  }

  word(index: i32): u64 {
    return ((<u64>this.limbs[2 * index + 1]) << 32) | <u64>this.limbs[2 * index];
  }

  exceeds(other: Wide): bool {
    for (let index: i32 = LIMBS - 1; index >= 0; index--) {
      if (this.limbs[index] !== other.limbs[index]) return this.limbs[index] > other.limbs[index];
    }
    return false;
  }

  times(other: Wide): Wide {
    const product: Wide = new Wide();
    for (let left: i32 = 0; left < LIMBS; left++) {
      const factor: u64 = this.limbs[left];
      if (factor === 0) continue;
      let carry: u64 = 0;
      for (let right: i32 = 0; left + right < LIMBS; right++) {
        carry += factor * <u64>other.limbs[right] + <u64>product.limbs[left + right];
        product.limbs[left + right] = <u32>carry;
        carry >>= 32;
      }
    }
    return product;
  }

  multiplyAdd(factor: u32, addend: u32): void {
    let carry: u64 = addend;
    for (let index: i32 = 0; index < LIMBS; index++) {
      carry += <u64>this.limbs[index] * <u64>factor;
      this.limbs[index] = <u32>carry;
      carry >>= 32;
    }
  }

  divideForRemainder(divisor: u32): u64 {
    let remainder: u64 = 0;
    for (let index: i32 = LIMBS - 1; index >= 0; index--) {
      const part: u64 = (remainder << 32) | <u64>this.limbs[index];
      this.limbs[index] = <u32>(part / divisor);
      remainder = part % divisor;
    }
    return remainder;
  }
}
