export const MAGIC: u32 = 0x42414243;
export const VERSION: u32 = 1;
export const HEADER_SIZE: usize = 16;
export const ENTRY_SIZE: usize = 20;
export const DECIMAL_SIZE: usize = 16;

export enum ColumnType {
  Byte = 1,
  Int = 2,
  Decimal = 4,
  Text = 5,
}
