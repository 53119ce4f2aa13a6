//! Schema snapshots that detect unversioned contract changes.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::contract::LlmOutput;
use crate::schema::render_without_annotations;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Snapshot {
    format: u32,
    contract: String,
    version: Option<u64>,
    schema: Value,
}

/// Asserts that the schema of `T` equals the snapshot at `path`, unless the version was incremented.
/// Doc comments and examples are ignored.
///
/// Writes the file if it is missing or the version was incremented; commit it. If the `CI` environment
/// variable is set, it panics instead, because the file would not be committed.
///
/// # Panics
/// Panics if the schema changed without a version increment, or if the file cannot be read or written.
#[track_caller]
pub fn assert_snapshot<T: LlmOutput>(path: impl AsRef<Path>) {
    let path = path.as_ref();
    if let Err(error) = check_snapshot::<T>(path) {
        panic!("{}: snapshot {}: {error}", T::NAME, path.display());
    }
}

fn check_snapshot<T: LlmOutput>(path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let schema = serde_json::from_str(&render_without_annotations(&T::contract().get_schema_cache().document))?;
    let current = Snapshot { format: FORMAT_VERSION, contract: T::NAME.to_owned(), version: T::VERSION, schema };
    if path.try_exists()? {
        let stored: Snapshot = serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
        if stored.format > FORMAT_VERSION {
            return Err(format!("format {} is newer than supported format {FORMAT_VERSION}", stored.format).into());
        }
        if stored.version == current.version && stored.schema == current.schema {
            return Ok(());
        }
        if stored.version >= current.version {
            let hint = "increment `version`, or delete the file if no reply or request is stored anywhere";
            return Err(format!(
                "the schema changed without a version increment; {hint}\n stored: {}\n current: {}",
                stored.schema, current.schema
            )
            .into());
        }
    }
    if std::env::var_os("CI").is_some() {
        return Err("the file is missing or has an older version; run the test outside CI and commit the file".into());
    }
    path.parent().map(std::fs::create_dir_all).transpose()?;
    Ok(std::fs::write(path, serde_json::to_string_pretty(&current)? + "\n")?)
}
