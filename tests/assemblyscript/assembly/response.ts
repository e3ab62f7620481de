import { ColumnType, ENTRY_SIZE, HEADER_SIZE, MAGIC, VERSION } from "./layout";

class Entry {
  constructor(
    readonly name: ArrayBuffer,
    readonly type: ColumnType,
    readonly rows: i32,
    readonly data: usize,
    readonly size: usize,
  ) {}
}

export class Response {
  private readonly entries: Entry[] = [];

  add(name: string, type: ColumnType, rows: i32, data: usize, size: usize): void {
    this.entries.push(new Entry(String.UTF8.encode(name), type, rows, data, size));
  }

  addBytes(name: string, values: Uint8Array): void {
    this.add(name, ColumnType.Byte, values.length, values.dataStart, values.length);
  }

  addWords(name: string, type: ColumnType, values: i32[]): void {
    this.add(name, type, values.length, values.dataStart, values.length * 4);
  }

  encode(): u64 {
    let offset: usize = HEADER_SIZE + ENTRY_SIZE * this.entries.length;
    let size: usize = offset;
    for (let index: i32 = 0; index < this.entries.length; index++) {
      size += this.entries[index].size + this.entries[index].name.byteLength;
    }
    const start: usize = heap.alloc(size);
    store<u32>(start, MAGIC);
    store<u32>(start, VERSION, 4);
    store<u32>(start, HEADER_SIZE, 8);
    store<u32>(start, this.entries.length, 12);
    for (let index: i32 = 0; index < this.entries.length; index++) {
      const entry: Entry = this.entries[index];
      const slot: usize = start + HEADER_SIZE + ENTRY_SIZE * index;
      const data: usize = offset + entry.name.byteLength;
      store<u32>(slot, offset);
      store<u32>(slot, entry.name.byteLength, 4);
      store<u32>(slot, entry.type, 8);
      store<u32>(slot, entry.rows, 12);
      store<u32>(slot, data, 16);
      memory.copy(start + offset, changetype<usize>(entry.name), entry.name.byteLength);
      memory.copy(start + data, entry.data, entry.size);
      offset = data + entry.size;
    }
    return ((<u64>start) << 32) | <u64>size;
  }
}

export function refuse(message: string, path: string | null = null): Response {
  const response: Response = new Response();
  const ends: i32[] = [String.UTF8.byteLength(message)];
  let joined: string = message;
  response.addWords("error.message", ColumnType.Text, [0]);
  if (path !== null) {
    joined += path;
    ends.push(String.UTF8.byteLength(joined));
    response.addWords("error.path", ColumnType.Text, [1]);
  }
  response.addBytes("text.bytes", Uint8Array.wrap(String.UTF8.encode(joined)));
  response.addWords("text.ends", ColumnType.Int, ends);
  return response;
}
