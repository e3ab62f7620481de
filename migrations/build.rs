//! A new migration is a new file, which nothing else would make Cargo notice.

fn main() {
    println!("cargo::rerun-if-changed=sqlite");
    println!("cargo::rerun-if-changed=postgres");
}
