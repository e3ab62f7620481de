//! It has no code. Each crate's tests depend on it, and it depends on every outside crate of the
//! workspace. So `cargo test -p NAME` resolves the same features as `--workspace`, and shares its build.
