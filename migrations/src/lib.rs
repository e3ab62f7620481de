//! Chargebook's database schemas. A released migration is never edited.

#![doc(hidden)]

pub static SQLITE: sqlx::migrate::Migrator = sqlx::migrate!("./sqlite");
pub static POSTGRES: sqlx::migrate::Migrator = sqlx::migrate!("./postgres");
