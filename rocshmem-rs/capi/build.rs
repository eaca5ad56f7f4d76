//! Compiles the few lines that need C's `long double`, and names the shared library.

fn main() {
    println!("cargo::rerun-if-changed=src/long_double.c");
    cc::Build::new().file("src/long_double.c").compile("rocshmem_long_double");
    // The library leaves handlers with `exit` and `fork`, so it must never be unloaded.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,librocshmem_rs.so,-z,nodelete");
}
