import { Prices } from "./prices";
import { rate } from "./rate";
import { Request } from "./request";
import { Response } from "./response";

export function chargebook_alloc(length: u32): usize {
  return heap.alloc(length);
}

export function chargebook_call(address: usize, _length: u32): u64 {
  return answer(new Request(address)).encode();
}

function answer(request: Request): Response {
  const prices: Prices = Prices.parse(request.params());
  const refusal: Response | null = prices.refusal;
  if (refusal !== null) return refusal;
  if (request.text(request.column("call.kind"), 0) === "setup") return new Response();
  return rate(request, prices);
}
