//! `batch.json`: the contract and input that an output directory belongs to.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::BatchError;
use super::files::replace_file;
use super::input::Input;
use crate::contract::AnyContract;

/// Format 2 added `context_prompt` and `retry_rows`, and lets a later result replace a failed one.
const FORMAT_VERSION: u32 = 2;
pub(super) const MANIFEST_FILE: &str = "batch.json";

/// The contract identifier that manifests and jobs store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ContractIdentity {
    pub name: String,
    pub version: Option<u64>,
    pub fingerprint: String,
}

impl fmt::Display for ContractIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = self.version.map(|version| format!(" version {version}")).unwrap_or_default();
        write!(
            f,
            "{}{version} (fingerprint {:.8})",
            self.name.escape_debug(),
            self.fingerprint.escape_debug().to_string()
        )
    }
}

impl From<&AnyContract> for ContractIdentity {
    fn from(AnyContract { base, .. }: &AnyContract) -> Self {
        Self {
            name: base.get_name().to_owned(),
            version: base.get_version(),
            fingerprint: base.fingerprint().to_string(),
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    pub contract: ContractIdentity,
    /// Whether any run on the directory was lenient.
    pub lenient: bool,
    /// The fingerprint of the input's rows.
    pub input: String,
    pub rows: u64,
    /// Distinguishes this directory's results from others on a broker.
    pub run: String,
    /// The fingerprint of the instructions and of the contract's bound context, if there is either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_prompt: Option<String>,
    /// The failed rows that were submitted again and have no new result yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retry_rows: Vec<u64>,
}

impl Manifest {
    pub fn new(contract: &AnyContract, input: &Input) -> Self {
        Self {
            format: FORMAT_VERSION,
            contract: contract.into(),
            lenient: contract.is_lenient,
            input: input.fingerprint.clone(),
            rows: input.row_count,
            run: format!("{:016x}", RandomState::new().hash_one(&input.fingerprint)),
            context_prompt: contract.get_context_fingerprint(),
            retry_rows: Vec::new(),
        }
    }

    pub fn read(directory: &Path) -> Result<Self, BatchError> {
        #[derive(Deserialize)]
        struct FormatHeader {
            format: u32,
        }
        let path = directory.join(MANIFEST_FILE);
        let text = std::fs::read_to_string(&path).map_err(BatchError::io(&path))?;
        let text = text.trim_start_matches('\u{feff}');
        let FormatHeader { format } = serde_json::from_str(text)
            .map_err(|error| BatchError::directory(&path, format!("the manifest is malformed: {error}")))?;
        if !(1..=FORMAT_VERSION).contains(&format) {
            let reason =
                format!("the directory has format {format}, and this release reads formats 1 to {FORMAT_VERSION}");
            return Err(BatchError::directory(directory, reason));
        }
        serde_json::from_str(text).map_err(|error| {
            BatchError::directory(&path, format!("the manifest of format {format} is malformed: {error}"))
        })
    }

    /// Writes the manifest in the current format.
    pub fn write(&mut self, directory: &Path) -> Result<(), BatchError> {
        self.format = FORMAT_VERSION;
        replace_file(&directory.join(MANIFEST_FILE), |file| file.write_all(&serde_json::to_vec_pretty(self)?))
    }

    /// Returns the updated manifest for a run of `contract` on `input`, or the reason that run is incompatible.
    pub fn to_resumed(&self, contract: &AnyContract, input: &Input) -> Result<Self, String> {
        let identity = ContractIdentity::from(contract);
        if self.contract != identity {
            return Err(format!("the directory was created for the contract {}, not {identity}", self.contract));
        }
        if !input.starts_with(self.rows, &self.input) {
            return Err(format!(
                "input fingerprint differs from {MANIFEST_FILE} ({} rows stored, {} now); rows can only be appended",
                self.rows, input.row_count
            ));
        }
        if self.lenient && !contract.is_lenient {
            return Err("the directory has rows that were parsed in lenient mode, but this run is strict".into());
        }
        Ok(Self {
            format: self.format,
            run: self.run.clone(),
            retry_rows: self.retry_rows.clone(),
            ..Self::new(contract, input)
        })
    }

    /// Whether the contract's bound context or instructions differ from those of an earlier run. Format 1 does not record it.
    pub fn has_other_context(&self, contract: &AnyContract) -> bool {
        (self.format > 1 || contract.instructions.is_some())
            && self.context_prompt != contract.get_context_fingerprint()
    }
}
