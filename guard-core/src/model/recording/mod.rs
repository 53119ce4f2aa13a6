//! Records a model's calls to a JSON Lines file, and replays them.

mod format;
mod record;
mod replay;

pub use record::RecordingModel;
pub use replay::ReplayModel;
