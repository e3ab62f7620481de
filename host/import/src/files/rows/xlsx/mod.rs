//! Workbooks, of which one sheet is converted to CSV and then read as any other file.

pub mod workbook;
mod worksheet;
