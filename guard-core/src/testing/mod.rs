//! Test helpers for programs that define contracts.
//!
//! ```
//! use llm_output::{LlmOutput, testing};
//!
//! #[derive(LlmOutput)]
//! struct Rating {
//!     #[llm(range(min = 1, max = 5))]
//!     stars: u8,
//! }
//!
//! testing::assert_enforced(&Rating::contract());
//! ```

mod clock;
mod enforced;
mod mock_model;
mod snapshot;
mod violations;

pub use clock::VirtualClock;
pub use enforced::assert_enforced;
pub use mock_model::MockModel;
pub use snapshot::assert_snapshot;
