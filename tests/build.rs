//! Lists the pages of the manual, so that the code in each is a test.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../docs");
    let mut pages = vec![PathBuf::from("../README.md")];
    for entry in fs::read_dir("../docs")? {
        pages.push(entry?.path());
    }
    let mut modules = String::new();
    for page in pages.iter().filter(|page| page.extension().is_some_and(|end| end == "md")) {
        let name = page.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {page:?})"#);
        writeln!(modules, "#[doc = include_str!({path})] mod {} {{}}", name.to_lowercase())?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("manual.rs"), modules)?)
}
