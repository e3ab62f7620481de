import { Decimal } from "./decimal";
import { ColumnType, DECIMAL_SIZE } from "./layout";
import { Response } from "./response";

enum Outcome {
  Applied = 1,
  Unrated = 3,
}

export class Verdicts {
  private readonly outcomes: Uint8Array;
  private readonly reasons: Uint8Array;
  private readonly charges: Uint8Array;
  private readonly quantities: usize;
  private readonly rates: usize;
  private readonly amounts: usize;
  private charged: i32 = 0;

  constructor(count: i32) {
    this.outcomes = new Uint8Array(count);
    this.reasons = new Uint8Array(count);
    this.charges = new Uint8Array(count);
    this.quantities = heap.alloc(DECIMAL_SIZE * count);
    this.rates = heap.alloc(DECIMAL_SIZE * count);
    this.amounts = heap.alloc(DECIMAL_SIZE * count);
  }

  unrated(row: i32, reason: i32): void {
    this.outcomes[row] = Outcome.Unrated;
    this.reasons[row] = reason;
  }

  charge(row: i32, reason: i32, quantity: Decimal, rate: Decimal, amount: Decimal): void {
    this.outcomes[row] = Outcome.Applied;
    this.reasons[row] = reason;
    this.charges[row] = 1;
    const offset: usize = DECIMAL_SIZE * this.charged++;
    quantity.write(this.quantities + offset);
    rate.write(this.rates + offset);
    amount.write(this.amounts + offset);
  }

  response(): Response {
    const response: Response = new Response();
    const size: usize = DECIMAL_SIZE * this.charged;
    response.addBytes("verdict.outcome", this.outcomes);
    response.addBytes("verdict.reason", this.reasons);
    response.addBytes("verdict.charges", this.charges);
    response.add("charge.quantity", ColumnType.Decimal, this.charged, this.quantities, size);
    response.add("charge.rate", ColumnType.Decimal, this.charged, this.rates, size);
    response.add("charge.amount", ColumnType.Decimal, this.charged, this.amounts, size);
    return response;
  }
}
