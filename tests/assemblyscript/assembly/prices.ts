import { Decimal } from "./decimal";
import { members } from "./json";
import { parseDecimal } from "./parse";
import { Response, refuse } from "./response";

export class Prices {
  onDemand: Decimal | null = null;
  spot: Decimal | null = null;
  refusal: Response | null = null;

  static parse(json: string): Prices {
    const params: Map<string, string> = members(json);
    const prices: Prices = new Prices();
    if (params.has("price")) prices.onDemand = prices.read("price", params.get("price"));
    else prices.refusal = refuse("price is required", "price");
    if (prices.refusal === null && params.has("spot_price")) {
      prices.spot = prices.read("spot_price", params.get("spot_price"));
    }
    return prices;
  }

  private read(key: string, json: string): Decimal | null {
    const price: Decimal | null = json.startsWith('"') ? parseDecimal(json.slice(1, -1)) : null;
    if (price === null) {
      const expected: string = 'a decimal such as "2.50", up to 10^15 and with at most 12 places';
      this.refusal = refuse(`${key} must be ${expected}`, key);
    } else if (price.negative) {
      this.refusal = refuse(`${key} must not be negative`, key);
    }
    return price;
  }
}
