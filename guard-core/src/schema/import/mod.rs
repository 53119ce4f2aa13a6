//! Reads a JSON Schema document, and converts it to the schema tree.

mod constraints;
mod draft;
mod importer;
mod intersection;
mod references;
mod source;

pub(crate) use constraints::{import_bounds, import_format, import_integer_limits, import_length, import_multiple_of};
pub(crate) use draft::Draft;
#[cfg(feature = "runtime-schema")]
pub(crate) use draft::get_subschemas;
pub(crate) use importer::{Flavor, Importer, get_allowed_values};
pub(crate) use references::get_address;
#[cfg(feature = "runtime-schema")]
pub(crate) use references::{find_pointer, make_schema_error};
pub(crate) use source::SourceSchema;
