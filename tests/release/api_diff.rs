//! Fails if an item of the first crate's public API is gone from the second's, or has another signature there.
//!
//! Both are given as rustdoc's JSON. The traits that a type has by its fields, such as `Send`, count as items.

use std::error::Error;
use std::process::ExitCode;

use public_api::Builder;
use public_api::diff::PublicApiDiff;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let paths: Vec<_> = std::env::args().skip(1).collect();
    let [released, current] = &paths[..] else { return Err("usage: api-diff RELEASED.json CURRENT.json".into()) };
    // Blanket impls come with each dependency, and are no promise of ours.
    let api_of = |path| Builder::from_rustdoc_json(path).omit_blanket_impls(true).build();
    let released = api_of(released)?;
    let count = released.items().count();
    let PublicApiDiff { removed, changed, added } = PublicApiDiff::between(released, api_of(current)?);
    removed.iter().for_each(|item| println!("gone: {item}"));
    changed.iter().for_each(|item| println!("was:  {}\nis:   {}", item.old, item.new));
    let broken = removed.len() + changed.len();
    println!("Of the release's {count} public items, {broken} are gone or changed. {} are new.", added.len());
    Ok(if broken == 0 && count > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
