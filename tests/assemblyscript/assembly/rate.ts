import { Decimal } from "./decimal";
import { Prices } from "./prices";
import { Column, Request } from "./request";
import { Response, refuse } from "./response";
import { Verdicts } from "./verdicts";

// A verdict gives its reason by index, so this order must be the manifest's.
enum Reason {
  Flat = 0,
  Spot = 1,
  NoSpotPrice = 2,
}

export function rate(request: Request, prices: Prices): Response {
  const count: i32 = request.column("slice.count").int(0);
  const classes: Column = request.column("slice.class");
  const quantities: Column = request.column("slice.quantity");
  const verdicts: Verdicts = new Verdicts(count);
  for (let row: i32 = 0; row < count; row++) {
    const spot: bool = request.text(classes, row) === "spot";
    const price: Decimal | null = spot ? prices.spot : prices.onDemand;
    if (price === null) {
      verdicts.unrated(row, Reason.NoSpotPrice);
      continue;
    }
    const quantity: Decimal | null = quantities.decimal(row);
    if (quantity === null) return refuse("a quantity is not reported, or is beyond 10^15");
    const amount: Decimal | null = quantity.times(price);
    if (amount === null) return refuse("a quantity times its price is beyond 10^15");
    verdicts.charge(row, spot ? Reason.Spot : Reason.Flat, quantity, price, amount);
  }
  return verdicts.response();
}
