import { Decimal } from "./decimal";
import { DECIMAL_SIZE, ENTRY_SIZE } from "./layout";

export class Column {
  constructor(
    readonly data: usize,
    readonly rows: i32,
  ) {}

  int(row: i32): i32 {
    return load<i32>(this.data + <usize>row * 4);
  }

  decimal(row: i32): Decimal | null {
    return Decimal.read(this.data + <usize>row * DECIMAL_SIZE);
  }
}

export class Request {
  private readonly columns: Map<string, Column> = new Map<string, Column>();

  constructor(start: usize) {
    const directory: usize = start + load<u32>(start, 8);
    const count: u32 = load<u32>(start, 12);
    for (let index: u32 = 0; index < count; index++) {
      const entry: usize = directory + ENTRY_SIZE * index;
      const name: string = String.UTF8.decodeUnsafe(start + load<u32>(entry), load<u32>(entry, 4));
      this.columns.set(name, new Column(start + load<u32>(entry, 16), load<i32>(entry, 12)));
    }
  }

  column(name: string): Column {
    return this.columns.get(name);
  }

  text(column: Column, row: i32): string | null {
    const index: i32 = column.int(row);
    if (index === -1) return null;
    const ends: Column = this.column("text.ends");
    const from: i32 = index === 0 ? 0 : ends.int(index - 1);
    return String.UTF8.decodeUnsafe(this.column("text.bytes").data + from, ends.int(index) - from);
  }

  params(): string {
    const column: Column = this.column("call.params");
    return String.UTF8.decodeUnsafe(column.data, column.rows);
  }
}
